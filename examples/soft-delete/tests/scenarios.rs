//! The scenarios, as written and under the testkit's laws.

use mergeline as _;
use mergeline_soft_delete as _;
use mergeline_testkit::Harness;

#[tokio::test]
async fn on_sqlite() -> mergeline_core::Result<()> {
    Harness::on_sqlite()?.check_strategy("scenarios".as_ref()).await
}

#[tokio::test]
#[ignore = "needs the sinks that scripts/services starts"]
async fn on_duckdb_and_postgres() -> Result<(), Box<dyn std::error::Error>> {
    let duckdb = format!("duckdb:{}/soft-delete.duckdb", env!("CARGO_TARGET_TMPDIR"));
    for url in [duckdb, std::env::var("MERGELINE_TEST_POSTGRES")?] {
        Harness::at(&url)?.check_strategy("scenarios".as_ref()).await?;
    }
    Ok(())
}
