//! Which of two rows is newer. A version is the `order_by` columns, compared from the left.
//!
//! A change always has a version. A stored row of an adopted table may have NULL, which is less than any value.

use mergeline_core::plan::Expr;

/// One of the two rows of a join or a merge: [`col`](mergeline_core::plan::col) or
/// [`other`](mergeline_core::plan::other).
type Side = fn(String) -> Expr;

/// Whether the `change` is at least as new as the `stored` row. `None` if there is no version, so that it is.
pub(crate) fn wins(version: &[String], change: Side, stored: Side) -> Option<Expr> {
    let (first, rest) = version.split_first()?;
    let (ours, theirs) = (change(first.clone()), stored(first.clone()));
    let is_no_less = ours.clone().at_least(theirs.clone());
    let is_as_new = match wins(rest, change, stored) {
        Some(wins_tie) => ours.above(theirs.clone()).or(is_no_less.and(wins_tie)),
        None => is_no_less,
    };
    Some(theirs.is_null().or(is_as_new))
}

/// Whether the `stored` row is newer than the `change`. `None` if there is no version, so that it is not.
pub(crate) fn outranks(version: &[String], stored: Side, change: Side) -> Option<Expr> {
    let (first, rest) = version.split_first()?;
    let (theirs, ours) = (stored(first.clone()), change(first.clone()));
    let is_greater = theirs.clone().above(ours.clone());
    Some(match outranks(rest, stored, change) {
        Some(wins_tie) => is_greater.or(theirs.at_least(ours).and(wins_tie)),
        None => is_greater,
    })
}
