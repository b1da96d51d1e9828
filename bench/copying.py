"""A whole table from PostgreSQL into DuckDB: Mergeline against Sling, and against dlt with each of its fast back ends."""

import functools
import json
import os
import pathlib
import subprocess
import sys
import sysconfig
from collections.abc import Callable

from contestants import HERE, sling_program
from measure import Cost, Workload, fresh, print_table, timed, typical
from stores import Store

TABLE = """CREATE TABLE orders (id bigint, day date, customer text, status text, amount numeric(12,2), note text,
    updated_at timestamptz, deleted boolean)"""


def mergeline(source: Store, sink: Store, verb: str = "run") -> list[str]:
    pipeline = {"source": {"from": source.url, "table": "orders"}, "target": {"table": "orders"}, "strategy": "replace"}
    (sink.folder / "orders.yaml").write_text(json.dumps(pipeline))
    return [os.environ["MERGELINE"], verb, "orders.yaml", "--sink", sink.url]


def dlt(source: Store, sink: Store, backend: str) -> list[str]:
    url, path = source.url.replace("postgres:", "postgresql:", 1), sink.url.removeprefix("duckdb:")
    return [sys.executable, str(HERE / "copy_with_dlt.py"), url, path, str(sink.folder), backend]


def sling(source: Store, sink: Store) -> list[str]:
    """It writes through DuckDB's command line, which it would otherwise download."""
    program = f"{sysconfig.get_path('scripts')}/duckdb"
    # It would also download an extension that is built in, unless that seems to be installed.
    where = "SELECT version() || '/' || platform FROM pragma_platform()"
    build = subprocess.check_output([program, "-list", "-noheader", "-c", where], text=True).strip()
    folder = sink.folder / ".duckdb/extensions" / build
    folder.mkdir(parents=True)
    (folder / "json.duckdb_extension").touch()
    environment = ["env", f"DUCKDB_PATH={program}", f"HOME={sink.folder}"]
    reads = ["--src-conn", source.url, "--src-stream", "public.orders"]
    # Its default way in needs one more extension, and its named pipes fail with this DuckDB.
    writes = ["--tgt-conn", f"{sink.url.replace(':', '://', 1)}?copy_method=csv_files", "--tgt-object", "main.orders"]
    return [*environment, sling_program(), "run", *reads, *writes, "--mode", "full-refresh"]


CONTESTANTS: dict[str, Callable[[Store, Store], list[str]]] = {
    "Mergeline": mergeline,
    "dlt, connectorx": functools.partial(dlt, backend="connectorx"),
    "dlt, connectorx, streamed": functools.partial(dlt, backend="connectorx, streamed"),
    "dlt, pyarrow": functools.partial(dlt, backend="pyarrow"),
    "Sling": sling,
}
# Whoever takes this many times as long as the fastest peer is not run again.
OUT_OF_THE_RACE = 2


def race(workload: Workload, runs: int, scratch: pathlib.Path) -> None:
    costs: dict[str, list[Cost]] = {who: [] for who in CONTESTANTS}
    with fresh("postgres", scratch) as source:
        load = f"\\copy orders FROM '{workload.file('base')}' (FORMAT csv, HEADER)"
        subprocess.run(["psql", "-qX", "-vON_ERROR_STOP=1", source.url, "-c", TABLE, "-c", load], check=True)
        source.settle()
        expected = source.totals("orders")
        for _ in range(runs):
            for who in still_in(costs):
                with fresh("duckdb", scratch) as sink:
                    costs[who].append(timed(CONTESTANTS[who](source, sink), sink.folder))
                    print(who, costs[who][-1], file=sys.stderr)
                    if sink.totals("peer.orders" if who.startswith("dlt") else "orders") != expected:
                        sys.exit(f"{who} did not copy the table")
        # `plan` downloads, converts and checks every row, and stages none. On SQLite it loads no other engine.
        with fresh("sqlite", scratch) as sink:
            own = timed(mergeline(source, sink, "plan"), sink.folder)

    ours = typical(costs["Mergeline"]).seconds
    rows = [[who, str(typical(each)), f"**{typical(each).seconds / ours:.2f}×**"] for who, each in costs.items()]
    rows.append(["Mergeline without an engine", str(own), ""])
    print_table(f"From PostgreSQL to DuckDB, {workload.rows:,} rows", ["Contestant", "Cost", "Ratio"], rows)


def still_in(costs: dict[str, list[Cost]]) -> list[str]:
    best = min((own[0].seconds for who, own in costs.items() if own and who != "Mergeline"), default=0)
    return [who for who, own in costs.items() if not own or own[0].seconds < best * OUT_OF_THE_RACE]
