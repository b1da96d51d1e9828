# A small list, exported whole. The table is whatever the last export was.
source:
  path: data/${day}/stores.csv
target:
  table: stores
strategy: replace
checks:
  unique: [code]
  max_removed_share: 0.5
