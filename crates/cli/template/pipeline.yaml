# yaml-language-server: $schema=../.schemas/pipeline.json
# Changed rows by key. For an operation code, name its column and add `delete_when: [D]`.
tags: [daily]

source:
  path: ../data/customers*.csv

target:
  table: customers
  primary_key: id

strategy:
  type: upsert
  order_by: updated_at
  delete_column: deleted

checks:
  not_null: [name]
