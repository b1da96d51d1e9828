//! Infers the shape of JSON values.

use mergeline_core::data::MAX_NESTING;
use serde_json::value::RawValue;

use super::object::{self, Str};
use crate::{
    infer::{BOOL, TEXT, classify_number, classify_temporal, is_iso_temporal},
    notation::Notation,
    survey::{Shape, Survey},
};

/// Widens `shape` to hold `json`, which is valid and lies within `depth` arrays and objects.
pub(super) fn observe(shape: &mut Shape, json: &str, depth: usize, notation: &Notation) {
    match json.as_bytes().first() {
        _ if matches!(shape, Shape::Irregular) => {}
        None | Some(b'n') => {}
        Some(b'[' | b'{') => {
            if depth >= MAX_NESTING || observe_nested(shape, json, depth + 1, notation).is_none() {
                *shape = Shape::Irregular;
            }
        }
        Some(b't' | b'f') => shape.merge(Shape::scalar(BOOL)),
        Some(b'"') => {
            // Quotes say that it is no number. JSON has no other way to write a date.
            let text = serde_json::from_str(json).ok().map(|Str(text)| text);
            let text = text.filter(|text| depth == 0 || is_iso_temporal(text));
            let types = text.map_or(TEXT, |text| classify_temporal(&text, notation, &mut String::new()));
            shape.merge(Shape::scalar(types));
        }
        Some(_) => shape.merge(Shape::scalar(classify_number(json))),
    }
}

/// Gives `None` if only `json` can hold the value.
fn observe_nested(shape: &mut Shape, json: &str, depth: usize, notation: &Notation) -> Option<()> {
    let is_array = json.starts_with('[');
    if matches!(shape, Shape::Unknown) {
        *shape = if is_array { Shape::Array(Box::default()) } else { Shape::Struct(Survey::default()) };
    }
    match shape {
        Shape::Array(item) if is_array => {
            for value in serde_json::from_str::<Vec<&RawValue>>(json).ok()? {
                observe(item, value.get(), depth, notation);
            }
            Some(())
        }
        Shape::Struct(fields) if !is_array => {
            let mut members = Vec::new();
            object::split(json, &mut members).ok()?;
            let mut places = Vec::with_capacity(members.len());
            for (key, value) in members {
                let at = fields.place(&key).ok().filter(|_| !key.trim().is_empty())?;
                observe(fields.shape(at), value, depth, notation);
                places.push(at);
            }
            places.sort_unstable();
            let repeats_a_key = places.windows(2).any(|pair| pair[0] == pair[1]);
            (!repeats_a_key && !fields.is_too_wide_for_a_struct()).then_some(())
        }
        _ => None,
    }
}
