# A large catalogue that rarely changes. Its feed sends only the fields that did.
source:
  path: data/${day}/products.csv
target:
  table: products
  primary_key: sku
strategy:
  type: side-table-join
  delete_column: deleted
  partial_updates: true
