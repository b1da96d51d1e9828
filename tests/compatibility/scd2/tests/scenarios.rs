//! The scenarios, as written and under the testkit's laws.

use mergeline as _;
use mergeline_scd2 as _;
use mergeline_testkit::Harness;

#[tokio::test]
async fn on_sqlite() -> mergeline_core::Result<()> {
    Harness::on_sqlite()?.check_strategy("scenarios".as_ref()).await
}

#[tokio::test]
#[ignore = "needs the sinks that scripts/services starts"]
async fn on_the_other_sinks() -> Result<(), Box<dyn std::error::Error>> {
    let duckdb = format!("duckdb:{}/scenarios.duckdb", env!("CARGO_TARGET_TMPDIR"));
    for url in [duckdb, std::env::var("MERGELINE_TEST_POSTGRES")?, std::env::var("MERGELINE_TEST_BIGQUERY")?]
    {
        Harness::at(&url)?.check_strategy("scenarios".as_ref()).await?;
    }
    Ok(())
}
