# The till exports whole days, and exports a day again when it is corrected. Rows have no key.
source:
  path: data/${day}/daily_sales.csv
target:
  table: daily_sales
  partition_by: day
strategy: partition-replace
checks:
  max_removed_share: 0.5
