# yaml-language-server: $schema=.schemas/project.json
default_sink: local

sinks:
  local:
    type: sqlite
    path: mergeline.db
  # Choose it with `--sink prod`. Its variables need values only then.
  prod:
    type: bigquery
    project: ${GCP_PROJECT}
    dataset: ${BIGQUERY_DATASET:-analytics}
    location: ${BIGQUERY_LOCATION:-US}
