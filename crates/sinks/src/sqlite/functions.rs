//! Functions for a run's own statements. No table or view refers to them.

use mergeline_core::data::{Bound, ColumnType, Value};
use rusqlite::{
    Connection,
    functions::{Context, FunctionFlags},
    types::{Value as Stored, ValueRef},
};
use xxhash_rust::xxh3::Xxh3;

use super::codec;

/// `(value, type, flag)`: the value as the type stores it, or NULL if it does not fit.
/// The flag marks a column of numeric affinity, where nothing fits that SQLite would go on to convert.
pub(super) const CAST: &str = "mergeline_cast";
/// `(values…)`: a 32-bit hash.
pub(super) const HASH: &str = "mergeline_hash";

pub(super) fn register(db: &Connection) -> rusqlite::Result<()> {
    let flags =
        FunctionFlags::SQLITE_UTF8 | FunctionFlags::SQLITE_DETERMINISTIC | FunctionFlags::SQLITE_DIRECTONLY;
    db.create_scalar_function(CAST, 3, flags, cast)?;
    db.create_scalar_function(HASH, -1, flags, |call| Ok(hash(call)))
}

fn cast(call: &mut Context<'_>) -> rusqlite::Result<Stored> {
    let ty = call.get_or_create_aux(1, |name| name.as_str().unwrap_or_default().parse::<ColumnType>())?;
    let is_converted: bool = call.get(2)?;
    let value = codec::convert(call.get_raw(0), &ty);
    let bounds = [Bound::Digits(codec::REAL_DIGITS), Bound::NoNumberLikeText];
    let fits = |value: &Value| !is_converted || bounds.iter().all(|bound| bound.holds(value));
    Ok(value.filter(fits).map_or(Stored::Null, |value| codec::encode(&value)))
}

fn hash(call: &Context<'_>) -> i64 {
    let mut hasher = Xxh3::new();
    for at in 0..call.len() {
        let (tag, bytes) = match call.get_raw(at) {
            ValueRef::Null => (0_u8, &[][..]),
            ValueRef::Integer(n) => (1, &n.to_le_bytes()[..]),
            ValueRef::Real(x) => (2, &x.to_le_bytes()[..]),
            ValueRef::Text(bytes) | ValueRef::Blob(bytes) => (3, bytes),
        };
        hasher.update(&[tag]);
        hasher.update(&(bytes.len() as u64).to_le_bytes());
        hasher.update(bytes);
    }
    i64::from(hasher.digest() as u32)
}
