# A nightly snapshot with a key. What it no longer lists has sold out.
source:
  path: data/${day}/stock.csv
target:
  table: stock
  primary_key: sku
strategy:
  type: upsert
  delete_missing: true
checks:
  max_removed_share: 0.5
