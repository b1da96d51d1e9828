//! A block as the Arrow columns that the runner has asked for.

use std::collections::BTreeMap;

use mergeline_core::{
    Error, Result,
    arrow::{
        RecordBatch,
        array::{BooleanArray, new_null_array},
    },
    data::{Column, Value, arrow_schema, same_name},
    quoted,
    source::{BadRow, Chunk, ReadRequest},
};

use super::{
    array::array,
    block::{Block, Cell},
};
use crate::field::Field;

/// For each of the request's columns, the place of its field, if the source has one.
pub(super) fn places(fields: &[Field], request: &ReadRequest) -> Vec<Option<usize>> {
    let columns = request.columns.iter();
    columns.map(|column| fields.iter().position(|field| same_name(&field.name, &column.name))).collect()
}

pub(super) fn chunk(block: Block, places: &[Option<usize>], request: &ReadRequest) -> Result<Chunk> {
    let (mut arrays, mut absent, mut unchanged, mut bad) =
        (Vec::new(), Vec::new(), Vec::new(), BTreeMap::new());
    for (column, &place) in request.columns.iter().zip(places) {
        let Some(place) = place else {
            arrays.push(new_null_array(&column.ty.arrow(), block.len()));
            absent.push(column.name.clone());
            continue;
        };
        let (field, cells) = (&block.fields()[place], block.column(place));
        if field.has_gaps {
            let gaps: BooleanArray = cells.clone().map(|cell| Some(cell == Cell::Unchanged)).collect();
            unchanged.push((column.name.clone(), gaps));
        }
        arrays.push(array(cells, field, &column.ty, &mut |row| {
            bad.entry(row).or_insert_with(|| bad_row(&block, row, place, column, request));
        }));
    }
    let rows = RecordBatch::try_new(arrow_schema(&request.columns), arrays).map_err(Error::from_cause)?;
    let mut chunk = Chunk::new(0, rows, move |row| block.row(row).record());
    (chunk.absent, chunk.unchanged) = (absent, unchanged);
    chunk.set_aside(bad)
}

fn bad_row(block: &Block, row: usize, place: usize, column: &Column, request: &ReadRequest) -> BadRow {
    let (row, name) = (block.row(row), &column.name);
    let (shown, wider) = match row.value(place) {
        Value::Bytes(_) => ("a value of raw bytes".into(), "bytes"),
        value if column.ty.digits().is_some() => {
            (quoted(value.to_string()), "string, or as a numeric(P,S) that holds it,")
        }
        value => (quoted(value.to_string()), "string"),
    };
    let hint = match request.stored.iter().any(|stored| same_name(stored, name)) {
        true => "convert it in `sql`, or set `on_bad_row: quarantine`".into(),
        false => {
            format!("declare the column as {wider} in `target.columns`, or set `on_bad_row: quarantine`")
        }
    };
    let mut bad = BadRow::new(
        row.record(),
        format!("column {} is {}, but {shown} is not", quoted(name), column.ty),
        Some(hint),
    );
    bad.column = Some(name.clone());
    bad
}
