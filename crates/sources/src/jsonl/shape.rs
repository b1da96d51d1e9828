//! Infers the shape of JSON values. What has no regular shape is `json`, which holds anything.

use mergeline_core::data::MAX_NESTING;
use serde_json::value::RawValue;

use super::object::{self, Str};
use crate::{
    infer::{BOOL, Guess, TEXT, classify_number, classify_temporal, is_iso_temporal},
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
        Some(b'"') => shape.merge(Shape::Scalar(guess_string(json, depth, notation))),
        Some(_) => shape.merge(Shape::scalar(classify_number(json))),
    }
}

/// Quotes say that a value is no number. It may be a date, since JSON has no other way to write one.
fn guess_string(json: &str, depth: usize, notation: &Notation) -> Guess {
    let Ok(Str(text)) = serde_json::from_str(json) else { return Guess::of(TEXT) };
    // `date_format` does not reach into arrays and structs.
    let may_be_temporal = depth == 0 || is_iso_temporal(&text);
    let types = if may_be_temporal { classify_temporal(&text, notation, &mut String::new()) } else { TEXT };
    if types == TEXT && classify_number(&text) != TEXT {
        // A number in quotes makes the column text, but is no sign that it was meant to be.
        return Guess::of(TEXT);
    }
    let mut guess = Guess::default();
    guess.see_text(&text, types);
    guess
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
