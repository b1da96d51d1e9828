"""Mergeline against hand-written SQL, dlt and Sling."""

import contextlib
import pathlib
import sys

from contestants import CONTESTANTS
from measure import Cost, Workload, fresh, print_table, timed, typical
from stores import Store

# Each is a title, a strategy, a file, and who takes part apart from Mergeline and SQL.
WORK = [
    ("first load", "upsert", "base", {"duckdb": ["dlt"]}),
    ("upsert a tenth", "upsert", "changes", {"duckdb": ["dlt"], "postgres": ["dlt", "Sling"]}),
    ("upsert 1,000", "upsert", "small", {"duckdb": ["dlt"], "postgres": ["dlt", "Sling"]}),
    ("replace a tenth", "partition-replace", "days", {"duckdb": ["dlt"]}),
]

Results = dict[tuple[str, str], dict[str, Cost]]


def check_rows(store: Store, who: str, name: str, workload: Workload, sums: set[int]) -> None:
    rows, cents = store.totals("peer.orders" if who == "dlt" else "orders")
    # Sling has no delete flag, so it keeps those rows.
    wanted = workload.rows_after(name) + (workload.deletes_in(name) if who == "Sling" else 0)
    sums.update([] if who == "Sling" else [cents])
    if rows != wanted or len(sums) > 1:
        sys.exit(f"{who} on {store.engine} left {rows} rows for {wanted} after {name}.csv; sums so far: {sums}")


def race(engine: str, workload: Workload, runs: int, scratch: pathlib.Path) -> Results:
    results: Results = {}
    with contextlib.ExitStack() as stack:
        bases: dict[tuple[str, str], Store] = {}

        def base(who: str, strategy: str) -> Store:
            if (who, strategy) not in bases:
                store = bases[who, strategy] = stack.enter_context(fresh(engine, scratch))
                timed(CONTESTANTS[who](store, strategy, workload.file("base"), True), store.folder)
                store.settle()
            return bases[who, strategy]

        for title, strategy, name, peers in WORK:
            costs: dict[str, list[Cost]] = {who: [] for who in ["Mergeline", "SQL", *peers.get(engine, [])]}
            sums: set[int] = set()
            # Taking turns spreads the machine's moods over all contestants.
            for _ in range(runs):
                for who, own in costs.items():
                    with fresh(engine, scratch, None if name == "base" else base(who, strategy)) as store:
                        command = CONTESTANTS[who](store, strategy, workload.file(name), name == "base")
                        own.append(timed(command, store.folder))
                        check_rows(store, who, name, workload, sums)
            results[engine, title] = {who: typical(own) for who, own in costs.items()}
            print(engine, title, *(f"{who}: {typical(own)};" for who, own in costs.items()), file=sys.stderr)
    return results


def report(results: Results, rows: int) -> None:
    def cell(costs: dict[str, Cost], who: str) -> str:
        if who not in costs or who == "Mergeline":
            return str(costs.get(who, ""))
        return f"**{costs[who].seconds / costs['Mergeline'].seconds:.2f}×** {costs[who]}"

    table = [[engine, title, *(cell(costs, who) for who in CONTESTANTS)] for (engine, title), costs in results.items()]
    print_table(f"Against the peers, on {rows:,} rows", ["Sink", "Work", *CONTESTANTS], table)


def chart(results: Results) -> str:
    """One group of bars for each piece of work, scaled to its slowest contestant."""
    colours = {"Mergeline": "#0b6e4f", "SQL": "#8a8f98", "dlt": "#c77d0a", "Sling": "#5b6fc7"}
    shapes, y = [], 16
    for (engine, title), costs in results.items():
        shapes.append(f'<text x="12" y="{y + 10}" font-weight="bold">{engine}: {title}</text>')
        slowest = max(cost.seconds for cost in costs.values())
        for who, cost in costs.items():
            width = 400 * cost.seconds / slowest
            shapes.append(f'<rect x="200" y="{y}" width="{width:.0f}" height="12" fill="{colours[who]}"/>')
            shapes.append(f'<text x="{206 + width:.0f}" y="{y + 10}">{who} {cost.seconds:.2f} s</text>')
            y += 15
        y += 12
    size = f'width="740" height="{y}"'
    opening = f'<svg xmlns="http://www.w3.org/2000/svg" {size} font-family="sans-serif" font-size="12">'
    return "\n".join([opening, f'<rect {size} fill="white"/>', *shapes, "</svg>\n"])
