# Orders change all day, so a load only appends. `compact` drops what has been superseded.
depends_on: [customers, products]
source:
  path: data/${day}/orders.csv
target:
  table: orders
  primary_key: id
  partition_by: day
  columns: {amount: numeric}
strategy:
  type: append-log
  order_by: updated_at
  delete_column: deleted
  forget_deletes_after: 30d
checks:
  accepted_values: {status: [new, paid, shipped]}
