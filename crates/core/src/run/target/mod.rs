//! The phases *inspect* and *resolve*: what the sink holds for a target, and what the target is to become.
//!
//! A target only ever gains tables, columns, fields and indexes. Whatever would drop or retype one is refused.

mod adoption;
mod advice;
mod columns;
mod ddl;
mod defaults;
mod destination;
mod drift;
mod growth;
mod inference;
mod inspect;
mod resolve;

pub(super) use adoption::{adoption_checks, duplicates};
pub(super) use advice::never_given;
pub(super) use columns::{known_columns, required_columns};
pub(super) use ddl::ddl;
pub(super) use destination::{Destination, admit};
pub(super) use drift::Drift;
pub(super) use growth::additions_to;
pub(super) use inspect::{Stored, find_relations, inspect, inspect_to_write};
pub(super) use resolve::{Resolved, check_home, resolve};
