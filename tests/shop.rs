//! A scratch folder in which a test plays the user.

use std::{
    env, fs,
    path::{Path, PathBuf},
    process::{Command, Stdio},
};

use serde_json::Value as Json;
use tempfile::TempDir;

/// Makes a test for each local sink from each `fn(&Shop)`.
macro_rules! on_local_sinks {
    ($($test:ident),+ $(,)?) => {$(
        mod $test {
            use $crate::shop::Shop;

            #[test]
            fn sqlite() {
                super::$test(&Shop::on("sqlite"));
            }

            #[test]
            #[ignore = "needs scripts/services"]
            fn duckdb() {
                super::$test(&Shop::on("duckdb"));
            }

            #[test]
            #[ignore = "needs scripts/services"]
            fn postgres() {
                super::$test(&Shop::on("postgres"));
            }
        }
    )+};
}
pub(crate) use on_local_sinks;

pub(crate) const KEYED: [&str; 3] = ["upsert", "append-log", "side-table-join"];

pub(crate) fn root() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../..")
}

pub(crate) fn service(name: &str) -> String {
    env::var(name).unwrap_or_else(|_| panic!("{name} is not set; run this under scripts/services"))
}

pub(crate) struct Shop {
    folder: TempDir,
    pub sink: &'static str,
    /// The value of `MERGELINE_SINK`, if any.
    pub url: Option<String>,
}

#[derive(Debug)]
pub(crate) struct Ran {
    pub code: i32,
    pub stdout: String,
    pub stderr: String,
}

impl Shop {
    pub(crate) fn new() -> Self {
        Self { folder: tempfile::tempdir().unwrap(), sink: "sqlite", url: None }
    }

    /// A shop with a database, or on PostgreSQL a schema, of its own.
    pub(crate) fn on(sink: &'static str) -> Self {
        let mut shop = Self { sink, url: Some(format!("{sink}:store.{sink}")), ..Self::new() };
        if sink == "postgres" {
            let schema =
                shop.path("").file_name().unwrap().to_string_lossy().replace('.', "s").to_lowercase();
            shop.url =
                Some(format!("{}&options=-csearch_path%3D{schema}", service("MERGELINE_TEST_POSTGRES")));
            shop.sql(&format!("CREATE SCHEMA {schema}"));
        }
        shop
    }

    pub(crate) fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    pub(crate) fn write(&self, name: &str, content: impl AsRef<[u8]>) -> &Self {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        fs::write(self.path(name), content).unwrap();
        self
    }

    /// Writes `NAME.yaml`, which loads `NAME.csv` into the table `NAME`.
    pub(crate) fn pipeline(&self, name: &str, target: &str, strategy: &str) -> &Self {
        let yaml = format!(
            "source: {{path: {name}.csv}}\ntarget: {{table: {name}, {target}}}\nstrategy: {{type: {strategy}}}\n"
        );
        self.write(&format!("{name}.yaml"), yaml)
    }

    /// Copies a folder of the repository here, without any database.
    pub(crate) fn copy(&self, folder: &str, to: &str) -> &Self {
        let from = root().join(folder);
        for entry in walkdir::WalkDir::new(&from).into_iter().flatten().filter(|entry| entry.path().is_file())
        {
            let name = Path::new(to).join(entry.path().strip_prefix(&from).unwrap()).display().to_string();
            if !name.contains("shop.d") {
                self.write(&name, fs::read(entry.path()).unwrap());
            }
        }
        self
    }

    pub(crate) fn command(&self, program: &str) -> Command {
        let mut command = Command::new(program);
        command
            .current_dir(self.folder.path())
            .stdin(Stdio::null())
            .env_remove("MERGELINE_SINK")
            .env_remove("RUST_LOG");
        command.envs(self.url.iter().map(|url| ("MERGELINE_SINK", url)));
        command
    }

    pub(crate) fn try_with(
        &self,
        arguments: &[&str],
        adjust: impl FnOnce(&mut Command) -> &mut Command,
    ) -> Ran {
        let output = adjust(self.command(env!("CARGO_BIN_EXE_mergeline")).args(arguments)).output().unwrap();
        let text = |bytes| String::from_utf8(bytes).unwrap();
        Ran { code: output.status.code().unwrap(), stdout: text(output.stdout), stderr: text(output.stderr) }
    }

    /// Runs a command line whose arguments hold no spaces.
    pub(crate) fn attempt(&self, line: &str) -> Ran {
        self.try_with(&line.split(' ').collect::<Vec<_>>(), |command| command)
    }

    #[track_caller]
    pub(crate) fn ok(&self, line: &str) -> Ran {
        self.attempt(line).exits(0, &[])
    }

    #[track_caller]
    pub(crate) fn json(&self, line: &str) -> Json {
        serde_json::from_str(&self.ok(&format!("{line} --output json")).stdout).unwrap()
    }

    /// How each pipeline of a command ended.
    #[track_caller]
    pub(crate) fn statuses(&self, line: &str) -> Vec<String> {
        let reports = self.json(line);
        reports.as_array().unwrap().iter().map(|report| report["status"].as_str().unwrap().into()).collect()
    }

    /// Writes `NAME.csv`, with `;` for line breaks, and runs its pipeline.
    pub(crate) fn load(&self, name: &str, csv: &str) -> Ran {
        self.write(&format!("{name}.csv"), csv.replace(';', "\n") + "\n").attempt(&format!("run {name}.yaml"))
    }

    /// What readers see, as CSV with `;` for line breaks.
    #[track_caller]
    pub(crate) fn rows(&self, name: &str) -> String {
        self.ok(&format!("show {name}.yaml --output csv")).stdout.trim_end().replace('\n', ";")
    }

    /// A statement's rows without the header, like [`rows`](Self::rows).
    #[track_caller]
    pub(crate) fn sql(&self, sql: &str) -> String {
        let ran = self.try_with(&["query", sql, "--output", "csv"], |command| command).exits(0, &[]);
        ran.stdout.lines().skip(1).collect::<Vec<_>>().join(";")
    }
}

impl Ran {
    #[track_caller]
    pub(crate) fn exits(self, code: i32, says: &[&str]) -> Self {
        assert!(
            self.code == code && says.iter().all(|text| self.stderr.contains(text)),
            "wanted {code} and {says:?}: {self:#?}"
        );
        self
    }
}
