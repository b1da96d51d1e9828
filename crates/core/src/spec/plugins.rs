//! The sections of a pipeline that choose a plugin, `source:` and `strategy:`, and the plugins that they make.

use std::sync::Arc;

use serde_json::{Map, Value as Json, json};

use super::{
    SourceSpec,
    decode::{Problems, key_path},
    rules,
    source::{COMMON_KEYS, CURSOR_KEYS, DATABASE, FILES, QUERY},
    suggest,
};
use crate::{
    About, Error, Result, SourcePlugin, Strategy, StrategyPlugin, error::quoted, source::SourceConfig,
};

/// A strategy, with the plugin and the options that made it.
#[derive(Clone)]
pub(super) struct ChosenStrategy {
    pub plugin: &'static StrategyPlugin,
    pub options: Json,
    pub strategy: Arc<dyn Strategy>,
}

/// A source that is configured, but not yet opened.
#[derive(Clone)]
pub(crate) struct ChosenSource {
    pub type_name: &'static str,
    pub config: Arc<dyn SourceConfig>,
}

/// Reads `strategy:`, whose `options` are those in `own` over the project's defaults.
pub(super) fn strategy(mut options: Json, own: &Json, problems: &mut Problems) -> Option<ChosenStrategy> {
    let at = key_path("strategy.type");
    let plugins = StrategyPlugin::all().map_err(|error| problems.add(&at, error)).ok()?;
    let Some(Json::String(name)) = take_type(&mut options) else {
        let advice = suggest("", plugins.iter().map(|plugin| plugin.about().name));
        problems.say(&at, format!("this key is required; {advice}"));
        return None;
    };
    let plugin = named("strategy", &name, &plugins, StrategyPlugin::about);
    let plugin = plugin.map_err(|error| problems.add(&at, error)).ok()?;
    // Defaults serve pipelines of every strategy, so one that only others know is no mistake.
    options.as_object_mut()?.retain(|key, _| {
        own.get(key).is_some() || knows(plugin, key) || !plugins.iter().any(|other| knows(other, key))
    });
    problems.decode(&key_path("strategy"), options, &closed_schema(plugin.about()), |options| {
        Ok(ChosenStrategy { plugin, options: options.clone(), strategy: (plugin.build)(options)? })
    })
}

pub(super) fn knows(plugin: &StrategyPlugin, key: &str) -> bool {
    plugin.about().options()["properties"].get(key).is_some()
}

/// Reads `source:`. It gives no plugin for files if none is linked in: a program may bring its own reader.
pub(super) fn source(
    mut options: Json,
    problems: &mut Problems,
) -> Option<(SourceSpec, Option<ChosenSource>)> {
    let at = key_path("source.type");
    let plugins = SourcePlugin::all().map_err(|error| problems.add(&at, error)).ok()?;
    let name =
        take_type(&mut options).map(|name| name.as_str().map_or_else(|| name.to_string(), String::from));
    let (spec, plugin) = match name.as_deref() {
        name @ (None | Some(FILES | QUERY)) => {
            let spec: SourceSpec = problems.typed(&key_path("source"), options)?;
            rules::built_in_source(&spec, name, problems);
            options = spec.cursor.as_ref().map_or(json!({}), |cursor| json!({"cursor": cursor}));
            let plugin = plugins.iter().copied().find(|plugin| plugin.about().name == spec.implied_type());
            (spec, plugin)
        }
        Some(name) => {
            let plugin = named("source", name, &plugins, SourcePlugin::about);
            let plugin = plugin.map_err(|error| problems.add(&at, error)).ok()?;
            (problems.typed(&key_path("source"), take_common_keys(name, &mut options))?, Some(plugin))
        }
    };
    rules::any_source(&spec, problems);
    let Some(plugin) = plugin else { return Some((spec, None)) };
    let config =
        problems.decode(&key_path("source"), options, &closed_schema(plugin.about()), plugin.build)?;
    Some((spec, Some(ChosenSource { type_name: plugin.about().name, config })))
}

fn take_type(options: &mut Json) -> Option<Json> {
    options.as_object_mut()?.shift_remove("type")
}

/// The keys that are the runner's. The plugin `name` keeps the others, and any that it shares with the runner.
fn take_common_keys(name: &str, options: &mut Json) -> Json {
    let shared = CURSOR_KEYS.iter().filter(|_| name == DATABASE);
    let mut keys: Map<String, Json> =
        shared.filter_map(|key| Some((key.to_string(), options.get(key)?.clone()))).collect();
    keys.extend(COMMON_KEYS.iter().filter_map(|key| options.as_object_mut()?.shift_remove_entry(*key)));
    keys.into()
}

/// The one of `plugins` that is called `name`. `kind` says what they are.
pub(super) fn named<P>(
    kind: &str,
    name: &str,
    plugins: &[&'static P],
    about: fn(&P) -> &About,
) -> Result<&'static P> {
    plugins.iter().copied().find(|plugin| about(plugin).name == name).ok_or_else(|| {
        let advice = suggest(name, plugins.iter().map(|plugin| about(plugin).name));
        Error::usage(format!("unknown {kind} {}; {advice}", quoted(name)))
    })
}

/// The schema of a plugin's options, by which any key is unknown to a plugin that has none.
fn closed_schema(about: &About) -> Json {
    let mut schema = about.options();
    if let Some(keys) = schema.as_object_mut() {
        keys.entry("properties").or_insert(json!({}));
    }
    schema
}
