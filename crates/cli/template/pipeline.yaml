# yaml-language-server: $schema=../.schemas/pipeline.json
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
