source:
  path: prices.csv
target:
  table: price_history
  primary_key: sku
strategy:
  type: scd2
  changed_at: day
  delete_column: gone
  ignore: [note]
