//! The one way in which schemas are made: whole, with nothing left to look up, so that they can be walked.

use schemars::{SchemaGenerator, generate::SchemaSettings};

pub(crate) fn schema_generator() -> SchemaGenerator {
    SchemaSettings::draft07().with(|settings| settings.inline_subschemas = true).into_generator()
}
