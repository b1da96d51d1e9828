"""Timing whole processes on fresh copies of a database."""

import contextlib
import dataclasses
import os
import pathlib
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator

from stores import ENGINES, Store


@dataclasses.dataclass(frozen=True)
class Cost:
    seconds: float
    megabytes: float

    def __str__(self) -> str:
        return f"{self.seconds:.{3 if self.seconds < 0.1 else 2}f} s, {self.megabytes:.0f} MB"


def timed(command: list[str], folder: pathlib.Path) -> Cost:
    with tempfile.TemporaryFile() as output:
        start = time.perf_counter()
        process = subprocess.Popen(command, cwd=folder, stdout=output, stderr=output, stdin=subprocess.DEVNULL)
        _, status, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - start
        process.returncode = status
        if status:
            output.seek(0)
            sys.exit(f"{command[0]} failed:\n{output.read().decode(errors='replace')[-3000:]}")
    return Cost(seconds, usage.ru_maxrss / (1 << 20 if sys.platform == "darwin" else 1 << 10))


def typical(costs: list[Cost]) -> Cost:
    """The median time and the greatest memory."""
    return Cost(statistics.median(cost.seconds for cost in costs), max(cost.megabytes for cost in costs))


@dataclasses.dataclass(frozen=True)
class Workload:
    """The files of make_orders.py, and the rows that each must leave."""

    folder: pathlib.Path
    rows: int

    @classmethod
    def generate(cls, parent: pathlib.Path, rows: int) -> "Workload":
        folder = parent / str(rows)
        if not ((folder / "counts.txt").exists() and (folder / "snapshot.csv").exists()):
            generator = pathlib.Path(__file__).with_name("make_orders.py")
            counts = subprocess.check_output([sys.executable, generator, folder, str(rows)], text=True)
            (folder / "counts.txt").write_text(counts)
        return cls(folder, rows)

    def file(self, name: str) -> pathlib.Path:
        return self.folder / f"{name}.csv"

    def rows_after(self, name: str) -> int:
        counts = dict(line.split(".csv: ") for line in (self.folder / "counts.txt").read_text().splitlines())
        return int(counts[name].split()[0])

    def deletes_in(self, name: str) -> int:
        # Line by line, since a child's peak memory starts from this process's.
        with self.file(name).open() as file:
            return sum(line.endswith(",true\n") for line in file)


@contextlib.contextmanager
def fresh(engine: str, scratch: pathlib.Path, like: Store | None = None) -> Iterator[Store]:
    store = ENGINES[engine](scratch)
    store.create(like)
    try:
        yield store
    finally:
        store.drop()


def print_table(title: str, header: list[str], rows: list[list[str]]) -> None:
    lines = [f"| {' | '.join(row)} |" for row in [header, ["---"] * len(header), *rows]]
    print(f"\n## {title}\n", *lines, sep="\n", flush=True)
