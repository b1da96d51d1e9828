//! A pipeline's file: its own keys over the project's defaults, with variables filled in.

use std::path::{Path, PathBuf};

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Map, Value as Json, json};

use super::{
    ChecksSpec, Pipeline, Project, SourceSpec, TargetSpec,
    decode::{Problems, key_path},
    forms::{Names, names},
    rules, suggest,
    yaml::{Document, KeyPath},
};
use crate::{
    Error, Result, StrategyPlugin,
    error::quoted,
    sink::{Select, SqlPart},
};

/// The top level of a pipeline. The sections are read apart, so that each reports its own problems.
#[derive(Debug, Clone, Default, Deserialize, JsonSchema)]
#[serde(default)]
pub(super) struct Outline {
    /// The name for `depends_on`, `--select` and reports. By default the file's stem.
    name: Option<String>,
    /// Labels for `--select tag:…`.
    #[serde(deserialize_with = "names")]
    #[schemars(with = "Names")]
    tags: Vec<String>,
    /// Pipelines that run first when they are selected too. If one fails, this one is skipped.
    #[serde(deserialize_with = "names")]
    #[schemars(with = "Names")]
    depends_on: Vec<String>,
    source: Json,
    target: Json,
    strategy: Json,
    checks: Json,
}

/// A pipeline's file, read far enough to select and order it even if it has mistakes.
#[derive(Debug, Clone)]
pub struct PipelineFile<'a> {
    project: &'a Project,
    path: PathBuf,
    document: Document,
    outline: Outline,
    sql: Option<Vec<SqlPart>>,
    problems: Problems,
}

impl<'a> PipelineFile<'a> {
    /// Reads the file at `path`. It fails only if that is not YAML.
    pub fn read(project: &'a Project, path: &Path) -> Result<Self> {
        Ok(Self::new(project, path, Document::read(path)?))
    }

    /// Like [`read`](Self::read), for a file that would hold `yaml`.
    pub fn parse(project: &'a Project, path: &Path, yaml: &str) -> Result<Self> {
        Ok(Self::new(project, path, Document::parse(path.display().to_string(), yaml)?))
    }

    fn new(project: &'a Project, path: &Path, document: Document) -> Self {
        let mut problems = Problems::default();
        let mut json = with_defaults(document.json.clone(), &project.spec.defaults);
        let sql = json
            .pointer_mut("/source/sql")
            .filter(|sql| sql.is_string())
            .map(|sql| std::mem::replace(sql, "".into()));
        let sql = sql.as_ref().and_then(Json::as_str).and_then(|sql| {
            project
                .variables
                .expand_sql(sql)
                .map_err(|error| problems.add(&key_path("source.sql"), error))
                .ok()
        });
        project.variables.expand_all(&[], &mut json, &mut problems);
        let mut outline: Outline = problems.typed(&[], json).unwrap_or_default();
        outline
            .name
            .get_or_insert_with(|| path.file_stem().unwrap_or_default().to_string_lossy().into_owned());
        Self { project, path: path.to_owned(), document, outline, sql, problems }
    }

    /// Whether the file has any section of a pipeline. Repositories hold other YAML too.
    pub fn is_pipeline(&self) -> bool {
        ["source", "target", "strategy"].iter().any(|key| self.document.json.get(key).is_some())
    }

    /// Where the file is.
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// The pipeline's name.
    pub fn name(&self) -> &str {
        self.outline.name.as_deref().unwrap_or_default()
    }

    /// Its tags.
    pub fn tags(&self) -> &[String] {
        &self.outline.tags
    }

    /// The names of the pipelines that it depends on.
    pub fn depends_on(&self) -> &[String] {
        &self.outline.depends_on
    }

    /// `file:line` of a key such as `source.encoding`, here or among the project's defaults.
    pub fn place(&self, key: &str) -> String {
        self.place_of(&key_path(key))
    }

    fn place_of(&self, path: &KeyPath) -> String {
        let default = [&["defaults".to_owned()], path].concat();
        let is_default = self.project.document.depth_of(&default) == default.len();
        match is_default && self.document.depth_of(path) < path.len() {
            true => self.project.document.place(&default),
            false => self.document.place(path),
        }
    }

    /// The pipeline, or all that is wrong with it.
    pub fn pipeline(&self) -> Result<Pipeline> {
        self.finish(self.problems.clone())
    }

    /// The pipeline for work that never opens its source, whose path, table or query may then use
    /// variables that have no value.
    pub fn pipeline_without_source(&self) -> Result<Pipeline> {
        self.finish(self.problems.except(&["source.path", "source.table", "source.sql"].map(key_path)))
    }

    fn finish(&self, mut problems: Problems) -> Result<Pipeline> {
        let pipeline = self.decode(&mut problems);
        problems.finish(pipeline, |path| self.place_of(path))
    }

    fn decode(&self, problems: &mut Problems) -> Option<Pipeline> {
        let Outline { source, target, strategy, checks, .. } = self.outline.clone();
        let mut required = |key: &str, json: Json| {
            json.is_null()
                .then(|| problems.say(&key_path(key), "this key is required"))
                .is_none()
                .then_some(json)
        };
        let (source, target, strategy) =
            (required("source", source), required("target", target), required("strategy", strategy));
        let source = source.and_then(|json| problems.typed::<SourceSpec>(&key_path("source"), json));
        let target = target.and_then(|json| problems.typed::<TargetSpec>(&key_path("target"), json));
        let checks = if checks.is_null() { json!({}) } else { checks };
        let checks = problems.typed::<ChecksSpec>(&key_path("checks"), checks);
        let strategy = strategy.and_then(|json| self.strategy(json, problems));

        source.iter().for_each(|source| rules::source(source, problems));
        target.iter().for_each(|target| rules::target(target, problems));
        checks.iter().for_each(|checks| rules::checks(checks, problems));
        let ((plugin, options, strategy), target) = (strategy?, target?);
        if problems.any_under("target") || problems.any_under("strategy") {
            return None;
        }
        let intake =
            strategy.intake(&target).and_then(|intake| rules::intake(intake, &target, plugin.about().name));
        let intake = intake.map_err(|error| problems.add(&key_path("strategy"), error)).ok()?;
        let source = source?;
        Some(Pipeline {
            name: self.name().to_owned(),
            folder: self.path.parent().unwrap_or(Path::new("")).to_owned(),
            select: source.table.clone().map(Select::Table).or(self.sql.clone().map(Select::Sql)),
            source,
            target,
            checks: checks?,
            plugin,
            options,
            strategy,
            intake,
        })
    }

    fn strategy(&self, mut options: Json, problems: &mut Problems) -> Option<super::pipeline::Configured> {
        let at = key_path("strategy.type");
        let plugins = StrategyPlugin::all().map_err(|error| problems.add(&at, error)).ok()?;
        let names = || plugins.iter().map(|plugin| plugin.about().name);
        let Some(Json::String(name)) = options.as_object_mut().and_then(|map| map.shift_remove("type"))
        else {
            problems.say(&at, format!("this key is required; {}", suggest("", names())));
            return None;
        };
        let Some(plugin) = plugins.iter().copied().find(|plugin| plugin.about().name == name) else {
            problems.add(
                &at,
                Error::usage(format!("unknown strategy {}; {}", quoted(&name), suggest(&name, names()))),
            );
            return None;
        };
        // Defaults serve pipelines of every strategy, so one that only others know is no mistake.
        let knows =
            |plugin: &StrategyPlugin, key: &str| plugin.about().options()["properties"].get(key).is_some();
        options.as_object_mut()?.retain(|key, _| {
            let is_own = self.document.json["strategy"].get(key).is_some();
            is_own || knows(plugin, key) || !plugins.iter().any(|other| knows(other, key))
        });
        let mut schema = plugin.about().options();
        schema.as_object_mut()?.entry("properties").or_insert(json!({}));
        let build = |json: &Json| (plugin.build)(json).map(|strategy| (plugin, json.clone(), strategy));
        problems.decode(&key_path("strategy"), options, &schema, build)
    }
}

fn with_defaults(mut own: Json, defaults: &Map<String, Json>) -> Json {
    let mut merged = Json::Object(defaults.clone());
    for json in [&mut own, &mut merged] {
        for (pointer, key) in [("/strategy", "type"), ("/target/partition_by", "field")] {
            if let Some(short) = json.pointer_mut(pointer).filter(|value| value.is_string()) {
                *short = json!({ key: short.take() });
            }
        }
    }
    // A source's defaults are options for files.
    if ["/source/table", "/source/sql"].iter().any(|key| own.pointer(key).is_some()) {
        merged["source"] = Json::Null;
    }
    if !own.is_null() {
        overlay(&mut merged, own);
    }
    merged
}

fn overlay(under: &mut Json, over: Json) {
    match (under, over) {
        (Json::Object(under), Json::Object(over)) => {
            over.into_iter().for_each(|(key, value)| overlay(under.entry(key).or_insert(Json::Null), value));
        }
        (under, over) => *under = over,
    }
}
