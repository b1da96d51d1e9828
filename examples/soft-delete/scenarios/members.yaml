source:
  path: members.csv
target:
  table: members
  primary_key: id
strategy:
  type: soft-delete
  delete_column: op
  delete_when: [D]
