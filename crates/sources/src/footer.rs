//! `skip_footer`. It counts lines and not records, since a footer need not be a record, nor close its quotes.

use memchr::memrchr2;

/// Where the last `lines` of `text` start. Blank lines after them, and a spreadsheet's empty rows, do not count.
///
/// More text can only move this on, so all that lies before it may be read.
pub(crate) fn footer_start(text: &[u8], lines: u64) -> usize {
    if lines == 0 {
        return text.len();
    }
    let mut end =
        text.iter().rposition(|byte| !byte.is_ascii_whitespace() && !b",;|\x1a".contains(byte)).unwrap_or(0);
    let mut start = 0;
    for _ in 0..lines {
        let Some(line_break) = memrchr2(b'\n', b'\r', &text[..end]) else { return 0 };
        start = line_break + 1;
        end = line_break - usize::from(text[..start].ends_with(b"\r\n"));
    }
    start
}
