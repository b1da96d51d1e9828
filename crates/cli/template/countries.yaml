# yaml-language-server: $schema=../.schemas/pipeline.json
# A small table that is exported whole.
source:
  path: ../data/countries.csv

target:
  table: countries

strategy: replace
