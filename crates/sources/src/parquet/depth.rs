//! Measures a schema's depth before the library builds it: that recurses, and nothing catches a stack overflow.

/// Thrift's codes for the types that a footer may have before its schema ends.
const TRUE: u8 = 1;
const FALSE: u8 = 2;
const BYTE: u8 = 3;
const I16: u8 = 4;
const I64: u8 = 6;
const BINARY: u8 = 8;
const LIST: u8 = 9;
const STRUCT: u8 = 12;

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
    let short_length = thrift.byte()? >> 4;
    let length = if short_length == 15 { thrift.unsigned()? } else { short_length.into() };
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

/// Bytes in Thrift's compact protocol.
struct Thrift<'a>(&'a [u8]);

impl Thrift<'_> {
    fn byte(&mut self) -> Option<u8> {
        self.0.split_off_first().copied()
    }

    fn unsigned(&mut self) -> Option<u64> {
        let length = self.0.iter().take(10).position(|byte| byte & 0x80 == 0)? + 1;
        Some(self.0.split_off(..length)?.iter().rev().fold(0, |n, byte| n << 7 | u64::from(byte & 0x7f)))
    }

    fn signed(&mut self) -> Option<i64> {
        self.unsigned().map(|zigzag| (zigzag >> 1) as i64 ^ -((zigzag & 1) as i64))
    }

    /// Moves `id` to the struct's next field and gives its type, if there is one more.
    fn field(&mut self, id: &mut i64) -> Option<Option<u8>> {
        let header = self.byte()?;
        if header == 0 {
            return Some(None);
        }
        *id = if header >> 4 == 0 { self.signed()? } else { id.checked_add((header >> 4).into())? };
        Some(Some(header & 0x0f))
    }

    fn skip(&mut self, ty: u8, depth: usize) -> Option<()> {
        match ty {
            TRUE | FALSE => Some(()),
            BYTE => self.byte().map(drop),
            I16..=I64 => self.unsigned().map(drop),
            BINARY => {
                let length = usize::try_from(self.unsigned()?).ok()?;
                self.0.split_off(..length).map(drop)
            }
            STRUCT if depth < 8 => {
                while let Some(ty) = self.field(&mut 0)? {
                    self.skip(ty, depth + 1)?;
                }
                Some(())
            }
            _ => None,
        }
    }
}
