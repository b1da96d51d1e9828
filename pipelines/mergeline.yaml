# A small shop, with a pipeline for each common job and three days of exports.
sinks:
  local: {type: sqlite, path: shop.db}
  duckdb: {type: duckdb, path: shop.duckdb}
  prod: {type: bigquery, project: "${GCP_PROJECT}", dataset: shop, location: asia-northeast1}
default_sink: local

vars:
  day: 2025-03-01 # load the others with --var day=2025-03-02

defaults:
  tags: [daily]
