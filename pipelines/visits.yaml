# Events that never change. Files land in a folder, and each is added once.
source:
  path: data/${day}/visits*.csv
  only_new_files: true
target:
  table: visits
  partition_by: at
strategy: append
