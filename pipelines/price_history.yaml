# A change feed with an operation code, kept as history: each price, and when it held.
source:
  path: data/${day}/price_changes.csv
target:
  table: price_history
  primary_key: sku
strategy:
  type: scd2
  changed_at: changed_on
  delete_column: Op
  delete_when: [D]
