"""A whole snapshot in which 1% of the rows have changed, by each strategy and by hand-written SQL."""

import json
import os
import pathlib
import subprocess
import sys

from contestants import by_hand, mergeline_command
from measure import Cost, Workload, fresh, print_table, timed, typical
from stores import Store

STRATEGIES = ["upsert", "append-log", "side-table-join", "scd2"]


def command(who: str, store: Store, csv: pathlib.Path, is_new: bool) -> list[str]:
    if who == "SQL":
        return by_hand(store, "upsert" if is_new else "snapshot", csv, is_new)
    return [*mergeline_command("run", store, who, csv, delete_missing=True), "--batch-id", csv.name]


def share_written(store: Store, rows: int) -> str:
    history = [os.environ["MERGELINE"], "history", "orders.yaml", "--sink", store.url, "--output", "json"]
    newest = json.loads(subprocess.check_output(history, cwd=store.folder))[0]
    return f"{(newest['rows_written'] + newest['rows_deleted']) / rows:.1%}"


def measure(who: str, engine: str, workload: Workload, runs: int, scratch: pathlib.Path) -> tuple[Cost, str, int]:
    """The cost, the share of the rows that were written or deleted, and the sum of the amounts that are left."""
    with fresh(engine, scratch) as base:
        timed(command(who, base, workload.file("base"), True), base.folder)
        if who == "side-table-join":
            timed(mergeline_command("compact", base, who, workload.file("base")), base.folder)
        base.settle()
        costs = []
        for _ in range(runs):
            with fresh(engine, scratch, base) as store:
                costs.append(timed(command(who, store, workload.file("snapshot"), False), store.folder))
                rows, cents = store.totals("orders WHERE is_current" if who == "scd2" else "orders")
                if rows != workload.rows_after("snapshot"):
                    sys.exit(f"{who} on {engine} left {rows} rows after the snapshot")
                share = "" if who == "SQL" else share_written(store, workload.rows)
    return typical(costs), share, cents


def compare(engines: list[str], workload: Workload, runs: int, scratch: pathlib.Path) -> None:
    table = []
    for engine in engines:
        sql, _, wanted = measure("SQL", engine, workload, runs, scratch)
        table.append([engine, "hand-written SQL", str(sql), "", ""])
        for strategy in STRATEGIES:
            cost, share, cents = measure(strategy, engine, workload, runs, scratch)
            if cents != wanted:
                sys.exit(f"{strategy} on {engine} left a sum of {cents} for {wanted}")
            table.append([engine, strategy, str(cost), f"**{sql.seconds / cost.seconds:.2f}×**", share])
            print(*table[-1], file=sys.stderr)
    print_table(
        f"A snapshot of {workload.rows:,} rows", ["Sink", "By", "Cost", "Ratio", "Rows written or deleted"], table
    )
