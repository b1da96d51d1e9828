"""usage: run_dlt.py ENGINE PLACE FOLDER STRATEGY CSV. dlt at its fastest: fed typed Arrow batches."""

import sys

import dlt
import pyarrow as pa
from pyarrow import csv

engine, place, folder, strategy, path = sys.argv[1:]
types = {
    "id": pa.int64(),
    "day": pa.date32(),
    "amount": pa.decimal128(38, 9),
    "updated_at": pa.timestamp("us", "UTC"),
    "deleted": pa.bool_(),
}
batches = csv.open_csv(
    path,
    read_options=csv.ReadOptions(block_size=16 << 20),
    convert_options=csv.ConvertOptions(column_types=types, strings_can_be_null=True),
)
hints: dict[str, object] = {"merge_key": "day"}
if strategy == "upsert":
    hints = {"primary_key": "id", "columns": {"deleted": {"hard_delete": True}, "updated_at": {"dedup_sort": "desc"}}}

orders = dlt.resource((batch for batch in batches), name="orders", write_disposition="merge", **hints)
destination = dlt.destinations.duckdb(place) if engine == "duckdb" else dlt.destinations.postgres(place)
pipeline = dlt.pipeline("bench", destination=destination, dataset_name="peer", pipelines_dir=f"{folder}/dlt")
pipeline.run(orders, loader_file_format="parquet" if engine == "duckdb" else "csv")
if engine == "postgres":
    # dlt makes no index on a key, and without one each merge would scan the table.
    with pipeline.sql_client() as client:
        client.execute_sql("CREATE INDEX IF NOT EXISTS orders_by_id ON peer.orders (id)")
