//! The BigQuery sink.
//!
//! A batch is [staged](staging) through a load job. A commit is then [rendered](script), and
//! [carried out](commit) as one transaction or, under `dml: false`, as [numbered jobs](numbered).

mod admit;
mod api;
mod commit;
mod config;
mod doubts;
mod estimate;
mod names;
mod numbered;
mod schema;
mod script;
mod sink;
mod staging;
mod values;

mergeline_core::inventory::submit! {
    mergeline_core::SinkPlugin::new::<config::Config>(
        "bigquery",
        "A BigQuery dataset: staged by load jobs, committed in pruned transactions",
        "type: bigquery\nproject: my-project\ndataset: shop\nlocation: asia-northeast1\nmaximum_bytes_billed: 100000000000\n",
    )
}
