//! JSON Schemas for editors, with the options of every plugin that is linked in.

use schemars::JsonSchema;
use serde_json::{Value as Json, json};

use super::{
    ChecksSpec, SourceSpec, TargetSpec,
    databases::DatabaseSpec,
    file::Outline,
    forms::NameOr,
    generator::schema_generator,
    project::ProjectSpec,
    source::{COMMON_KEYS, FILES, QUERY},
};
use crate::{About, Result, SinkPlugin, SourcePlugin, StrategyPlugin};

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
    sections["source"] = source_schema()?;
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
    schema["properties"]["databases"]["additionalProperties"] =
        NameOr::<DatabaseSpec>::json_schema(&mut schema_generator()).to_value();
    Ok(schema)
}

/// The built-in sources share one form, in which `type` may be left out. Any other has a form of its own.
fn source_schema() -> Result<Json> {
    let mut built_in = SourceSpec::json_schema(&mut schema_generator()).to_value();
    let plugins = SourcePlugin::all()?.into_iter().map(SourcePlugin::about);
    let (implied, others): (Vec<&About>, Vec<&About>) =
        plugins.partition(|about| [FILES, QUERY].contains(&about.name));
    let types = implied.iter().map(|about| json!({"const": about.name, "description": about.summary}));
    built_in["properties"]["type"] = json!({
        "description": "The source plugin. By default the other keys imply it.",
        "oneOf": types.collect::<Vec<_>>(),
    });
    if others.is_empty() {
        return Ok(built_in);
    }
    let mut forms: Vec<Json> = others.into_iter().map(typed_form).collect();
    for form in &mut forms {
        for key in COMMON_KEYS {
            form["properties"][key] = built_in["properties"][key].clone();
        }
    }
    forms.insert(0, built_in);
    Ok(json!({"description": "Where a batch comes from.", "anyOf": forms}))
}

fn short_or_typed<'a>(short: Json, plugins: impl Iterator<Item = &'a About>) -> Json {
    json!({"anyOf": std::iter::once(short).chain(plugins.map(typed_form)).collect::<Vec<_>>()})
}

/// A map with the plugin's name as its `type`, and with its options.
fn typed_form(about: &About) -> Json {
    let mut schema = about.options();
    schema["description"] = about.summary.into();
    schema["properties"]["type"] = json!({"const": about.name});
    schema["additionalProperties"] = false.into();
    schema
}
