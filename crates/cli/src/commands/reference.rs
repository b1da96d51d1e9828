//! The reference page, from the same declarations that parse YAML and arguments.

use clap::{Arg, CommandFactory};
use mergeline_core::Result;
use serde_json::Value as Json;

use super::describe::{description, keys, plugins, schema_of};
use crate::{
    args::{Arguments, SchemaKind},
    output::print,
};

const INTRODUCTION: &str = "\
# Reference

`mergeline reference > docs/reference.md` writes this page from the code.

Results go to standard output, and messages and progress to standard error. The exit code is 0 when
done, 1 when a pipeline or a test failed, 2 for bad usage or YAML, and 130 after Ctrl-C or SIGTERM.
";

pub(super) fn print_page() -> Result<()> {
    let mut page = String::from(INTRODUCTION);
    let mut program = Arguments::command();
    page += &format!("\n## Commands\n\nEvery command takes:\n{}", argument_table(program.get_arguments()));
    for command in program.get_subcommands_mut().filter(|command| !command.is_hide_set()) {
        let about = command.get_about().map(ToString::to_string).unwrap_or_default();
        page +=
            &format!("\n### {}\n\n{about}.\n{}", command.get_name(), argument_table(command.get_arguments()));
    }
    for (title, kind) in [
        ("Pipeline files", SchemaKind::Pipeline),
        ("mergeline.yaml", SchemaKind::Project),
        ("Test files", SchemaKind::Test),
    ] {
        page += &format!("\n## {title}\n{}", key_table(&schema_of(kind)?));
    }
    for (kind, all) in plugins()? {
        page += &format!("\n## Built-in {kind}\n");
        for about in all {
            page += &format!(
                "\n### {}\n\n{}.\n\n```yaml\n{}\n```\n",
                about.name,
                about.summary,
                about.example.trim_end()
            );
            // The built-in sources' keys stand under `source` above.
            if kind != "sources" || !["files", "query"].contains(&about.name) {
                page += &key_table(&about.options());
            }
        }
    }
    print(page).map(drop)
}

fn markdown_table(first: &str, rows: impl IntoIterator<Item = (String, String)>) -> String {
    let rows: String = rows
        .into_iter()
        .map(|(name, text)| format!("| `{name}` | {} |\n", text.replace('|', "\\|")))
        .collect();
    if rows.is_empty() { rows } else { format!("\n| {first} | Meaning |\n|---|---|\n{rows}") }
}

fn with_choices(text: String, choices: &[String]) -> String {
    if choices.is_empty() { text } else { format!("{text} (`{}`)", choices.join("`, `")) }
}

fn argument_table<'a>(arguments: impl Iterator<Item = &'a Arg>) -> String {
    markdown_table(
        "Argument",
        arguments.map(|argument| {
            if let Some(long) = argument.get_long().filter(|_| !argument.get_action().takes_values()) {
                return (
                    format!("--{long}"),
                    argument.get_help().map(ToString::to_string).unwrap_or_default(),
                );
            }
            let value = argument
                .get_value_names()
                .and_then(<[_]>::first)
                .map_or(argument.get_id().as_str().to_uppercase(), ToString::to_string);
            let name = argument.get_long().map_or_else(|| value.clone(), |long| format!("--{long} {value}"));
            let choices: Vec<String> =
                argument.get_possible_values().iter().map(|choice| choice.get_name().to_owned()).collect();
            let mut text =
                with_choices(argument.get_help().map(ToString::to_string).unwrap_or_default(), &choices);
            text.extend(
                argument
                    .get_default_values()
                    .iter()
                    .map(|default| format!(". By default `{}`", default.display())),
            );
            text.extend(argument.get_env().map(|name| format!(". Also `{}`", name.display())));
            (name, text)
        }),
    )
}

fn key_table(schema: &Json) -> String {
    let mut rows = Vec::new();
    add_keys("", schema, &mut rows);
    markdown_table("Key", rows)
}

fn add_keys(prefix: &str, schema: &Json, rows: &mut Vec<(String, String)>) {
    // Plugins have sections of their own.
    for form in forms(schema).into_iter().filter(|form| form["properties"]["type"].get("const").is_none()) {
        for (key, inner) in keys(form) {
            let constants =
                forms(inner).into_iter().filter_map(|form| form["const"].as_str().map(String::from));
            let name = format!("{prefix}{key}");
            rows.push((name.clone(), with_choices(description(inner), &constants.collect::<Vec<_>>())));
            add_keys(&format!("{name}."), inner, rows);
        }
    }
}

/// A schema with its alternatives and, for a list, its items.
fn forms(schema: &Json) -> Vec<&Json> {
    let alternatives = ["anyOf", "oneOf"].into_iter().filter_map(|key| schema[key].as_array()).flatten();
    [schema].into_iter().chain(alternatives.chain(schema.get("items")).flat_map(forms)).collect()
}
