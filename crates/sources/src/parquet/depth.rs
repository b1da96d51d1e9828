//! Measures a schema's depth before the library builds it: that recurses, and nothing catches a stack overflow.

use super::thrift::{LIST, Thrift};

/// The field numbers of `FileMetaData.schema` and `SchemaElement.num_children`.
const SCHEMA: i64 = 2;
const CHILD_COUNT: i64 = 5;

/// How many levels lie under the root of the schema in `footer`, or `None` if that is damaged.
pub(super) fn schema_depth(footer: &[u8]) -> Option<usize> {
    let mut thrift = Thrift(footer);
    let mut id = 0;
    loop {
        match thrift.field(&mut id)?? {
            LIST if id == SCHEMA => break,
            ty => thrift.skip(ty, 0)?,
        }
    }
    let (length, _) = thrift.list()?;
    // The elements are listed depth first. This has the number of children yet to come of each open group.
    let (mut open, mut deepest) = (Vec::new(), 0);
    for _ in 0..length {
        while open.pop_if(|left| *left <= 0).is_some() {}
        deepest = deepest.max(open.len());
        if let Some(left) = open.last_mut() {
            *left -= 1;
        }
        let (mut id, mut children) = (0, 0);
        while let Some(ty) = thrift.field(&mut id)? {
            if id == CHILD_COUNT { children = thrift.signed()? } else { thrift.skip(ty, 0)? }
        }
        open.push(children);
    }
    Some(deepest)
}
