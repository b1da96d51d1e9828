# Few changes and many readers, so the table itself is kept current.
source:
  path: data/${day}/customers.csv
target:
  table: customers
  primary_key: id
strategy:
  type: upsert
  order_by: updated_at
  delete_column: deleted
checks:
  not_null: [name]
