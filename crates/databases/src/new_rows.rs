//! Which of the rows that a cursor has downloaded are new, and which the next run will read again.

use std::{collections::HashMap, sync::Arc};

use mergeline_core::{
    Result,
    data::Value,
    source::{
        Extract,
        cursor::{Reading, Window, is_before},
    },
};

use crate::spool::{Row, Spooled};

/// The batch of those `rows` that are not `seen`, unless it is not worth a commit. The cursor is the field `at`.
pub(crate) fn new_rows(rows: Spooled, at: usize, window: Window, seen: &[u64]) -> Result<Option<Extract>> {
    let fetched: Vec<usize> =
        (0..rows.fields().len()).filter(|&place| rows.fields()[place].is_fetched).collect();
    let columns: Vec<String> = fetched.iter().map(|&place| rows.fields()[place].name.clone()).collect();
    let hashed_before = window.hashed_before(&columns).map(|places| picked(&fetched, &places));
    let identifying = window.identifying(&columns);
    let (hashed, hashed_names) = (picked(&fetched, &identifying), picked(&columns, &identifying));
    let mut reading =
        Reading { greatest: greatest(&rows, at, &window)?, columns: hashed_names, ..Reading::default() };
    let next_start = window.next_start(reading.greatest.as_ref());

    let (mut seen, mut overlap, mut is_new) = (Seen::new(seen), Vec::new(), Vec::new());
    rows.for_each_row(|row| {
        let value = cursor_of(&row, at, &window);
        let is_read = is_from(value.as_ref(), window.start());
        let is_known = is_read && hashed_before.as_ref().is_some_and(|places| seen.take(row.hash(places)));
        is_new.push(is_read && !is_known);
        overlap.extend(is_from(value.as_ref(), next_start.as_ref()).then(|| row.hash(&hashed)));
        reading.known_rows += u64::from(is_known);
        reading.null_rows += u64::from(value.is_none());
    })?;
    reading.new_rows = is_new.iter().filter(|is_new| **is_new).count() as u64;
    reading.overlap = overlap.len();
    let extract = Extract::new(Arc::new(rows.keeping(is_new))).with_overlap(overlap);
    Ok(window.finish(reading, &columns).map(|checkpoint| extract.with_checkpoint(checkpoint)))
}

fn picked<T: Clone>(items: &[T], places: &[usize]) -> Vec<T> {
    places.iter().map(|&place| items[place].clone()).collect()
}

/// `None` for NULL, and for what has no place in the order.
fn cursor_of(row: &Row<'_>, at: usize, window: &Window) -> Option<Value> {
    row.value_as(at, &window.column().ty)
        .filter(|value| !matches!(value, Value::Float64(x) if !x.is_finite()))
}

/// Whether a run with this `start` reads a row with this `value`.
fn is_from(value: Option<&Value>, start: Option<&Value>) -> bool {
    value.zip(start).is_none_or(|(value, start)| !is_before(value, start))
}

fn greatest(rows: &Spooled, at: usize, window: &Window) -> Result<Option<Value>> {
    let mut greatest: Option<Value> = None;
    rows.for_each_row(|row| {
        if let Some(value) = cursor_of(&row, at, window)
            && window.now().is_none_or(|now| !is_before(now, &value))
            && greatest.as_ref().is_none_or(|greatest| is_before(greatest, &value))
        {
            greatest = Some(value);
        }
    })?;
    Ok(greatest)
}

/// How many rows with each hash the last run has read. Rows that are the same count one by one.
struct Seen(HashMap<u64, u32>);

impl Seen {
    fn new(hashes: &[u64]) -> Self {
        let mut counts = HashMap::with_capacity(hashes.len());
        hashes.iter().for_each(|&hash| *counts.entry(hash).or_default() += 1);
        Self(counts)
    }

    /// Whether a row with `hash` is left, which then no longer is.
    fn take(&mut self, hash: u64) -> bool {
        self.0.get_mut(&hash).filter(|count| **count > 0).map(|count| *count -= 1).is_some()
    }
}
