//! A text file, decoded and cut into blocks of whole records.
//!
//! A block never ends inside a record, so blocks can be parsed apart from each other, and it knows its
//! first line, so each record can be found again.

use std::{
    io::{BufRead, ErrorKind},
    ops::Range,
    sync::OnceLock,
};

use encoding_rs::{Decoder, DecoderResult, Encoding};
use memchr::{memchr_iter, memchr2, memchr2_iter};
use mergeline_core::{CancellationToken, Error, Result, source::Record};

use crate::{
    footer::footer_start,
    input::Input,
    limits::{ChunkSize, MAX_RECORD, record_too_long},
    scan::Scan,
};

/// The hint for text with NUL bytes, which is what UTF-16 looks like when it is read as UTF-8.
pub(crate) const MAY_BE_UTF16: &str =
    "if the file is UTF-16 with no BOM, set `source.encoding: utf-16le`, or `utf-16be` if it is big-endian";

/// Whole records.
pub(crate) struct Block {
    pub(crate) text: String,
    pub(crate) first_line: u64,
    /// How many line breaks it has.
    pub(crate) lines: usize,
}

impl Block {
    /// The line that holds the byte at `offset`.
    pub(crate) fn line_at(&self, offset: usize) -> u64 {
        self.first_line + count_lines(&self.text.as_bytes()[..offset]) as u64
    }

    /// Finds the record behind each row, given where each is in the text.
    pub(crate) fn into_origin(self, records: Vec<Range<usize>>) -> impl Fn(usize) -> Record + Send + 'static {
        // Most blocks have no bad row, and are never asked.
        let line_ends = OnceLock::new();
        move |row| {
            let ends: &Vec<usize> = line_ends.get_or_init(|| line_ends_of(self.text.as_bytes()).collect());
            let lines_before = ends.partition_point(|&end| end <= records[row].start);
            Record::new(self.first_line + lines_before as u64, &self.text[records[row].clone()])
        }
    }
}

/// The offset after each line break: LF, CRLF or a lone CR.
pub(crate) fn line_ends_of(text: &[u8]) -> impl Iterator<Item = usize> {
    memchr2_iter(b'\n', b'\r', text).filter(|&at| !text[at..].starts_with(b"\r\n")).map(|at| at + 1)
}

fn count_lines(text: &[u8]) -> usize {
    let lone_returns = memchr_iter(b'\r', text).filter(|&at| text.get(at + 1) != Some(&b'\n'));
    memchr_iter(b'\n', text).count() + lone_returns.count()
}

/// The offset after the first line break at or after `from`. A final CR may be half of one.
pub(crate) fn line_end(text: &[u8], from: usize) -> Option<usize> {
    let at = from + memchr2(b'\n', b'\r', text.get(from..)?)?;
    Some(at + 1 + usize::from(text[at] == b'\r' && *text.get(at + 1)? == b'\n'))
}

/// A position in a decoded file.
pub(crate) struct TextReader<'a> {
    input: &'a Input,
    cancel: &'a CancellationToken,
    bytes: Box<dyn BufRead + 'a>,
    decoder: Decoder,
    has_bom: bool,
    decoded: String,
    /// How much of `decoded` is behind the position.
    consumed: usize,
    /// How many lines at the end are no part of the text, and how much of `decoded` they are so far.
    footer_lines: u64,
    held_back: usize,
    line: u64,
    is_complete: bool,
}

impl<'a> TextReader<'a> {
    /// The file after its `skip_lines`, and before its `skip_footer`.
    pub(crate) fn open(scan: &Scan<'a>) -> Result<Self> {
        Self::new(scan.input.open_text()?, scan.options.encoding, scan)
    }

    /// The same for the text `bytes` that stands for the file.
    pub(crate) fn new(
        mut bytes: Box<dyn BufRead + 'a>,
        encoding: &'static Encoding,
        scan: &Scan<'a>,
    ) -> Result<Self> {
        let (input, options, cancel) = (scan.input, scan.options, &scan.request.cancel);
        let has_bom = Encoding::for_bom(bytes.fill_buf().map_err(|error| input.unreadable(error))?).is_some();
        let mut text = Self {
            input,
            cancel,
            bytes,
            has_bom,
            decoder: encoding.new_decoder(),
            decoded: String::new(),
            consumed: 0,
            footer_lines: options.skip_footer,
            held_back: 0,
            line: 1,
            is_complete: false,
        };
        while text.line <= options.skip_lines && text.take(0, &line_end)?.is_some() {}
        Ok(text)
    }

    /// The line that the position is on.
    pub(crate) fn line(&self) -> u64 {
        self.line
    }

    /// What is ahead: at least `length` bytes, unless the file ends sooner.
    pub(crate) fn peek(&mut self, length: usize) -> Result<&str> {
        if self.ahead().len() < length && !self.is_complete {
            self.decoded.drain(..self.consumed);
            self.consumed = 0;
            while self.ahead().len() < length && !self.is_complete {
                self.decode_more()?;
                self.hold_footer_back()?;
            }
        }
        Ok(self.ahead())
    }

    /// Moves on by `length` bytes that were peeked, and gives them.
    pub(crate) fn advance(&mut self, length: usize) -> Block {
        let text = self.ahead()[..length].to_owned();
        let block = Block { first_line: self.line, lines: count_lines(text.as_bytes()), text };
        self.consumed += length;
        self.line += block.lines as u64;
        block
    }

    /// The rest of the file, in blocks of that size. `record_end` is as [`line_end`], for the
    /// line breaks that end a record, in a text that starts with one.
    pub(crate) fn blocks(
        mut self,
        size: ChunkSize,
        record_end: impl Fn(&[u8], usize) -> Option<usize>,
    ) -> impl Iterator<Item = Result<Block>> {
        std::iter::from_fn(move || {
            self.block_length(size).and_then(|length| self.take(length, &record_end)).transpose()
        })
    }

    /// How many of the bytes ahead fill a block of that size.
    fn block_length(&mut self, ChunkSize { rows, bytes }: ChunkSize) -> Result<usize> {
        let ahead = self.peek(bytes)?.as_bytes();
        let ahead = &ahead[..ahead.len().min(bytes)];
        // Counting a page at a time is much quicker than visiting every line.
        let (mut length, mut lines) = (0, 0);
        for page in ahead.chunks(4096) {
            let in_page = count_lines(page);
            if lines + in_page >= rows {
                return Ok(length + line_ends_of(page).nth(rows - lines - 1).map_or(0, |end| end - 1));
            }
            (length, lines) = (length + page.len(), lines + in_page);
        }
        Ok(length)
    }

    /// The records that start within the next `length` bytes.
    fn take(
        &mut self,
        length: usize,
        record_end: &impl Fn(&[u8], usize) -> Option<usize>,
    ) -> Result<Option<Block>> {
        if self.cancel.is_cancelled() {
            return Err(Error::interrupted());
        }
        let mut margin = 1;
        let end = loop {
            let ahead = self.peek(length + margin)?.as_bytes();
            let available = ahead.len();
            match record_end(ahead, length) {
                Some(end) => break end,
                None if self.is_complete || available > length + MAX_RECORD + 2 => break available,
                None => margin = (available - length + 1).saturating_mul(2).min(MAX_RECORD + 3),
            }
        };
        let block = self.advance(end);
        if end > MAX_RECORD {
            self.check_record_sizes(&block, record_end)?;
        }
        Ok((end > 0).then_some(block))
    }

    fn check_record_sizes(
        &self,
        block: &Block,
        record_end: &impl Fn(&[u8], usize) -> Option<usize>,
    ) -> Result<()> {
        let mut start = 0;
        while block.text.len() - start > MAX_RECORD {
            let rest = &block.text[start..];
            let record = &rest[..record_end(rest.as_bytes(), 0).unwrap_or(rest.len())];
            if record.len() > MAX_RECORD + 2 || record.trim_end_matches(['\r', '\n']).len() > MAX_RECORD {
                let error = self.input.refuse_line(block.line_at(start), record_too_long());
                return Err(error.with_hint("look for a quote that never closes, or for missing line breaks"));
            }
            start += record.len();
        }
        Ok(())
    }

    fn ahead(&self) -> &str {
        &self.decoded[self.consumed..self.decoded.len() - self.held_back]
    }

    fn hold_footer_back(&mut self) -> Result<()> {
        let rest = &self.decoded.as_bytes()[self.consumed..];
        self.held_back = rest.len() - footer_start(rest, self.footer_lines);
        if self.held_back > MAX_RECORD {
            return Err(self
                .input
                .refuse(format!("{}, or `source.skip_footer` skips more than that", record_too_long())));
        }
        Ok(())
    }

    fn decode_more(&mut self) -> Result<()> {
        let bytes = match self.bytes.fill_buf() {
            Err(error) if error.kind() == ErrorKind::Interrupted => return Ok(()),
            bytes => bytes.map_err(|error| self.input.unreadable(error))?,
        };
        let is_last = bytes.is_empty();
        self.decoded.reserve(bytes.len() + 16);
        let (result, read) =
            self.decoder.decode_to_string_without_replacement(bytes, &mut self.decoded, is_last);
        self.bytes.consume(read);
        self.is_complete = is_last && result == DecoderResult::InputEmpty;
        if let DecoderResult::Malformed(..) = result {
            let line = self.line + count_lines(&self.decoded.as_bytes()[self.consumed..]) as u64;
            let message = format!("the text is not valid {}", self.decoder.encoding().name());
            let hint = if self.has_bom {
                "the file's BOM names that encoding, whatever `source.encoding` says; mend the line, or \
                 export the file again"
            } else if is_last {
                "the file ends inside a character: it may be cut short, or have another `source.encoding`"
            } else {
                "set `source.encoding` to the file's encoding, such as `shift_jis` or `windows-1252`"
            };
            return Err(self.input.refuse_line(line, message).with_hint(hint));
        }
        Ok(())
    }
}
