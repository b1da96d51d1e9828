//! A file of cases. `cases/README.md` describes its keys for those who write one.

use std::{collections::BTreeMap, io::Write};

use flate2::{Compression, write::GzEncoder};
use mergeline_core::{Error, Result, quoted};
use serde::Deserialize;
use serde_json::{Map, Value as Json, json};

use crate::model::KEYED;

/// What a case has for its strategy if it holds for every keyed one.
const EVERY_KEYED: &str = "keyed";

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct File {
    case: Vec<Written>,
}

/// A case as its file has it. Each is checked by itself, so that a mistake in one stops no other.
#[derive(Debug, Clone, Deserialize)]
pub(super) struct Written {
    pub name: String,
    /// Picks the one variant to play, if not all are.
    #[serde(skip)]
    pub turn: Option<usize>,
    #[serde(flatten)]
    keys: toml::Table,
}

/// A pipeline, and what a user does with it.
#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(super) struct Case {
    strategy: String,
    options: Map<String, Json>,
    source: Map<String, Json>,
    target: Map<String, Json>,
    checks: Map<String, Json>,
    pub columns: String,
    #[serde(rename = "step")]
    pub steps: Vec<Step>,
}

/// A batch, a command, and what must come of it.
#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(super) struct Step {
    run: Vec<String>,
    ext: Option<String>,
    encoding: Option<String>,
    eol: Option<String>,
    pub args: Vec<String>,
    pub env: BTreeMap<String, String>,
    pub strategy: Option<String>,
    pub fails: Option<Vec<String>>,
    pub columns: Option<String>,
    pub rows: Option<Vec<String>>,
}

/// One of the ways in which a case is played.
#[derive(Clone, Copy)]
pub(super) struct Variant<'a> {
    pub case: &'a Case,
    pub strategy: &'a str,
    /// Whether a compaction follows every step.
    pub compacts: bool,
}

pub(super) fn parse(text: &str) -> Result<Vec<Written>> {
    let file: File = toml::from_str(text).map_err(|error| Error::usage(&error).caused_by(error))?;
    Ok(file.case)
}

impl Written {
    pub(super) fn is_keyed(&self) -> bool {
        self.keys.get("strategy").and_then(toml::Value::as_str) == Some(EVERY_KEYED)
    }

    pub(super) fn case(&self) -> Result<Case> {
        let case: Case =
            self.keys.clone().try_into().map_err(|error| Error::usage(error.message()).caused_by(error))?;
        if case.steps.iter().all(|step| step.rows.is_none() && step.fails.is_none()) {
            return Err(Error::usage("no step has `rows` or `fails`, so the case could never fail"));
        }
        Ok(case)
    }
}

impl Case {
    pub(super) fn variants(&self, turn: Option<usize>) -> Vec<Variant<'_>> {
        if self.strategy != EVERY_KEYED {
            return vec![Variant { case: self, strategy: &self.strategy, compacts: false }];
        }
        let all: Vec<_> = ([true, false].into_iter())
            .flat_map(|compacts| KEYED.map(|strategy| Variant { case: self, strategy, compacts }))
            .collect();
        match turn {
            Some(turn) => vec![all[turn % all.len()]],
            None => all,
        }
    }

    /// The pipeline that loads the file `batch` into `table`.
    pub(super) fn pipeline(&self, strategy: &str, batch: &str, table: &str) -> Json {
        let mut spec = json!({"source": self.source, "target": self.target, "strategy": self.options, "checks": self.checks});
        if !self.source.contains_key("path") {
            spec["source"]["path"] = batch.into();
        }
        spec["target"]["table"] = table.into();
        spec["strategy"]["type"] = strategy.into();
        spec
    }
}

impl Variant<'_> {
    pub(super) fn label(&self) -> String {
        format!("{}{}", self.strategy, if self.compacts { ", compacting" } else { "" })
    }
}

impl Step {
    /// The name and the bytes of the batch's file, if this is the step with that `number`.
    pub(super) fn batch(&self, number: usize) -> Result<(String, Vec<u8>)> {
        let name = format!("batch{number}.{}", self.ext.as_deref().unwrap_or("csv"));
        let text: String =
            self.run.iter().map(|line| format!("{line}{}", self.eol.as_deref().unwrap_or("\n"))).collect();
        let bytes = match self.encoding.as_deref().unwrap_or("utf-8") {
            "utf-8" => text.into_bytes(),
            "utf-8-sig" => format!("\u{feff}{text}").into_bytes(),
            "cp932" => encoding_rs::SHIFT_JIS.encode(&text).0.into_owned(),
            other => {
                return Err(Error::usage(format!("no case may use the encoding {}", quoted(other)))
                    .with_hint("use utf-8, utf-8-sig or cp932"));
            }
        };
        if !name.ends_with(".gz") {
            return Ok((name, bytes));
        }
        let mut encoder = GzEncoder::new(Vec::new(), Compression::fast());
        Ok((name, encoder.write_all(&bytes).and_then(|()| encoder.finish()).map_err(Error::from_cause)?))
    }
}
