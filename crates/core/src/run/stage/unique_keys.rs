//! Proves, in bounded memory, that a batch has no key twice. Most have none, and a strategy that
//! knows it can skip the sort that picks each key's winner.

use arrow_array::{Array, ArrayRef, cast::AsArray, types::Int64Type};
use xxhash_rust::xxh3::xxh3_64_with_seed;

use crate::data::{Column, ColumnType};

/// Eight MiB of hashes. A larger batch is only proved unique if it ascends by one integer.
const MOST_HASHES: usize = 1 << 20;

pub(super) struct UniqueKeys {
    hashes: Option<Vec<u64>>,
    /// The last key, for as long as keys ascend.
    ascending: Option<i128>,
}

impl UniqueKeys {
    pub(super) fn new(key: &[&Column]) -> Self {
        let is_one_integer = matches!(key, [only] if only.ty == ColumnType::Int64);
        Self {
            hashes: (!key.is_empty() && key.iter().all(|column| has_one_spelling(column))).then(Vec::new),
            ascending: is_one_integer.then_some(i128::MIN),
        }
    }

    /// Notes the key columns of some rows, none of them NULL.
    pub(super) fn see(&mut self, key: &[&ArrayRef]) {
        let Some(first) = key.first() else { return };
        self.ascending = self.ascending.and_then(|last| {
            let mut values = first.as_primitive::<Int64Type>().values().iter().map(|&n| i128::from(n));
            values.try_fold(last, |last, next| (next > last).then_some(next))
        });
        self.hashes.take_if(|hashes| hashes.len() + first.len() > MOST_HASHES);
        if let Some(hashes) = &mut self.hashes {
            let start = hashes.len();
            hashes.resize(start + first.len(), 0);
            key.iter().for_each(|array| mix(array, &mut hashes[start..]));
        }
    }

    /// False also when it cannot tell, or when two hashes collide.
    pub(super) fn proves_unique(self) -> bool {
        self.ascending.is_some()
            || self.hashes.is_some_and(|mut hashes| {
                hashes.sort_unstable();
                hashes.windows(2).all(|pair| pair[0] != pair[1])
            })
    }
}

/// An engine may take different bytes for one value: 0.0 and -0.0, or a UUID in either case.
fn has_one_spelling(column: &Column) -> bool {
    match column.ty {
        ColumnType::Float64 | ColumnType::Bool => false,
        ColumnType::String => column.native.is_none(),
        _ => true,
    }
}

fn mix(array: &ArrayRef, hashes: &mut [u64]) {
    let data = array.to_data();
    let width = array.data_type().primitive_width().unwrap_or(0);
    let (texts, blobs) = (array.as_string_opt::<i32>(), array.as_binary_opt::<i32>());
    for (row, hash) in hashes.iter_mut().enumerate() {
        let bytes = match (texts, blobs) {
            (Some(texts), _) => texts.value(row).as_bytes(),
            (_, Some(blobs)) => blobs.value(row),
            _ => &data.buffers()[0][(data.offset() + row) * width..][..width],
        };
        *hash = xxh3_64_with_seed(bytes, *hash);
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use arrow_array::{Int64Array, StringArray};

    use super::*;

    fn integers_are_unique(chunks: &[Int64Array]) -> bool {
        let mut watch = UniqueKeys::new(&[&Column::new("id", ColumnType::Int64)]);
        chunks.iter().for_each(|chunk| watch.see(&[&(Arc::new(chunk.clone()) as ArrayRef)]));
        watch.proves_unique()
    }

    #[test]
    fn a_repeat_is_seen_across_chunks_and_slices() {
        let ids = Int64Array::from(vec![9, 3, 1, 3]);
        assert!(integers_are_unique(&[ids.slice(0, 1), ids.slice(2, 2)]));
        assert!(!integers_are_unique(&[ids.slice(0, 2), ids.slice(3, 1)]));
    }

    #[test]
    fn past_the_memory_bound_only_ascending_keys_are_proved() {
        let many: Int64Array = (0..=MOST_HASHES as i64).collect();
        assert!(integers_are_unique(std::slice::from_ref(&many)));
        assert!(!integers_are_unique(&[many, Int64Array::from(vec![5])]));
    }

    #[test]
    fn the_parts_of_a_key_stay_apart() {
        let text = Column::new("text", ColumnType::String);
        let mut watch = UniqueKeys::new(&[&text, &text]);
        let parts =
            [["ab", "a"], ["c", "bc"]].map(|part| Arc::new(StringArray::from(part.to_vec())) as ArrayRef);
        watch.see(&[&parts[0], &parts[1]]);
        assert!(watch.proves_unique());
    }
}
