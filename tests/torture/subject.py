"""One target under torture: its pipeline, its batches, and a model of the rows that it must hold."""

import collections
import dataclasses
import json
import os
import pathlib
import random
import subprocess
import uuid
from typing import Any

STRATEGIES = ["partition-replace", "upsert", "append-log", "side-table-join"]
TIME_LIMIT = 300

# A key, a day, a version, and the batch that wrote it.
Row = tuple[int, str, int, str]
Rows = tuple[Row, ...]


class Failure(Exception):
    """The product broke a promise."""


@dataclasses.dataclass
class Tally:
    kills: int = 0
    batches: int = 0
    reads: int = 0
    faults: int = 0
    wrong_rows: int = 0


@dataclasses.dataclass(frozen=True)
class Batch:
    name: str
    changes: list[tuple[Row, bool]]

    @classmethod
    def random(cls, rng: random.Random, name: str, number: int, size: int = 12) -> "Batch":
        """Versions drift upwards with `number`, so that batches tie with, beat and lose to their neighbours."""
        rows = [
            (rng.randrange(max(40, size)), f"2025-03-0{rng.randint(1, 9)}", number // 8 + rng.randrange(3), name)
            for _ in range(size)
        ]
        return cls(name, [(row, rng.random() < 0.15) for row in rows])


class Model:
    def __init__(self, is_keyed: bool) -> None:
        self.is_keyed = is_keyed
        self.changes: list[tuple[Row, bool]] = []

    def apply(self, batch: Batch) -> None:
        if self.is_keyed:
            by_version = sorted(self.changes + batch.changes, key=lambda change: change[0][2])
            self.changes = list({row[0]: (row, is_delete) for row, is_delete in by_version}.values())
        else:
            days = {row[1] for row, _ in batch.changes}
            kept = [change for change in self.changes if change[0][1] not in days]
            self.changes = kept + [(row, False) for row, _ in batch.changes]

    def rows(self) -> Rows:
        return tuple(sorted(row for row, is_delete in self.changes if not is_delete))


class Subject:
    def __init__(self, sink: str, strategy: str, scratch: pathlib.Path, tally: Tally) -> None:
        self.table = f"t_{uuid.uuid4().hex[:10]}"
        self.sink, self.strategy, self.tally, self.folder = sink, strategy, tally, scratch / self.table
        self.model = Model(strategy != "partition-replace")
        self.folder.mkdir()
        self.file = self.folder / f"store.{sink}"
        self.url = os.environ.get(f"MERGELINE_TEST_{sink.upper()}", f"{sink}:{self.file}")
        options = {"order_by": "ver", "delete_column": "gone"} if self.model.is_keyed else {}
        self.write_pipeline({"table": self.table, "primary_key": "id", "partition_by": "day"}, options)

    def write_pipeline(self, target: dict[str, str], options: dict[str, str]) -> None:
        pipeline = {"source": {"path": "none.csv"}, "target": target, "strategy": {"type": self.strategy, **options}}
        (self.folder / "p.yaml").write_text(json.dumps(pipeline))

    def load(self, batch: Batch, with_id: bool = True) -> list[str]:
        """The arguments that apply `batch`."""
        lines = "".join(f"{','.join(map(str, row))},{is_delete}\n" for row, is_delete in batch.changes)
        (self.folder / f"{batch.name}.csv").write_text(f"id,day,ver,origin,gone\n{lines}")
        return ["run", "p.yaml", "--source", f"{batch.name}.csv", *(["--batch-id", batch.name] if with_id else [])]

    def start(self, arguments: list[str], env: dict[str, str] | None = None, **options: Any) -> subprocess.Popen[str]:
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        environment = {**os.environ, "MERGELINE_SINK": self.url, **(env or {})}
        command = [os.environ["MERGELINE"], *arguments]
        return subprocess.Popen(command, cwd=self.folder, env=environment, text=True, **{**pipes, **options})

    def pause_at(self, point: str, arguments: list[str]) -> subprocess.Popen[str] | None:
        """A process that waits at `point` for a line of input, or None if it ended without coming there."""
        process = self.start(arguments, {"MERGELINE_PAUSE_AT": point})
        if process.stderr and f"paused at {point}\n" in process.stderr:
            return process
        self.finish(process)
        return None

    def finish(self, process: subprocess.Popen[str], code: int = 0, says: str = "") -> str:
        try:
            output, messages = process.communicate(timeout=TIME_LIMIT)
        finally:
            process.kill()
        if process.returncode != code or says not in messages or "panicked" in messages:
            raise Failure(
                f"{self}: {process.args!r} exited {process.returncode}, not {code} with {says!r}:\n{messages}"
            )
        return output

    def json(self, *arguments: str) -> Any:
        return json.loads(self.finish(self.start([*arguments, "--output", "json"])))

    def rows(self) -> Rows:
        process = self.start(["show", "p.yaml", "--output", "json"])
        output, messages = process.communicate(timeout=TIME_LIMIT)
        if process.returncode and "does not exist in" not in messages:
            raise Failure(f"{self}: a reader failed: {messages}")
        self.tally.reads += 1
        return tuple(sorted((row["id"], row["day"], row["ver"], row["origin"]) for row in json.loads(output or "[]")))

    def expect(self, *allowed: Rows, when: str) -> None:
        found = self.rows()
        if found not in allowed:
            ours, theirs = collections.Counter(found), collections.Counter(allowed[-1])
            self.tally.wrong_rows += (ours - theirs).total() + (theirs - ours).total()
            raise Failure(f"{self}: {when}: lost {list(theirs - ours)[:5]}, extra {list(ours - theirs)[:5]}")

    def apply(self, batch: Batch) -> None:
        self.finish(self.start(self.load(batch)))
        self.model.apply(batch)

    def loads_in_order(self) -> list[str]:
        runs = sorted(self.json("history", "p.yaml"), key=lambda run: run["number"])
        return [run["source"].removesuffix(".csv") for run in runs if run["action"] == "load"]

    def __str__(self) -> str:
        return f"{self.strategy} on {self.sink}"
