//! Excel workbooks, written here part by part.

use std::io::{Cursor, Write};

use proptest::{collection::vec, prelude::*, sample::Index};
use serde_json::json;
use zip::{CompressionMethod, ZipWriter, write::SimpleFileOptions};

use crate::{
    properties::{seeded, survives},
    support::{Sample, csv, file},
};

/// A workbook with these sheets, each a name, a state and its XML. Style 1 is a date, and 2 a duration.
fn workbook(properties: &str, sheets: &[(&str, &str, &str)]) -> Vec<u8> {
    let each = |write: &dyn Fn(usize, &str, &str) -> String| -> String {
        sheets.iter().enumerate().map(|(at, (name, state, _))| write(at, name, state)).collect()
    };
    let kind = "http://schemas.openxmlformats.org/officeDocument/2006/relationships";
    let listed = each(&|at, name, state| format!(r#"<sheet name="{name}" state="{state}" r:id="s{at}"/>"#));
    let links = each(&|at, _, _| {
        format!(r#"<Relationship Id="s{at}" Type="{kind}/worksheet" Target="worksheets/{at}.xml"/>"#)
    });
    let styles = r#"<styleSheet><cellXfs><xf numFmtId="0"/><xf numFmtId="22"/><xf numFmtId="46"/></cellXfs></styleSheet>"#;
    let parts = [
        (
            "_rels/.rels".into(),
            format!(
                r#"<Relationships><Relationship Id="w" Type="{kind}/officeDocument" Target="xl/workbook.xml"/></Relationships>"#
            ),
        ),
        ("xl/workbook.xml".into(), format!("<workbook>{properties}<sheets>{listed}</sheets></workbook>")),
        ("xl/_rels/workbook.xml.rels".into(), format!("<Relationships>{links}</Relationships>")),
        ("xl/styles.xml".into(), styles.into()),
    ];
    let sheets = sheets
        .iter()
        .enumerate()
        .map(|(at, (.., xml))| (format!("xl/worksheets/{at}.xml"), format!("<worksheet>{xml}</worksheet>")));
    let mut archive = ZipWriter::new(Cursor::new(Vec::new()));
    for (name, xml) in parts.into_iter().chain(sheets) {
        archive
            .start_file(name, SimpleFileOptions::default().compression_method(CompressionMethod::Stored))
            .unwrap();
        archive.write_all(xml.as_bytes()).unwrap();
    }
    archive.finish().unwrap().into_inner()
}

fn data(rows: &[&[String]]) -> String {
    format!(
        "<sheetData>{}</sheetData>",
        rows.iter().map(|cells| format!("<row>{}</row>", cells.concat())).collect::<String>()
    )
}

fn sheet(xml: &str) -> Sample {
    file("in.xlsx", workbook("", &[("Data", "visible", xml)]))
}

fn text(text: &str) -> String {
    let escaped = text.replace('&', "&amp;").replace('<', "&lt;").replace('\r', "&#13;");
    format!(r#"<c t="inlineStr"><is><t xml:space="preserve">{escaped}</t></is></c>"#)
}

fn number(style: u8, number: &str) -> String {
    format!(r#"<c s="{style}"><v>{number}</v></c>"#)
}

fn one_cell(cell: &str) -> Sample {
    sheet(&data(&[&[text("id"), text("v")], &[number(0, "1"), cell.into()]])).keyed("id")
}

#[test]
fn cells_are_read_as_they_were_typed() {
    for (cell, ty, read) in [
        (number(0, "7.0000000000000009"), "int64", "7"),
        (number(0, "0.30000000000000004"), "numeric", "0.3"),
        (number(0, "9007199254740991"), "int64", "9007199254740991"),
        (number(0, "1.23456789012345E+18"), "float64", "1.23456789012345e18"),
        (number(1, "45717"), "date", "2025-03-01"),
        (number(1, "45717.416666666664"), "timestamp", "2025-03-01T10:00:00Z"),
        (number(1, "45717.999999999"), "date", "2025-03-02"),
        (number(1, "0.5"), "time", "12:00:00"),
        (number(2, "1.5"), "string", "36:00:00"),
        (text("007"), "string", "007"),
        (r#"<c t="b"><v>1</v></c>"#.into(), "bool", "true"),
        ("<c><f>1+1</f><v>2</v></c>".into(), "int64", "2"),
    ] {
        let loaded = one_cell(&cell).load();
        assert_eq!((loaded.types(), loaded.rows()), (format!("id int64, v {ty}"), vec![format!("1|{read}")]));
    }
    assert_eq!(one_cell(&number(0, "1.5")).option("decimal_separator", ",").rows(), ["1|1.5"]);
    let old_mac = workbook(
        r#"<workbookPr date1904="1"/>"#,
        &[("Data", "visible", &data(&[&[text("v")], &[number(1, "44255")]]))],
    );
    assert_eq!(file("in.xlsx", old_mac).rows(), ["2025-03-01"]);
}

#[test]
fn a_cell_with_no_value_to_give_is_a_bad_row() {
    let error = || one_cell(r#"<c t="e"><v>#N/A</v></c>"#).typed("id int64, v string");
    error().has_bad_row(2, &["`v`", "#N/A"]);
    assert_eq!(error().load().bad[0].record.raw, "1,the error #N/A");
    assert_eq!(error().follow_hint().rows(), ["1|NULL"]);
    one_cell("<c><f>1+1</f><v></v></c>").has_bad_row(2, &["never calculated"]);
    one_cell(&number(1, "-1")).has_bad_row(2, &["shown as a date"]);
}

#[test]
fn titles_gaps_and_footers_are_as_in_a_csv_file() {
    let rows = data(&[
        &[text("Stock")],
        &[],
        &[text("id"), text("v")],
        &[number(0, "1")],
        &[],
        &[number(0, "2"), text("a\nb")],
        &[text("Total")],
    ]);
    let merged = |range: &str| {
        sheet(&format!(
            r#"<dimension ref="A1:B90"/>{rows}<mergeCells><mergeCell ref="{range}"/></mergeCells>"#
        ))
        .option("skip_footer", 1)
    };
    for outside in ["A1:B1", "A7:B7"] {
        let loaded = merged(outside).load();
        assert_eq!((loaded.rows(), loaded.records[1].line), (vec!["1|NULL".into(), "2|a\nb".into()], 6));
    }
    merged("B4:B6").is_refused(&["in.xlsx:4", "merged"]);
}

#[test]
fn one_of_several_sheets_must_be_named() {
    let [first, second] = ["a", "b"].map(|name| data(&[&[text("v")], &[text(name)]]));
    let both = |state| workbook("", &[("First", state, &first), ("Second", "visible", &second)]);
    assert_eq!(file("in.xlsx", both("hidden")).rows(), ["b"]);
    assert_eq!(file("in.xlsx", both("visible")).follow_hint().rows(), ["a"]);
    assert_eq!(file("in.xlsx", both("visible")).option("sheet", "second").rows(), ["b"]);
    file("in.xlsx", both("visible")).option("sheet", "Secnod").is_refused(&["did you mean `Second`"]);
    assert_eq!(csv(both("hidden")).follow_hint().options(json!({"encoding": "shift_jis"})).rows(), ["b"]);
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn texts_come_back_unchanged(typed in "[aN\",;\\\\.\t\r\n <&茶]{1,8}") {
        prop_assert_eq!(one_cell(&text(&typed)).typed("id int64, v string").rows(), [format!("1|{typed}")]);
    }

    #[test]
    fn damaged_sheets_never_panic(changes in vec((any::<Index>(), 32..127_u8), 1..4)) {
        let mut xml = data(&[&[text("id"), text("v")], &[r#"<c r="A2"><v>1</v></c>"#.into(), number(1, "45717.5")]]).into_bytes();
        for (place, byte) in &changes {
            *place.get_mut(&mut xml) = *byte;
        }
        survives(sheet(str::from_utf8(&xml).unwrap()));
    }
}
