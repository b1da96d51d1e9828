//! `source.from`: a database's URL, or its name in the project file.
//!
//! Whichever form the user wrote, the source's plugin gets a list: the URL, the password, and the folder from
//! which a relative path starts. Unlike a map's, its parts are never named in a message.

use std::path::Path;

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value as Json, json};

use super::{
    Project,
    decode::{Problems, key_path},
    forms::scalar_text,
    source::{DATABASE, POSTGRES_LOG},
    suggest,
};
use crate::{Error, Result, error::quoted};

/// A database that pipelines read.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(default)]
pub(super) struct DatabaseSpec {
    /// `postgres://…`, `mysql://…`, `sqlite:PATH` or `duckdb:PATH`.
    url: String,
    /// The password, if it is not in the URL. It needs no escaping here.
    password: Option<String>,
}

/// If `source` reads another database, says which type of source that is, and spells out its `from`.
pub(super) fn spell_out(source: &mut Json, project: &Project, folder: &Path, problems: &mut Problems) {
    let Some(keys) = source.as_object_mut() else { return };
    if keys.get("type").is_some_and(|name| name != DATABASE && name != POSTGRES_LOG) {
        return;
    }
    // Null undoes a default.
    keys.retain(|key, value| !(value.is_null() && ["from", "cdc"].contains(&key.as_str())));
    let Some(from) = keys.get_mut("from") else { return };
    match address(from, project, folder) {
        Ok(address) => *from = address,
        Err(error) => {
            problems.add(&key_path("source.from"), error);
            keys.shift_remove("from");
        }
    }
    let reads_log = keys.get("cdc").and_then(scalar_text).is_some_and(|flag| flag == "true");
    keys.entry("type").or_insert(if reads_log { POSTGRES_LOG } else { DATABASE }.into());
}

fn address(from: &Json, project: &Project, folder: &Path) -> Result<Json> {
    let text =
        from.as_str().ok_or_else(|| Error::usage("`from` takes a URL, or a name from mergeline.yaml"))?;
    // Whatever has one of these may hold a password, and so is never quoted as a name.
    let (DatabaseSpec { url, password }, folder) = match text.contains([':', '=', '@']) {
        true => (DatabaseSpec { url: text.to_owned(), password: None }, folder),
        false => (named(text, project)?, project.folder().unwrap_or(folder)),
    };
    Ok(json!([url, password, folder.to_string_lossy()]))
}

/// The database or, failing that, the sink that has this name. Only its variables need values.
fn named(name: &str, project: &Project) -> Result<DatabaseSpec> {
    let sections = [("databases", &project.spec.databases), ("sinks", &project.spec.sinks)];
    let Some((section, entry)) = sections.iter().find_map(|(key, entries)| Some((*key, entries.get(name)?)))
    else {
        let advice = suggest(name, sections.iter().flat_map(|(_, entries)| entries.keys()));
        return Err(Error::usage(format!("unknown database {}; {advice}", quoted(name))).with_hint(
            "name it under `databases:` in mergeline.yaml, or give a URL such as sqlite:shop.db",
        ));
    };
    let (at, mut entry, mut problems) =
        ([section.to_owned(), name.to_owned()], entry.clone(), Problems::default());
    project.variables.expand_all(&at, &mut entry, &mut problems);
    let database = match entry {
        Json::String(url) => Some(DatabaseSpec { url, password: None }),
        sink if section == "sinks" => Some(of_sink(&sink)),
        entry => problems.typed(&at, entry),
    };
    problems.finish(database, |path| project.document.place(path))
}

fn of_sink(sink: &Json) -> DatabaseSpec {
    let [ty, path] = ["type", "path"].map(|key| sink[key].as_str().unwrap_or_default());
    let url = scalar_text(&sink["url"]).unwrap_or_else(|| format!("{ty}://{path}"));
    DatabaseSpec { url, password: scalar_text(&sink["password"]) }
}
