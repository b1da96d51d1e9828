"""usage: copy_with_dlt.py URL FILE FOLDER BACKEND. dlt copies `orders` from PostgreSQL into a DuckDB file."""

import sys

import dlt
from dlt.sources.sql_database import sql_table

url, place, folder, backend = sys.argv[1:]
BACKENDS: dict[str, dict[str, object]] = {
    "connectorx": {"backend": "connectorx", "backend_kwargs": {"conn": url}},
    "connectorx, streamed": {"backend": "connectorx", "backend_kwargs": {"conn": url, "return_type": "arrow_stream"}},
    "pyarrow": {"backend": "pyarrow"},
}
credentials = url.replace("postgresql:", "postgresql+psycopg2:", 1)
orders = sql_table(credentials, table="orders", chunk_size=500_000, write_disposition="replace", **BACKENDS[backend])
destination = dlt.destinations.duckdb(place)
pipeline = dlt.pipeline("bench", destination=destination, dataset_name="peer", pipelines_dir=f"{folder}/dlt")
pipeline.run(orders, loader_file_format="parquet")
