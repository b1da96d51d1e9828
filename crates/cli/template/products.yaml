# yaml-language-server: $schema=../.schemas/pipeline.json
# A snapshot of all rows, from which some vanish. To keep every version, use `type: scd2`.
source:
  path: ../data/products.csv

target:
  table: products
  primary_key: sku

strategy:
  type: upsert
  delete_missing: true

checks:
  max_removed_share: 0.5
