//! Functions for a run's own statements. No table or view refers to them.

use std::{
    cell::RefCell,
    collections::{HashMap, hash_map::Entry},
};

use mergeline_core::data::{Bound, ColumnType};
use rusqlite::{
    Connection,
    functions::{Aggregate, Context, FunctionFlags, WindowAggregate},
    types::{Value as Stored, ValueRef},
};
use xxhash_rust::xxh3::Xxh3;

use super::codec;

/// `(value, type, flag)`: the value as the type stores it, or NULL if it does not fit.
/// The flag marks a column of numeric affinity, where nothing fits that SQLite would go on to convert.
pub(super) const CAST: &str = "mergeline_cast";
/// `(values…)`: a 32-bit hash.
pub(super) const HASH: &str = "mergeline_hash";
/// `(value)`: the first that is not NULL, in a window whose frame is the whole group.
pub(super) const FIRST_PRESENT: &str = "mergeline_first_present";

pub(super) fn register(db: &Connection) -> rusqlite::Result<()> {
    let flags =
        FunctionFlags::SQLITE_UTF8 | FunctionFlags::SQLITE_DETERMINISTIC | FunctionFlags::SQLITE_DIRECTONLY;
    // SQLite's own cache for an argument is a list, which is too slow for a statement with thousands of casts.
    let types = RefCell::new(HashMap::new());
    db.create_scalar_function(CAST, 3, flags, move |call| cast(call, &mut types.borrow_mut()))?;
    db.create_window_function(FIRST_PRESENT, 1, flags, FirstPresent)?;
    db.create_scalar_function(HASH, -1, flags, |call| Ok(hash(call)))
}

fn cast(call: &Context<'_>, types: &mut HashMap<String, ColumnType>) -> rusqlite::Result<Stored> {
    let ty = match types.entry(call.get(1)?) {
        Entry::Occupied(known) => known.into_mut(),
        Entry::Vacant(new) => {
            let ty = new
                .key()
                .parse::<ColumnType>()
                .map_err(|error| rusqlite::Error::UserFunctionError(error.into()))?;
            new.insert(ty)
        }
    };
    let is_converted: bool = call.get(2)?;
    let value = codec::convert(call.get_raw(0), ty);
    let bounds = [Bound::Digits(codec::REAL_DIGITS), Bound::NoNumberLikeText];
    let fitting = value.filter(|value| !is_converted || bounds.iter().all(|bound| bound.holds(value)));
    Ok(fitting.map_or(Stored::Null, |value| codec::encode(&value)))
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

struct FirstPresent;

impl Aggregate<Stored, Stored> for FirstPresent {
    fn init(&self, _: &mut Context<'_>) -> rusqlite::Result<Stored> {
        Ok(Stored::Null)
    }

    fn step(&self, call: &mut Context<'_>, first: &mut Stored) -> rusqlite::Result<()> {
        if *first == Stored::Null {
            *first = call.get(0)?;
        }
        Ok(())
    }

    fn finalize(&self, _: &mut Context<'_>, first: Option<Stored>) -> rusqlite::Result<Stored> {
        Ok(first.unwrap_or(Stored::Null))
    }
}

impl WindowAggregate<Stored, Stored> for FirstPresent {
    fn value(&self, first: Option<&mut Stored>) -> rusqlite::Result<Stored> {
        Ok(first.cloned().unwrap_or(Stored::Null))
    }

    /// No row ever leaves a frame that is the whole group.
    fn inverse(&self, _: &mut Context<'_>, _: &mut Stored) -> rusqlite::Result<()> {
        Ok(())
    }
}
