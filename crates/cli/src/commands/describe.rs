//! `list`, `schema` and `completions`: the program describing itself.

use clap::CommandFactory;
use mergeline_core::{
    About, Result, SinkPlugin, SourcePlugin, StrategyPlugin,
    spec::{pipeline_schema, project_schema},
};
use mergeline_testkit::TestFile;
use serde_json::{Value as Json, json};

use crate::{
    args::{Arguments, OutputFormat, SchemaKind},
    output::{print, print_json},
};

/// The three kinds of plugin, each under its heading.
pub(super) fn plugins() -> Result<[(&'static str, Vec<&'static About>); 3]> {
    Ok([
        ("strategies", StrategyPlugin::all()?.into_iter().map(StrategyPlugin::about).collect()),
        ("sources", SourcePlugin::all()?.into_iter().map(SourcePlugin::about).collect()),
        ("sinks", SinkPlugin::all()?.into_iter().map(SinkPlugin::about).collect()),
    ])
}

/// The keys of an object's schema, each with its own schema.
pub(super) fn keys(schema: &Json) -> impl Iterator<Item = (&String, &Json)> {
    schema["properties"].as_object().into_iter().flatten()
}

pub(super) fn description(schema: &Json) -> String {
    schema["description"].as_str().unwrap_or_default().replace('\n', " ")
}

pub(super) fn list(format: OutputFormat) -> Result<()> {
    if format == OutputFormat::Json {
        let lists = plugins()?.map(|(kind, all)| (kind.to_owned(), all.into_iter().map(as_json).collect()));
        return print_json(&lists.into_iter().collect::<serde_json::Map<_, _>>()).map(drop);
    }
    let mut text = String::new();
    for (kind, all) in plugins()? {
        text += &format!("{}\n\n", kind.to_uppercase());
        for about in all {
            text += &format!("{}: {}\n", about.name, about.summary);
            let options = about.options();
            let width = keys(&options).map(|(name, _)| name.len()).max().unwrap_or(0);
            text.extend(
                keys(&options).map(|(name, schema)| format!("  {name:width$}  {}\n", description(schema))),
            );
            text += "\n";
        }
    }
    print(text.trim_end().to_owned() + "\n").map(drop)
}

fn as_json(about: &About) -> Json {
    json!({"name": about.name, "summary": about.summary, "example": about.example, "options": about.options()})
}

pub(super) fn schema_of(kind: SchemaKind) -> Result<Json> {
    match kind {
        SchemaKind::Pipeline => pipeline_schema(),
        SchemaKind::Project => project_schema(),
        SchemaKind::Test => Ok(TestFile::schema()),
    }
}

pub(super) fn schema(kind: SchemaKind) -> Result<()> {
    print_json(&schema_of(kind)?).map(drop)
}

pub(super) fn completions(shell: clap_complete::Shell) -> Result<()> {
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Arguments::command(), "mergeline", &mut script);
    print(script).map(drop)
}
