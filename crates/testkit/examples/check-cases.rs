//! Plays files of cases through a `mergeline` binary:
//!
//! ```sh
//! cargo run --example check-cases -- target/debug/mergeline tests/cases/*.toml
//! ```

use std::{
    path::{Path, PathBuf},
    process::{Command, ExitCode},
};

use clap::Parser;
use mergeline_core::{Error, Result};
use mergeline_testkit::{Binary, Cases};

/// Plays files of cases through a `mergeline` binary, as a user would.
#[derive(Parser)]
struct Arguments {
    /// The binary.
    binary: PathBuf,
    /// The TOML files.
    #[arg(required = true)]
    files: Vec<PathBuf>,
    /// `sqlite` or `duckdb` for a new database in each case, or a URL.
    #[arg(long, default_value = "sqlite")]
    sink: String,
    /// Plays only the cases with this text in their name.
    #[arg(short = 'k', default_value = "")]
    name: String,
    /// Plays a case for every keyed strategy with only one of them.
    #[arg(long)]
    once_each: bool,
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> ExitCode {
    match check(Arguments::parse()).await {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            error.into_each().for_each(|failure| eprintln!("FAIL {failure}"));
            ExitCode::FAILURE
        }
    }
}

async fn check(arguments: Arguments) -> Result<()> {
    let binary = match arguments.sink.as_str() {
        "sqlite" => Binary::new(arguments.binary, "sqlite:store.db").with_other_client(count_with_python),
        "duckdb" => Binary::new(arguments.binary, "duckdb:store.duckdb"),
        url => Binary::new(arguments.binary, url),
    };
    let (mut passed, mut failures) = (0, Vec::new());
    for file in &arguments.files {
        let cases = Cases::read(file)?;
        let cases = if arguments.once_each { cases.once_each() } else { cases };
        match cases.named(&arguments.name).check(&binary).await {
            Ok(played) => passed += played,
            Err(error) => failures.push(error),
        }
    }
    Error::any_of(failures)?;
    if passed == 0 {
        return Err(Error::usage("no case was played").with_hint("check the files and `-k`"));
    }
    println!("{passed} passed");
    Ok(())
}

/// Python's SQLite is another build than Mergeline's, and has none of the functions that the sink adds.
fn count_with_python(folder: &Path, table: &str) -> Result<usize> {
    const SCRIPT: &str =
        "import sqlite3, sys; print(len(sqlite3.connect('store.db').execute(sys.argv[1]).fetchall()))";
    let output = Command::new("python3")
        .args(["-IS", "-c", SCRIPT, &format!("SELECT * FROM {table}")])
        .current_dir(folder)
        .output()
        .map_err(|error| Error::from_cause(error).at("python3"))?;
    String::from_utf8_lossy(&output.stdout).trim().parse().map_err(|_| {
        Error::refused(format!("Python cannot read the table: {}", String::from_utf8_lossy(&output.stderr)))
    })
}
