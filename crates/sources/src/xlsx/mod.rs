//! Excel workbooks. A sheet is written out as lines of separated values and read as those are, so titles, footers
//! and types are found as in a CSV file, and a line's number is its row's.

mod cell;
mod lines;

use std::{io::BufReader, sync::OnceLock};

use calamine::{Dimensions, Reader, SheetType, SheetVisible, Xlsx};
use encoding_rs::UTF_8;
use mergeline_core::{Result, data::same_name, quoted, spec::suggest};

use self::lines::{FORMAT, SheetLines};
use crate::{
    blocks::TextReader,
    csv::{Reading, Records},
    cursor::Cursor,
    guard::guarded,
    scan::Scan,
};

type Workbook = Xlsx<BufReader<Cursor>>;

/// Has `read` read the records of the file's sheet.
pub(crate) fn with_records<T>(scan: &Scan, read: impl FnOnce(Records) -> Result<T>) -> Result<T> {
    let file = BufReader::new(scan.input.open()?);
    let mut workbook: Workbook = guarded(scan.input, FORMAT, || Xlsx::new(file))?;
    let name = sheet_name(&workbook, scan)?;
    let merged = guarded(scan.input, FORMAT, || workbook.merge_cells_by_sheet_name(&name))?;
    let cells = guarded(scan.input, FORMAT, || workbook.worksheet_cells_reader(&name))?;
    let last_row = OnceLock::new();
    let text =
        TextReader::new(Box::new(BufReader::new(SheetLines::new(cells, scan, &last_row))), UTF_8, scan)?;
    let records = Records::new(text, Reading::of_sheet(scan.options), scan)?;
    let (first_row, footer) = (records.first_line(), scan.options.skip_footer);
    if footer == 0 {
        check_merged(&merged, first_row..u64::MAX, scan)?;
    }
    let result = read(records)?;
    // Only now is it known where a footer starts: the size that a sheet states is often wrong.
    if let Some(last_row) = last_row.get() {
        check_merged(&merged, first_row..(last_row + 1).saturating_sub(footer), scan)?;
    }
    Ok(result)
}

/// The sheet that the option names or, without it, the only one that shows.
fn sheet_name(workbook: &Workbook, scan: &Scan) -> Result<String> {
    let sheets = workbook.sheets_metadata().iter().filter(|sheet| sheet.typ == SheetType::WorkSheet);
    if let Some(wanted) = &scan.options.sheet {
        let names = sheets.map(|sheet| &sheet.name);
        let found = names.clone().find(|name| same_name(name, wanted));
        return found.cloned().ok_or_else(|| {
            scan.input.refuse(format!("there is no sheet {}; {}", quoted(wanted), suggest(wanted, names)))
        });
    }
    let shown: Vec<&String> =
        sheets.filter(|sheet| sheet.visible == SheetVisible::Visible).map(|sheet| &sheet.name).collect();
    match shown[..] {
        [only] => Ok(only.clone()),
        [] => Err(scan
            .input
            .refuse("the workbook shows no sheet of cells")
            .with_hint("name a hidden one as `source.sheet`")),
        [first, ..] => {
            let names: Vec<String> = shown.iter().take(20).map(quoted).collect();
            let error = scan.input.refuse(format!("the workbook has several sheets: {}", names.join(", ")));
            Err(error.with_hint(format!("name one, as in `source.sheet: {}`", serde_json::json!(first))))
        }
    }
}

/// Only the first cell of a merged range has its value, and the others would pass for NULL.
fn check_merged(merged: &[Dimensions], rows: std::ops::Range<u64>, scan: &Scan) -> Result<()> {
    let spans = merged.iter().map(|range| [range.start.0, range.end.0].map(|row| u64::from(row) + 1));
    match spans.filter(|&[first, last]| last >= rows.start && first < rows.end).min() {
        Some([first, _]) => Err(scan.input.refuse_line(first, "cells are merged here, so only the first of them has a value")
            .with_hint("unmerge them and fill each in; `source.skip_lines` and `source.skip_footer` skip rows above and below the table")),
        None => Ok(()),
    }
}
