//! From the log's changes to a batch's rows. A row is the whole row after a change, or what a delete has of it.

use mergeline_core::{
    Error, Result,
    data::same_name,
    quoted,
    source::{Mapping, SourceContext},
    spec::OnBadRow,
};
use tokio_postgres::types::Type;

use super::{
    lookup::Lookup,
    message::{RelationColumn, Tuple},
    refusals::lost,
};
use crate::{
    field::{Field, apply_mapping},
    postgres::types::{Described, as_printed},
    spool::{Cell, Writer},
};

/// A column as the log has it at present.
struct LogColumn {
    /// Its place among the batch's fields.
    place: usize,
    is_identity: bool,
    /// Whether a new value in it makes the row another.
    is_key: bool,
    /// Whether the table still has it.
    is_current: bool,
}

pub(super) struct Changes {
    context: SourceContext,
    /// The table's columns as they are now, the two of the log's own, and any that the table has had on the way.
    fields: Vec<Field>,
    /// The place of `_deleted`, which `_position` follows.
    own: usize,
    columns: Vec<LogColumn>,
    /// The id of the transaction that the changes are from at present.
    transaction: u32,
    lookup: Lookup,
    spool: Writer,
}

impl Changes {
    /// `fields` end with the log's own.
    pub(super) fn new(fields: Vec<Field>, lookup: Lookup, spool: Writer, context: SourceContext) -> Self {
        Self { own: fields.len() - 2, context, fields, columns: Vec::new(), transaction: 0, lookup, spool }
    }

    pub(super) fn rows(&self) -> usize {
        self.spool.rows()
    }

    pub(super) fn finish(self) -> Result<Vec<Field>> {
        self.spool.finish().map(|()| self.fields)
    }

    /// Takes note that the changes from here on are from this `transaction`.
    pub(super) fn begin(&mut self, transaction: u32) {
        self.transaction = transaction;
    }

    /// Takes note that the changes from here on have these `columns`.
    pub(super) fn describe(&mut self, columns: Vec<RelationColumn>) -> Result<()> {
        let (mapping, key) = (Mapping::of(&self.context.spec), &self.context.key);
        let is_whole_row = columns.iter().all(|column| column.is_identity);
        self.columns.clear();
        for RelationColumn { name, is_identity, type_id, modifier } in columns {
            let is_key = match &key[..] {
                [] => is_identity && !is_whole_row,
                key => mapping.name_of(&name).is_some_and(|name| key.iter().any(|key| same_name(key, &name))),
            };
            let place = self.fields.iter().position(|field| field.name == name).unwrap_or_else(|| {
                self.fields.push(as_printed(&Described {
                    name,
                    ty: Type::from_oid(type_id).unwrap_or(Type::TEXT),
                    modifier,
                }));
                self.fields.len() - 1
            });
            self.columns.push(LogColumn { place, is_identity, is_key, is_current: place < self.own });
        }
        apply_mapping(&mut self.fields, &mapping)
    }

    /// Adds the rows of one change. `positions` gives each its `_position`.
    pub(super) async fn add(
        &mut self,
        old: Option<Tuple<'_>>,
        new: Option<Tuple<'_>>,
        positions: &mut impl Iterator<Item = String>,
    ) -> Result<()> {
        if old.iter().chain(&new).any(|tuple| tuple.len() != self.columns.len()) {
            return Err(Error::fatal("the source's log has a change that does not fit its table"));
        }
        let Some(mut new) = new else { return self.write(&old.unwrap_or_default(), true, positions) };
        for (new, old) in new.iter_mut().zip(old.iter().flatten()) {
            if *new == Cell::Unchanged && *old != Cell::Null {
                *new = *old;
            }
        }
        let left = old.filter(|old| {
            self.columns.iter().enumerate().any(|(at, column)| column.is_key && old[at] != new[at])
        });
        if let Some(old) = &left {
            self.write(old, true, positions)?;
        }
        // The runner has the key's earlier value, unless that change went to quarantine.
        if left.is_none()
            && !self.context.key.is_empty()
            && self.context.spec.on_bad_row != OnBadRow::Quarantine
        {
            return self.write(&new, false, positions);
        }
        let found = self.looked_up(&new).await?;
        let cells = new.iter().zip(&found).map(|(cell, found)| match (cell, found) {
            (Cell::Unchanged, Some(value)) => Cell::Value(value.as_bytes()),
            (Cell::Unchanged, None) => Cell::Null,
            (cell, _) => *cell,
        });
        self.write(&cells.collect::<Vec<_>>(), false, positions)
    }

    /// For each of `cells` that is unchanged, the value that the table has now.
    async fn looked_up(&mut self, cells: &[Cell<'_>]) -> Result<Vec<Option<String>>> {
        // The rest of the replica identity may have changed again since, while the row kept its key.
        let goes_by_key = self.columns.iter().any(|column| column.is_key);
        let (mut gaps, mut wanted, mut identity) = (Vec::new(), Vec::new(), Vec::new());
        for (at, (column, cell)) in
            self.columns.iter().zip(cells).enumerate().filter(|(_, (column, _))| column.is_current)
        {
            let field = &self.fields[column.place];
            match cell {
                Cell::Unchanged if field.is_fetched => {
                    gaps.push(at);
                    wanted.push(field.name.as_str());
                }
                Cell::Value(value) if column.is_key || (column.is_identity && !goes_by_key) => {
                    identity.push((field.name.as_str(), *value))
                }
                _ => {}
            }
        }
        let mut found = vec![None; cells.len()];
        let Some(name) = wanted.first() else { return Ok(found) };
        if identity.is_empty() {
            return Err(lost(format!(
                "the log lacks a value of {}, and its row cannot be found",
                quoted(name)
            )));
        }
        if self.context.key.is_empty() {
            self.context.warn(format!(
                "where the log leaves out {}, a change has the value that its row has now; `REPLICA IDENTITY FULL` \
                 on the source's table gives each its own",
                quoted(name)
            ));
        }
        for (at, value) in
            gaps.into_iter().zip(self.lookup.values(self.transaction, &wanted, &identity).await?)
        {
            found[at] = value;
        }
        Ok(found)
    }

    fn write(
        &mut self,
        cells: &[Cell<'_>],
        is_delete: bool,
        positions: &mut impl Iterator<Item = String>,
    ) -> Result<()> {
        let (position, mut row) = (positions.next().unwrap_or_default(), vec![Cell::Null; self.fields.len()]);
        for (column, &cell) in self.columns.iter().zip(cells) {
            let field = &mut self.fields[column.place];
            if field.is_fetched && !(is_delete && cell == Cell::Unchanged) {
                field.has_gaps |= cell == Cell::Unchanged;
                row[column.place] = cell;
            }
        }
        row[self.own] = Cell::Value(if is_delete { b"true" } else { b"false" });
        row[self.own + 1] = Cell::Value(position.as_bytes());
        self.spool.start_row(row.len());
        row.into_iter().for_each(|cell| self.spool.cell(cell));
        self.spool.end_row()
    }
}
