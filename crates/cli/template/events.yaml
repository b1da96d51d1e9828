# yaml-language-server: $schema=../.schemas/pipeline.json
# Events that never change. Each file that lands in the folder is added once.
source:
  path: ../data/events/*.csv
  only_new_files: true

target:
  table: events

strategy: append
