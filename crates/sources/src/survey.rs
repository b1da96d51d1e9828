//! The columns of a batch, and the shape of what they hold.
//!
//! Parts of a batch are surveyed apart and merged in order, and a merge only ever widens a shape.

use mergeline_core::{
    Result,
    data::{Column, ColumnType},
    source::FoundColumn,
};

use crate::{
    infer::{Guess, Types},
    limits::check_columns,
    names::Names,
};

/// An object with more keys than this is a map, not a record.
const MAX_STRUCT_FIELDS: usize = 1_000;

/// What the values of a column, a field or an array have in common.
#[derive(Debug, Clone, Default)]
pub(crate) enum Shape {
    /// There were only NULLs.
    #[default]
    Unknown,
    Scalar(Guess),
    Array(Box<Shape>),
    Struct(Survey),
    /// Only `json` holds them all.
    Irregular,
}

impl Shape {
    /// The shape of a value that `types` hold.
    pub(crate) fn scalar(types: Types) -> Self {
        Self::Scalar(Guess::of(types))
    }

    /// Takes in the values of a later part of the batch.
    pub(crate) fn merge(&mut self, later: Self) {
        match (&mut *self, later) {
            (_, Self::Unknown) => {}
            (Self::Unknown, later) => *self = later,
            (Self::Scalar(guess), Self::Scalar(later)) => guess.merge(later),
            (Self::Array(item), Self::Array(later)) => item.merge(*later),
            (Self::Struct(fields), Self::Struct(later)) => {
                if fields.merge(later).is_err() || fields.is_too_wide_for_a_struct() {
                    *self = Self::Irregular;
                }
            }
            _ => *self = Self::Irregular,
        }
    }

    fn ty(&self) -> Option<ColumnType> {
        match self {
            Self::Unknown => None,
            Self::Scalar(guess) => guess.ty(),
            Self::Array(item) => Some(match item.ty_or_string() {
                ColumnType::Array(_) | ColumnType::Json => ColumnType::Json,
                item => ColumnType::Array(Box::new(item)),
            }),
            Self::Struct(fields) if !fields.columns.is_empty() => {
                let fields =
                    fields.columns.iter().map(|(name, shape)| Column::new(name, shape.ty_or_string()));
                Some(ColumnType::Struct(fields.collect()))
            }
            Self::Struct(_) | Self::Irregular => Some(ColumnType::Json),
        }
    }

    fn ty_or_string(&self) -> ColumnType {
        self.ty().unwrap_or(ColumnType::String)
    }

    fn into_column(self, name: String) -> FoundColumn {
        let mut column = FoundColumn::new(name, self.ty());
        if let Self::Scalar(guess) = self {
            column.before_text = guess.before_text();
            column.is_mostly_text = guess.is_mostly_text();
        }
        column
    }
}

/// Named shapes, in order of first appearance.
#[derive(Debug, Clone, Default)]
pub(crate) struct Survey {
    names: Names,
    columns: Vec<(String, Shape)>,
}

impl Survey {
    /// The shape of the column `name`, which is added if it is new.
    pub(crate) fn column(&mut self, name: &str) -> Result<&mut Shape> {
        self.place(name).map(|at| self.shape(at))
    }

    /// The place of the column `name`, which is added if it is new.
    pub(crate) fn place(&mut self, name: &str) -> Result<usize> {
        let at = self.names.find(name).unwrap_or(self.columns.len());
        if at == self.columns.len() {
            check_columns(at + 1)?;
            self.names.insert(name, at);
            self.columns.push((name.trim().to_owned(), Shape::Unknown));
        }
        Ok(at)
    }

    pub(crate) fn shape(&mut self, at: usize) -> &mut Shape {
        &mut self.columns[at].1
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.columns.is_empty()
    }

    /// Takes in a later part of the batch.
    pub(crate) fn merge(&mut self, later: Self) -> Result<()> {
        later.columns.into_iter().try_for_each(|(name, shape)| self.column(&name).map(|own| own.merge(shape)))
    }

    pub(crate) fn is_too_wide_for_a_struct(&self) -> bool {
        self.columns.len() > MAX_STRUCT_FIELDS
    }

    pub(crate) fn finish(self) -> Vec<FoundColumn> {
        self.columns.into_iter().map(|(name, shape)| shape.into_column(name)).collect()
    }
}
