//! A file that is one array of objects. Its items are found by their brackets alone, so that it can be streamed.

use std::{cell::Cell, ops::Range, rc::Rc};

use memchr::memchr2;
use mergeline_core::Result;

use crate::{
    blocks::{Block, TextReader},
    input::Input,
    limits::ChunkSize,
};

/// The offset after the opening bracket, if `head` starts an array of objects.
pub(super) fn first_item(head: &str) -> Option<usize> {
    let items = head.trim_ascii_start().strip_prefix('[')?;
    let first = items.trim_ascii_start();
    let is_array = first.is_empty()
        || first.starts_with(['{', ']'])
        || first.starts_with("null")
        || items.starts_with(['\n', '\r']);
    is_array.then(|| head.len() - items.len())
}

/// The rest of the array, in blocks of whole items. The file is refused unless it ends where the array does.
pub(super) fn blocks<'a>(
    text: TextReader<'a>,
    size: ChunkSize,
    input: &'a Input,
) -> impl Iterator<Item = Result<Block>> {
    // Whether the block that was cut last ends with the closing bracket.
    let closes = Rc::new(Cell::new(false));
    let noted = closes.clone();
    let mut blocks = text.blocks(size, move |text, from| {
        let (_, end) = item_ends(text)
            .enumerate()
            .find(|&(at, end)| end >= from || at + 1 >= size.rows || text[end] == b']')?;
        noted.set(text[end] == b']');
        Some(end + 1)
    });
    let mut is_closed = false;
    std::iter::from_fn(move || {
        loop {
            return match blocks.next() {
                Some(Ok(block)) if is_closed && block.text.trim_ascii().is_empty() => continue,
                Some(Ok(block)) if is_closed => {
                    let line = block.line_at(block.text.len() - block.text.trim_ascii_start().len());
                    Some(Err(input
                        .refuse_line(line, "text follows the end of the array")
                        .with_hint("load joined files one by one")))
                }
                None if !is_closed => Some(Err(input
                    .refuse("the array never closes")
                    .with_hint("the file may be cut short, or a quote or a bracket in it may not close"))),
                block => {
                    is_closed |= closes.get();
                    block
                }
            };
        }
    })
}

/// The items in `text`, without the spaces around them. What follows the last whole one is left out.
pub(super) fn items(text: &str) -> Vec<Range<usize>> {
    let mut next = 0;
    let items = item_ends(text.as_bytes()).map(|end| {
        let item = text[std::mem::replace(&mut next, end + 1)..end].trim_ascii_start();
        end - item.len()..end - item.len() + item.trim_ascii_end().len()
    });
    items.filter(|item| !item.is_empty()).collect()
}

/// Where the comma or the closing bracket is after each item of `text`, which starts with one.
fn item_ends(text: &[u8]) -> impl Iterator<Item = usize> {
    let (mut at, mut depth) = (0, 0_usize);
    std::iter::from_fn(move || {
        loop {
            let byte = *text.get(at)?;
            at += 1;
            match byte {
                b'"' => at = string_end(text, at)?,
                b',' | b']' if depth == 0 => return Some(at - 1),
                b'[' | b'{' => depth += 1,
                b']' | b'}' => depth = depth.saturating_sub(1),
                _ => {}
            }
        }
    })
}

/// The offset after the quote that closes the string in which `at` lies.
pub(super) fn string_end(text: &[u8], mut at: usize) -> Option<usize> {
    loop {
        at += memchr2(b'"', b'\\', text.get(at..)?)?;
        if text[at] == b'"' {
            return Some(at + 1);
        }
        at += 2;
    }
}
