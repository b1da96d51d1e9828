//! The messages of `pgoutput`, in version 1 of its protocol. Values are text.

use bytes::Buf;

use super::position::Lsn;
use crate::spool::Cell;

pub(super) type Tuple<'a> = Vec<Cell<'a>>;

#[derive(Debug, PartialEq)]
pub(super) enum Message<'a> {
    Begin {
        commit: Lsn,
        id: u32,
    },
    Commit {
        end: Lsn,
    },
    /// A table's columns, before its first change and after each change to them.
    Relation {
        table: u32,
        columns: Vec<RelationColumn>,
    },
    /// An insert has no `old`, and a delete no `new`. An update has an `old` only if the replica identity is the whole
    /// row, has changed or is stored out of line. Any column that is not part of it is NULL there.
    Change {
        table: u32,
        old: Option<Tuple<'a>>,
        new: Option<Tuple<'a>>,
    },
    Truncate {
        tables: Vec<u32>,
    },
    /// One about a type or an origin.
    Other,
}

#[derive(Debug, PartialEq)]
pub(super) struct RelationColumn {
    pub name: String,
    pub is_identity: bool,
    pub type_id: u32,
    pub modifier: i32,
}

impl<'a> Message<'a> {
    /// `None` if `bytes` are no message.
    pub(super) fn parse(mut bytes: &'a [u8]) -> Option<Self> {
        let rest = &mut bytes;
        Some(match rest.try_get_u8().ok()? {
            b'B' => {
                let (commit, _time) = (rest.try_get_u64().ok()?, rest.split_off(..8)?);
                Self::Begin { commit, id: rest.try_get_u32().ok()? }
            }
            b'C' => {
                let _flags_and_start = rest.split_off(..9)?;
                Self::Commit { end: rest.try_get_u64().ok()? }
            }
            b'R' => {
                let table = rest.try_get_u32().ok()?;
                let (_schema, _name, _identity) = (string(rest)?, string(rest)?, rest.split_off(..1)?);
                let columns = (0..rest.try_get_u16().ok()?).map(|_| column(rest)).collect::<Option<_>>()?;
                Self::Relation { table, columns }
            }
            b'I' | b'U' | b'D' => {
                let (table, mut old, mut new) = (rest.try_get_u32().ok()?, None, None);
                while let Some(kind) = rest.split_off_first() {
                    *(if *kind == b'N' { &mut new } else { &mut old }) = Some(tuple(rest)?);
                }
                Self::Change { table, old, new }
            }
            b'T' => {
                let (count, _options) = (rest.try_get_u32().ok()?, rest.split_off(..1)?);
                Self::Truncate { tables: (0..count).map(|_| rest.try_get_u32().ok()).collect::<Option<_>>()? }
            }
            b'Y' | b'O' => Self::Other,
            _ => return None,
        })
    }
}

fn string<'a>(rest: &mut &'a [u8]) -> Option<&'a str> {
    let bytes = rest.split_off(..=rest.iter().position(|byte| *byte == 0)?)?;
    str::from_utf8(bytes.split_last()?.1).ok()
}

fn column(rest: &mut &[u8]) -> Option<RelationColumn> {
    Some(RelationColumn {
        is_identity: rest.try_get_u8().ok()? & 1 == 1,
        name: string(rest)?.to_owned(),
        type_id: rest.try_get_u32().ok()?,
        modifier: rest.try_get_i32().ok()?,
    })
}

fn tuple<'a>(rest: &mut &'a [u8]) -> Option<Tuple<'a>> {
    let cells = (0..rest.try_get_u16().ok()?).map(|_| match rest.try_get_u8().ok()? {
        b'n' => Some(Cell::Null),
        b'u' => Some(Cell::Unchanged),
        b't' => {
            let length = rest.try_get_u32().ok()?;
            rest.split_off(..length as usize).map(Cell::Value)
        }
        _ => None,
    });
    cells.collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_update_has_both_its_rows_and_no_part_of_it_passes_for_a_whole_one() {
        let update = b"U\0\0\0\x07K\0\x02t\0\0\0\x011nN\0\x02t\0\0\0\x012u";
        let (old, new) = (vec![Cell::Value(b"1"), Cell::Null], vec![Cell::Value(b"2"), Cell::Unchanged]);
        assert_eq!(
            Message::parse(update),
            Some(Message::Change { table: 7, old: Some(old), new: Some(new) })
        );
        for length in 16..update.len() {
            assert_eq!(Message::parse(&update[..length]), None, "{length}");
        }
    }
}
