"""How Mergeline's own costs grow: with the table, with the file, and with the number of pipelines."""

import itertools
import os
import pathlib
import sys

from contestants import mergeline_command
from measure import Cost, Workload, fresh, print_table, timed, typical

STRATEGIES = ["partition-replace", "upsert", "append-log", "side-table-join"]
SMALL_RUNS = 9


def small_batches(workload: Workload, strategy: str, scratch: pathlib.Path) -> list[pathlib.Path]:
    """Batches of 1,000 rows. Each changes other keys, spread over the table, or replaces one small day."""
    with workload.file("changes").open() as file:
        header, *changes = itertools.islice(file, 1000 * SMALL_RUNS + 1)
    if strategy == "partition-replace":
        changes = [f"{key},2024-01-01,{rest}" for key, _, rest in (line.split(",", 2) for line in changes)]
    paths = [scratch / f"small{run}.csv" for run in range(SMALL_RUNS)]
    for run, path in enumerate(paths):
        path.write_text(header + "".join(changes[run * 1000 : (run + 1) * 1000]))
    return paths


def strategies(engines: list[str], small: Workload, large: Workload, scratch: pathlib.Path) -> None:
    rows = []
    for engine in engines:
        for strategy in STRATEGIES:
            writes: list[Cost] = []
            for workload in (small, large):
                with fresh(engine, scratch) as store:

                    def cost(verb: str, csv: pathlib.Path, strategy: str = strategy) -> Cost:
                        return timed(mergeline_command(verb, store, strategy, csv), store.folder)

                    load = cost("run", workload.file("base"))
                    if strategy == "side-table-join":
                        cost("compact", workload.file("base"))
                    store.settle()
                    writes.append(typical([cost("run", csv) for csv in small_batches(workload, strategy, scratch)]))
                    rest = ["", "", ""]
                    if workload is large and strategy != "partition-replace":
                        tenth = cost("run", workload.file("changes"))
                        query = [
                            os.environ["MERGELINE"],
                            "query",
                            "SELECT sum(amount) FROM orders",
                            "--sink",
                            store.url,
                        ]
                        read, compact = timed(query, store.folder), cost("compact", workload.file("base"))
                        rest = [f"{cost.seconds:.2f}" for cost in (tenth, read, compact)]
                        if store.totals("orders")[0] != workload.rows_after("changes"):
                            sys.exit(f"{strategy} on {engine} left the wrong number of rows")
            growth = f"{writes[1].seconds:.3f} (**{writes[1].seconds / writes[0].seconds:.2f}×**)"
            rows.append([engine, strategy, str(load), growth, *rest])
            print(*rows[-1], file=sys.stderr)
    header = ["Sink", "Strategy", "First load", "1,000 rows (against a tenth of the table)"]
    print_table(f"The strategies, on {large.rows:,} rows", [*header, "Write a tenth", "Read all", "Compact"], rows)


def reading(small: Workload, large: Workload, runs: int, scratch: pathlib.Path) -> None:
    """`plan` reads and checks every row and stages none, so this is Mergeline without an engine."""
    with fresh("sqlite", scratch) as store:
        costs = [
            typical(
                [timed(mergeline_command("plan", store, "upsert", size.file("base")), scratch) for _ in range(runs)]
            )
            for size in (small, large)
        ]
    row = [*map(str, costs), f"{costs[1].seconds / costs[0].seconds:.1f}×"]
    print_table("Reading a file", [f"{small.rows:,} rows", f"{large.rows:,} rows", "Ratio"], [row])


def repositories(runs: int, scratch: pathlib.Path) -> None:
    seconds: dict[str, list[float]] = {"validate": [], "run": [], "run again": []}
    for size in (50, 500):
        folder = scratch / f"repo{size}"
        folder.mkdir()
        (folder / "rows.csv").write_text("id,day\n" + "".join(f"{n},2025-03-01\n" for n in range(100)))
        for n in range(size):
            target = f"{{table: t{n}, primary_key: id, partition_by: day}}"
            keys = f"source: {{path: rows.csv}}\ntarget: {target}\nstrategy: {STRATEGIES[n % 4]}\n"
            (folder / f"p{n}.yaml").write_text(keys + (f"depends_on: [p{n // 2}]\n" if n else ""))
        for title, times in seconds.items():
            verb = title.removesuffix(" again")
            commands = [[os.environ["MERGELINE"], verb, "--sink", f"sqlite:{run}.db"] for run in range(runs)]
            times.append(typical([timed(command, folder) for command in commands]).seconds)
    rows = [[verb, f"{few:.3f}", f"{many:.3f}", f"{many / few:.1f}×"] for verb, (few, many) in seconds.items()]
    print_table("A large repository", ["Command", "50 pipelines", "500 pipelines", "Ratio"], rows)
