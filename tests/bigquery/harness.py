"""Drives the binary as a user would, against any dataset."""

import dataclasses
import hashlib
import json
import os
import pathlib
import subprocess
from typing import Any

REPOSITORY = pathlib.Path(__file__).resolve().parents[2]
KEYED = ["upsert", "append-log", "side-table-join"]
APPENDING = KEYED[1:]


def cell(value: object) -> str:
    if isinstance(value, bool | list | dict):
        return json.dumps(value, separators=(",", ":"), ensure_ascii=False)
    return "<null>" if value is None else str(value)


def with_options(sink: str, options: str) -> str:
    return f"{sink}{'&' if '?' in sink else '?'}{options}" if options else sink


@dataclasses.dataclass
class Pipeline:
    """One pipeline in a scratch folder, with a table of its own. Batches are given as lines."""

    binary: str
    sink: str
    folder: pathlib.Path
    table: str
    strategy: dict[str, Any]
    target: dict[str, Any]
    source: dict[str, Any]
    checks: dict[str, Any]

    def start(self, verb: str, *arguments: str, pause_at: str = "") -> subprocess.Popen[str]:
        spec = {
            "name": "orders",
            "source": self.source if {"table", "sql"} & set(self.source) else {"path": "batch.csv", **self.source},
            "target": {"table": self.table, **self.target},
            "strategy": self.strategy,
            "checks": self.checks,
        }
        # A file never changes, since a run that was started earlier may still have to read it.
        text = json.dumps(spec, ensure_ascii=False).encode()
        file = self.folder / f"{hashlib.sha256(text).hexdigest()[:12]}.yaml"
        if not file.exists():
            file.write_bytes(text)
        subject = [] if verb == "query" else [file.name]
        command = [self.binary, verb, *subject, *arguments, "--sink", self.sink, "--output", "json"]
        return subprocess.Popen(
            command,
            cwd=self.folder,
            env={**os.environ, "MERGELINE_PAUSE_AT": pause_at},
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            encoding="utf-8",
        )

    def batch(self, *lines: str) -> list[str]:
        """The arguments that load `lines`, which are JSON if they look like it and otherwise CSV."""
        if not lines:
            return []
        name = f"batch-{len(list(self.folder.glob('batch-*'))) + 1}.{'jsonl' if lines[0][0] == '{' else 'csv'}"
        (self.folder / name).write_text("\n".join(lines) + "\n", "utf-8")
        return ["--source", name]

    def paused(self, point: str, verb: str, *arguments: str) -> subprocess.Popen[str]:
        """A run that has reached `point`. Waiting for its result lets it go on."""
        process = self.start(verb, *arguments, pause_at=point)
        assert process.stderr
        assert any(line.startswith("paused at") for line in process.stderr), f"the run ended before {point}"
        return process

    def run(self, *lines: str, args: tuple[str, ...] = ()) -> Any:
        return report(self.start("run", *self.batch(*lines), *args))

    def plan(self, *lines: str) -> Any:
        return report(self.start("plan", *self.batch(*lines)))

    def refused(self, *lines: str, args: tuple[str, ...] = ()) -> str:
        return failure(self.start("run", *self.batch(*lines), *args))

    def compact(self, *arguments: str) -> Any:
        return report(self.start("compact", *arguments))

    def rows(self) -> list[str]:
        """What readers see, sorted, with the cells joined by `|`."""
        return sorted("|".join(map(cell, row.values())) for row in output(self.start("show")))

    def history(self) -> Any:
        return output(self.start("history"))

    def query(self, sql: str) -> Any:
        """Runs `sql`, in which `$t` stands for the table's name."""
        return output(self.start("query", sql.replace("$t", self.table)))

    def relations(self) -> list[str]:
        """The target's tables and views, with `$t` for its name."""
        tables = self.query("SELECT table_name FROM INFORMATION_SCHEMA.TABLES WHERE STARTS_WITH(table_name, '$t')")
        return sorted(row["table_name"].replace(self.table, "$t") for row in tables)


def output(process: subprocess.Popen[str]) -> Any:
    out, errors = process.communicate(timeout=900)
    assert process.returncode == 0, errors
    return json.loads(out or "null", parse_float=str)


def report(process: subprocess.Popen[str]) -> Any:
    (only,) = output(process)
    return only


def failure(process: subprocess.Popen[str], code: int = 1) -> str:
    out, errors = process.communicate(timeout=900)
    assert process.returncode == code, out + errors
    return errors
