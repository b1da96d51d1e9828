//! The testkit's suite for sources: the built-in ones pass it, and each flaw of a toy source fails it.

use std::{fs, path::Path, sync::Arc};

use mergeline as _;
use mergeline_core::{
    CancellationToken, Result, SourcePlugin, async_trait,
    data::{Column, ColumnType, Value},
    inventory,
    source::{Chunk, Extract, FileIdentity, FoundColumn, ReadRequest, Source, SourceConfig, SourceContext},
};
use mergeline_testkit::Harness;

use crate::shop::{Shop, service};

fn pipeline(source: &str) -> String {
    format!("source: {source}\ntarget: {{table: t, primary_key: id}}\nstrategy: upsert\n")
}

/// Each round adds a CSV file and a JSON Lines file. The fourth CSV file has `last_rows` long rows.
async fn check_files(source: &str, last_rows: u64) {
    let mut round = 0;
    let harness = Harness::on_sqlite().unwrap();
    let pipeline = pipeline(source);
    let result = harness.check_source(&pipeline, async |folder| {
        round += 1;
        let rows = if round == 4 { last_rows } else { 3 };
        let lines: String = (1..=rows).map(|n| format!("{round}-{n},{}\n", "x".repeat(600))).collect();
        fs::write(folder.join(format!("in-{round}.csv")), format!("A title\nid,note\n{lines}")).unwrap();
        fs::write(folder.join(format!("in-{round}.jsonl")), format!("{{\"id\": \"{round}-0\"}}\n")).unwrap();
        Ok(rows + 1)
    });
    result.await.unwrap_or_else(|error| panic!("{error}"));
}

#[tokio::test]
async fn files() {
    check_files("{path: in-*}", 3).await;
}

#[tokio::test]
async fn a_landing_folder() {
    check_files("{path: in-*, only_new_files: true}", 2_000).await;
}

#[tokio::test]
async fn a_table_and_a_query_inside_the_sink() {
    for source in ["{table: raw}", "{sql: SELECT * FROM raw WHERE id > 0}"] {
        let shop = Shop::on("sqlite");
        shop.sql("CREATE TABLE raw (id INTEGER PRIMARY KEY, note TEXT)");
        let harness = Harness::at(&format!("sqlite:{}", shop.path("store.sqlite").display())).unwrap();
        let pipeline = pipeline(source);
        let result = harness.check_source(&pipeline, async |_| {
            shop.sql("INSERT INTO raw (note) VALUES ('a'), ('b')");
            Ok(2)
        });
        result.await.unwrap_or_else(|error| panic!("{source}: {error}"));
    }
}

/// Rising numbers in a file. Like a replication slot, it forgets them once it hears that they are committed.
#[derive(serde::Deserialize, schemars::JsonSchema)]
struct Queue {
    #[serde(default)]
    flaw: Option<Flaw>,
}

inventory::submit! { SourcePlugin::new::<Queue>("test-queue", "A queue in a file", "type: test-queue") }

#[derive(Debug, Clone, Copy, PartialEq, serde::Deserialize, schemars::JsonSchema)]
enum Flaw {
    ForgetsWhenOpened,
    ForgetsTooMuch,
    IgnoresCheckpoint,
    GivesNoCheckpoint,
    LagsByOne,
    SkipsOne,
    HidesErrors,
    IgnoresCancel,
    IgnoresColumns,
    IgnoresFiles,
    ChangesIdentity,
    MisjudgesTypes,
}

fn read_queue(folder: &Path) -> Vec<i64> {
    fs::read(folder.join("queue.json")).map_or(Vec::new(), |json| serde_json::from_slice(&json).unwrap())
}

fn write_queue(folder: &Path, ids: &[i64]) {
    fs::write(folder.join("queue.json"), format!("{ids:?}")).unwrap();
}

fn after_checkpoint(context: &SourceContext) -> Vec<i64> {
    let last = context.checkpoint.as_ref().map_or(0, |text| text.parse().unwrap());
    read_queue(&context.folder).into_iter().filter(|id| *id > last).collect()
}

#[async_trait]
impl SourceConfig for Queue {
    async fn open(&self, context: &SourceContext) -> Result<Option<Extract>> {
        let ids = match self.flaw {
            Some(Flaw::IgnoresCheckpoint) => read_queue(&context.folder),
            _ => after_checkpoint(context),
        };
        // The news of a commit may come only now, after a crash.
        if !context.only_looks {
            write_queue(&context.folder, &ids);
        }
        let Some(&last) = ids.last() else { return Ok(None) };
        let rows = ids.iter().map(|id| vec![Value::Int64(*id), Value::String(format!("n{id}"))]).collect();
        let columns = vec![Column::new("id", ColumnType::Int64), Column::new("note", ColumnType::String)];
        let extract = Extract::of_rows("queue", columns, rows);
        let Some(flaw) = self.flaw else { return Ok(Some(extract.with_checkpoint(last.to_string()))) };

        let extract = Extract::new(Arc::new(Flawed(extract.source().unwrap().clone(), flaw)));
        if flaw == Flaw::ForgetsWhenOpened {
            write_queue(&context.folder, &[]);
        }
        Ok(Some(match flaw {
            Flaw::GivesNoCheckpoint => extract,
            Flaw::LagsByOne => extract.with_checkpoint((last - 1).to_string()),
            Flaw::SkipsOne => extract.with_checkpoint((last + 1).to_string()),
            _ => extract.with_checkpoint(last.to_string()),
        }))
    }

    async fn committed(&self, context: &SourceContext) -> Result<()> {
        let kept =
            if self.flaw == Some(Flaw::ForgetsTooMuch) { Vec::new() } else { after_checkpoint(context) };
        write_queue(&context.folder, &kept);
        Ok(())
    }
}

struct Flawed(Arc<dyn Source>, Flaw);

impl Source for Flawed {
    fn names(&self) -> Vec<String> {
        self.0.names()
    }

    fn identify(&self, file: usize) -> Result<FileIdentity> {
        match self.1 {
            Flaw::ChangesIdentity => Ok(FileIdentity::new("queue", fastrand::u128(..).to_string())),
            _ => self.0.identify(file),
        }
    }

    fn survey(&self, request: &ReadRequest) -> Result<Vec<FoundColumn>> {
        let mut found = self.0.survey(request)?;
        if self.1 == Flaw::MisjudgesTypes {
            found[1].ty = Some(ColumnType::Date);
        }
        Ok(found)
    }

    fn read(&self, request: &ReadRequest, emit: &mut dyn FnMut(Chunk) -> Result<()>) -> Result<()> {
        let mut request = request.clone();
        match self.1 {
            Flaw::HidesErrors => return self.0.read(&request, &mut |chunk| emit(chunk).or(Ok(()))),
            Flaw::IgnoresCancel => request.cancel = CancellationToken::new(),
            Flaw::IgnoresColumns => request.columns = vec![Column::new("id", ColumnType::Int64)],
            Flaw::IgnoresFiles => request.files = vec![0],
            _ => {}
        }
        self.0.read(&request, emit)
    }
}

async fn check_queue(harness: &Harness, options: &str) -> Result<()> {
    let mut last = 0;
    let pipeline = pipeline(&format!("{{type: test-queue, {options}}}"));
    let result = harness.check_source(&pipeline, async |folder| {
        last += 3;
        write_queue(folder, &[read_queue(folder), vec![last - 2, last - 1, last]].concat());
        Ok(3)
    });
    result.await
}

#[tokio::test]
async fn a_source_with_a_checkpoint() {
    check_queue(&Harness::on_sqlite().unwrap(), "").await.unwrap_or_else(|error| panic!("{error}"));
}

#[tokio::test]
#[ignore = "needs scripts/services"]
async fn a_source_with_a_checkpoint_on_the_other_sinks() {
    let shop = Shop::new();
    let duckdb = format!("duckdb:{}", shop.path("suite.duckdb").display());
    for url in [duckdb, service("MERGELINE_TEST_POSTGRES"), service("MERGELINE_TEST_BIGQUERY")] {
        let sink = url.split(':').next().unwrap();
        check_queue(&Harness::at(&url).unwrap(), "").await.unwrap_or_else(|error| panic!("{sink}: {error}"));
    }
}

#[tokio::test]
async fn each_flaw_of_a_source_is_found() {
    let harness = Harness::on_sqlite().unwrap();
    for (flaw, says) in [
        (Flaw::ForgetsWhenOpened, "`open` must use nothing up"),
        (Flaw::ForgetsTooMuch, "`committed` must keep the rows after its checkpoint"),
        (Flaw::IgnoresCheckpoint, "after a commit that it was not told of, the source must give 0 rows"),
        (Flaw::GivesNoCheckpoint, "must have a checkpoint"),
        (Flaw::LagsByOne, "after a commit, the source must give 0 rows, but it gave 1"),
        (Flaw::SkipsOne, "must give 3 rows, but it gave 2"),
        (Flaw::HidesErrors, "first error of `emit`"),
        (Flaw::IgnoresCancel, "a cancelled `read`"),
        (Flaw::IgnoresColumns, "`arrow_schema`"),
        (Flaw::IgnoresFiles, "requested files only"),
        (Flaw::ChangesIdentity, "`identify` must give the same"),
        (Flaw::MisjudgesTypes, "fit the types that `survey` found"),
    ] {
        let error = check_queue(&harness, &format!("flaw: {flaw:?}")).await.unwrap_err();
        assert!(error.message().contains(says), "{flaw:?}: {error}");
    }
}
