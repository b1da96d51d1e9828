//! One JSON value as the text from which its column reads it.

use std::borrow::Cow;

use arrow_array::ArrayRef;
use mergeline_core::{
    Error,
    data::{Column, ColumnType},
};

use super::{
    not_finite::{as_plain_strings, bare_word},
    object::{from_base64, unquoted},
};
use crate::{
    cells::{Cell, Cells},
    chunk::{Faults, read_column, takes_null_words},
    hints::Context,
    misfit::Fault,
    notation::NullWords,
};

/// What a file's schema says that all strings of one field stand for.
#[derive(Debug, Clone, Copy)]
pub(crate) enum Strings {
    Text,
    /// In base64.
    Bytes,
}

impl Strings {
    /// The cell for `json`, where it differs from a JSON file's: a column of documents parses text, and a column of
    /// text decodes bytes.
    pub(super) fn cell(self, json: &str, column: &Column, cells: &mut Cells) -> Option<Result<Cell, Fault>> {
        let text = match (self, &column.ty) {
            (Self::Text, ty) if !ty.is_comparable() => Ok(unquoted(json)?.into_owned()),
            (Self::Bytes, ColumnType::String) => String::from_utf8(from_base64(json)?),
            _ => return None,
        };
        Some(match text {
            Ok(text) => Ok(cells.rewrite(|out| out.push_str(&text))),
            Err(_) => Err(Fault::because(column, json, Fault::new("is bytes that are not UTF-8"))),
        })
    }
}

/// The cell for `json`, which lies in the text of `cells`, in the context's column.
#[inline]
pub(super) fn cell(
    json: &str,
    context: &Context,
    null_if: &NullWords,
    cells: &mut Cells,
) -> Result<Cell, Fault> {
    let column = context.column;
    match (json.as_bytes().first(), bare_word(json)) {
        (Some(b'n'), _) => Ok(Cell::NULL),
        (_, Some(word)) if null_if.contains(word) => Ok(Cell::NULL),
        // Data frames write it for any value that is missing.
        (_, Some(word)) if column.ty == ColumnType::String => Err(Fault::because(
            column,
            word,
            Fault::new("is a bare float").with_hint(context.for_null_word(word)),
        )),
        _ if takes_null_words(&column.ty)
            && !column.ty.is_comparable()
            && unquoted(json).is_some_and(|text| null_if.contains(&text)) =>
        {
            Ok(Cell::NULL)
        }
        _ if !column.ty.is_comparable() => Ok(match as_plain_strings(json) {
            Some(plain) => cells.rewrite(|out| out.push_str(&plain)),
            None => cells.locate(json),
        }),
        (Some(b'"'), _) => match unquoted(json) {
            Some(Cow::Borrowed(text)) => Ok(cells.locate(text)),
            Some(Cow::Owned(text)) => Ok(cells.rewrite(|out| out.push_str(&text))),
            None => Err(Fault::because(column, json, Fault::new("has half of a surrogate pair"))),
        },
        (Some(b'[' | b'{'), _) => Err(Fault::because(column, json, Fault::new("looks like json"))),
        _ if column.ty == ColumnType::Bytes => Err(Fault::misfit(json, context)),
        _ => Ok(cells.locate(json)),
    }
}

/// [`Source::convert`](mergeline_core::source::Source::convert), by the rules for a column of a JSON file.
pub(crate) fn convert_values(
    values: &[Option<&str>],
    context: &Context,
    null_if: &NullWords,
) -> (ArrayRef, Vec<(usize, Error)>) {
    let text: String = values.iter().map(|json| json.unwrap_or("null")).collect();
    let (mut cells, mut faults, mut rest) = (Cells::new(&text, values.len()), Faults::new(), text.as_str());
    for (row, json) in values.iter().enumerate() {
        let json = rest.split_at(json.unwrap_or("null").len());
        rest = json.1;
        let cell = cell(json.0, context, null_if, &mut cells).map_err(|fault| faults.insert(row, fault));
        cells.all.push(cell.unwrap_or(Cell::NULL));
    }
    let array = read_column(cells.column(0, 1), context, Some(null_if), &mut faults);
    (array, faults.into_iter().map(|(row, fault)| (row, fault.into_error())).collect())
}
