//! The cases in `cases/`, which pin down the behaviour contract. `scripts/check-cases` runs the same
//! files through the binary, and describes their format.

use std::{collections::BTreeMap, io::Write, sync::Arc};

use flate2::{Compression, write::GzEncoder};
use mergeline_core::{Error, Load, Result, data::Value};
use serde::Deserialize;
use serde_json::{Map, Value as Json, json};

use crate::{Harness, harness::pipeline_from, histories::KEYED, laws::must_fail, rig::Rig};

const FILES: [&str; 3] = [
    include_str!("../cases/strategies.toml"),
    include_str!("../cases/input.toml"),
    include_str!("../cases/edges.toml"),
];

#[derive(Deserialize)]
struct Cases {
    case: Vec<Case>,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Case {
    name: String,
    strategy: String,
    options: Map<String, Json>,
    source: Map<String, Json>,
    target: Map<String, Json>,
    checks: Map<String, Json>,
    columns: String,
    step: Vec<Step>,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Step {
    run: Vec<String>,
    ext: Option<String>,
    encoding: Option<String>,
    eol: Option<String>,
    args: Vec<String>,
    /// Only a process of its own can have another environment.
    env: BTreeMap<String, String>,
    strategy: Option<String>,
    fails: Option<Vec<String>>,
    columns: Option<String>,
    rows: Option<Vec<String>>,
}

impl Harness {
    pub(crate) async fn check_cases(&self) -> Result<()> {
        let (mut session, mut failures) = (self.session().await?, Vec::new());
        for file in FILES {
            for case in toml::from_str::<Cases>(file).map_err(Error::fatal)?.case {
                let variants: Vec<(&str, bool)> = match case.strategy.as_str() {
                    "keyed" => KEYED.iter().flat_map(|name| [(*name, false), (*name, true)]).collect(),
                    name => vec![(name, false)],
                };
                for (strategy, compacts) in variants {
                    let pipeline = pipeline_from(&case.spec(strategy))?;
                    let result =
                        session.rehearse(&pipeline, async |rig| case.play(rig, compacts).await).await;
                    let variant = if compacts { ", compacting" } else { "" };
                    failures.extend(
                        result.err().map(|error| error.at(format!("{} [{strategy}{variant}]", case.name))),
                    );
                }
            }
        }
        Error::any_of(failures)
    }
}

impl Case {
    fn spec(&self, strategy: &str) -> Json {
        let mut spec = json!({"source": self.source, "target": self.target, "strategy": self.options, "checks": self.checks});
        spec["source"]["path"] = "batch".into();
        spec["target"]["table"] = "cases".into();
        spec["strategy"]["type"] = strategy.into();
        spec
    }

    async fn play(&self, rig: &mut Rig<'_>, compacts: bool) -> Result<()> {
        let (mut columns, mut rows) = (&self.columns, None);
        for (number, step) in (1..).zip(&self.step) {
            let place = |error: Error| error.at(format!("step {number}"));
            let pipeline = match &step.strategy {
                Some(other) => pipeline_from(&self.spec(other))?.rehearsal(&rig.pipeline.target().table)?,
                None => rig.pipeline.clone(),
            };
            let load = step.load(rig, number)?;
            let result = rig.runner.run(&pipeline, &load).await;
            match &step.fails {
                Some(texts) => must_fail(result, texts).map_err(place)?,
                None => {
                    result.map_err(place)?;
                    (columns, rows) = (step.columns.as_ref().unwrap_or(columns), step.rows.as_ref());
                }
            }
            expect(rig, columns, rows).await.map_err(place)?;
            if compacts && step.fails.is_none() {
                rig.compact(&[]).await.map_err(place)?;
                expect(rig, columns, rows).await.map_err(place)?;
            }
        }
        Ok(())
    }
}

impl Step {
    fn load(&self, rig: &Rig<'_>, number: usize) -> Result<Load> {
        let name = format!("batch{number}.{}", self.ext.as_deref().unwrap_or("csv"));
        let text: String =
            self.run.iter().map(|line| format!("{line}{}", self.eol.as_deref().unwrap_or("\n"))).collect();
        let mut bytes = match self.encoding.as_deref() {
            None => text.into_bytes(),
            Some("utf-8-sig") => format!("\u{feff}{text}").into_bytes(),
            Some("cp932") => encoding_rs::SHIFT_JIS.encode(&text).0.into_owned(),
            Some(other) => return Err(Error::usage(format!("no case may use the encoding {other}"))),
        };
        if name.ends_with(".gz") {
            let mut encoder = GzEncoder::new(Vec::new(), Compression::fast());
            bytes = encoder.write_all(&bytes).and_then(|()| encoder.finish()).map_err(Error::fatal)?;
        }
        rig.write(&name, bytes)?;
        let values_of = |flag: &str| {
            self.args.chunks(2).filter(|pair| pair[0] == flag).map(|pair| pair[1].clone()).collect::<Vec<_>>()
        };
        let mut load = Load::default();
        load.files = Some(Arc::new(rig.own_file(&name, rig.pipeline.source.clone())?));
        load.partitions = values_of("--partition");
        load.batch_id = values_of("--batch-id").pop();
        Ok(load)
    }
}

async fn expect(rig: &mut Rig<'_>, columns: &str, rows: Option<&Vec<String>>) -> Result<()> {
    let Some(mut wanted) = rows.cloned() else { return Ok(()) };
    let seen = rig.snapshot().await?;
    let names: Vec<&str> = seen.columns.iter().map(|column| column.name.as_str()).collect();
    let places: Option<Vec<usize>> =
        columns.split('|').map(|name| names.iter().position(|seen| *seen == name)).collect();
    let places = places.filter(|places| places.len() == names.len());
    let places = places.ok_or_else(|| Error::refused(format!("columns {names:?}, wanted {columns}")))?;
    let cell = |value: &Value| match value {
        Value::Null => "<null>".into(),
        Value::Float64(_) => value.to_string().trim_end_matches(".0").to_owned(),
        _ => value.to_string(),
    };
    let mut lines: Vec<String> = seen
        .rows
        .iter()
        .map(|row| places.iter().map(|&at| cell(&row[at])).collect::<Vec<_>>().join("|"))
        .collect();
    lines.sort();
    wanted.sort();
    if lines == wanted { Ok(()) } else { Err(Error::refused(format!("rows {lines:?}, wanted {wanted:?}"))) }
}
