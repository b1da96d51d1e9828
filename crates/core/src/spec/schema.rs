//! JSON Schemas for editors, with the options of every plugin that is linked in.

use schemars::{JsonSchema, SchemaGenerator, generate::SchemaSettings};
use serde_json::{Value as Json, json};

use super::{ChecksSpec, SourceSpec, TargetSpec, file::Outline, project::ProjectSpec};
use crate::{About, Result, SinkPlugin, StrategyPlugin};

pub(crate) fn schema_generator() -> SchemaGenerator {
    SchemaSettings::draft07().with(|settings| settings.inline_subschemas = true).into_generator()
}

/// The JSON Schema of `T`, which allows no other keys.
pub fn schema_of<T: JsonSchema>(title: &str) -> Json {
    let mut schema = schema_generator().into_root_schema_for::<T>().to_value();
    schema["title"] = title.into();
    schema["additionalProperties"] = false.into();
    schema
}

/// The schema of a pipeline's file.
pub fn pipeline_schema() -> Result<Json> {
    let plugins = StrategyPlugin::all()?;
    let names = json!({"enum": plugins.iter().map(|plugin| plugin.about().name).collect::<Vec<_>>()});
    let mut schema = schema_of::<Outline>("Mergeline pipeline");
    schema["description"] = "A source, a target and a strategy.".into();
    let generator = &mut schema_generator();
    let sections = &mut schema["properties"];
    sections["source"] = SourceSpec::json_schema(generator).to_value();
    sections["target"] = TargetSpec::json_schema(generator).to_value();
    sections["checks"] = ChecksSpec::json_schema(generator).to_value();
    sections["strategy"] = short_or_typed(names, plugins.iter().map(|plugin| plugin.about()));
    sections["strategy"]["description"] =
        "What a batch does: a name, or a map with `type` and options.".into();
    Ok(schema)
}

/// The schema of `mergeline.yaml`.
pub fn project_schema() -> Result<Json> {
    let plugins = SinkPlugin::all()?;
    let mut schema = schema_of::<ProjectSpec>("Mergeline project");
    schema["properties"]["sinks"]["additionalProperties"] =
        short_or_typed(json!({"type": "string"}), plugins.iter().map(|plugin| plugin.about()));
    Ok(schema)
}

fn short_or_typed<'a>(short: Json, plugins: impl Iterator<Item = &'a About>) -> Json {
    let typed = plugins.map(|about| {
        let mut schema = about.options();
        schema["description"] = about.summary.into();
        schema["properties"]["type"] = json!({"const": about.name});
        schema["additionalProperties"] = false.into();
        schema
    });
    json!({"anyOf": std::iter::once(short).chain(typed).collect::<Vec<_>>()})
}
