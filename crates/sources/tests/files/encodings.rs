//! From bytes to text: encodings and compression.

use crate::support::{csv, file, gzip, jsonl, zstd};

fn utf16(text: &str, bytes: fn(u16) -> [u8; 2]) -> Vec<u8> {
    text.encode_utf16().flat_map(bytes).collect()
}

#[test]
fn shift_jis_is_read_when_declared_and_refused_when_not() {
    // The second byte of 表 and of ソ is a backslash.
    let bytes = b"id,v\n1,\x95\x5c\x83\x5c\x87\x40\n";
    for name in ["shift_jis", "Shift-JIS", "cp932"] {
        assert_eq!(csv(bytes).option("encoding", name).rows(), ["1|表ソ①"]);
    }
    csv(bytes).is_refused(&["in.csv:2", "UTF-8", "source.encoding"]);
}

#[test]
fn a_bom_selects_the_encoding() {
    let text = "\u{feff}id\tv\r\n1\tお茶🍵\r\n";
    assert_eq!(csv(utf16(text, u16::to_le_bytes)).rows(), ["1|お茶🍵"]);
    assert_eq!(csv(utf16(text, u16::to_be_bytes)).rows(), ["1|お茶🍵"]);
    assert_eq!(csv(text).option("encoding", "shift_jis").rows(), ["1|お茶🍵"]);
    assert_eq!(jsonl("\u{feff}{\"id\":1}\r\n").rows(), ["1"]);
}

#[test]
fn utf16_without_a_bom_names_the_option() {
    csv(utf16("id,v\n1,a\n", u16::to_le_bytes)).keyed("id").is_refused(&["source.encoding"]);
    jsonl(utf16("{\"id\":1}\n", u16::to_le_bytes)).is_refused(&["source.encoding"]);
}

#[test]
fn bytes_are_never_replaced() {
    assert_eq!(csv("v\n\u{fffd}\n").rows(), ["\u{fffd}"]);
    csv(b"v\na\n\xe3\x81").is_refused(&["in.csv:3", "source.encoding"]);
    csv(b"v\n\x81\n").option("encoding", "shift_jis").is_refused(&["Shift_JIS"]);
}

#[test]
fn characters_may_straddle_reads() {
    let value = "茶".repeat(500_000);
    assert_eq!(csv(format!("v\n{value}\n{value}")).rows(), [value.as_str(); 2]);
}

#[test]
fn compressed_files_are_read_to_their_last_member() {
    let parts = ["id\tv\n1\ta\n", "2\tb\n"];
    assert_eq!(file("in.tsv.gz", parts.map(gzip).concat()).rows(), ["1|a", "2|b"]);
    assert_eq!(file("unnamed", parts.map(zstd).concat()).rows(), ["1|a", "2|b"]);
    assert_eq!(file("IN.NDJSON.ZST", zstd("{\"id\":1}")).rows(), ["1"]);
}

#[test]
fn a_compressed_file_that_is_cut_short_is_refused() {
    for whole in [gzip("id\n1\n2\n"), zstd("id\n1\n2\n")] {
        for length in 4..whole.len() {
            csv(&whole[..length]).is_refused(&["in.csv", "cut short"]);
        }
    }
}
