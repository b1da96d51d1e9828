"""A binary as a user drives it, and a target that several binaries take turns on."""

import dataclasses
import json
import os
import pathlib
import subprocess
import uuid
from typing import Any

TIME_LIMIT = 300
HEADER = "id,day,v,amount,ver,gone"
FIRST = ["1,2025-03-01,a,1,1,", "2,2025-03-02,b,1,1,", "3,2025-03-02,c,12345678901234567.123456789,1,"]
SECOND = ["1,2025-03-01,changed,2.5,2,", "2,2025-03-02,deleted,,5,true"]
BAD_ROW = "4,someday,bad,1,1,"
# One row ties with a stored one and wins. The other is older than a delete, which must be remembered.
LATE = ["1,2025-03-01,tied,2.5,2,", "2,2025-03-02,late,1,3,"]
QUERY = "SELECT 7 AS id, '2025-03-07' AS day, 'copied' AS v, 7 AS amount, 1 AS ver, FALSE AS gone"


@dataclasses.dataclass
class Mergeline:
    binary: str
    sink: str
    folder: pathlib.Path

    def start(self, *arguments: str, pause_at: str = "") -> subprocess.Popen[str]:
        return subprocess.Popen(
            [self.binary, *arguments, "--output", "json"],
            cwd=self.folder,
            env={**os.environ, "MERGELINE_SINK": self.sink, "MERGELINE_PAUSE_AT": pause_at},
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
        )

    def json(self, *arguments: str) -> Any:
        process = self.start(*arguments)
        output, errors = process.communicate(timeout=TIME_LIMIT)
        assert process.returncode == 0, f"{self.binary} {arguments}: {errors}"
        return json.loads(output, parse_float=str)

    def report(self, *arguments: str) -> Any:
        (report,) = self.json(*arguments)
        return report

    def refusal(self, *arguments: str) -> str:
        process = self.start(*arguments)
        output, errors = process.communicate(timeout=TIME_LIMIT)
        assert process.returncode == 1, f"{self.binary} {arguments}: {output}{errors}"
        return errors

    def kill_at(self, point: str, *arguments: str) -> None:
        with self.start(*arguments, pause_at=point) as process:
            assert process.stderr
            messages = []
            for line in process.stderr:
                if line == f"paused at {point}\n":
                    return process.kill()
                messages.append(line)
        raise AssertionError(f"the run ended before {point}: {''.join(messages)}")


class Target:
    """A table that one pipeline feeds from a landing folder, and another from a query.

    Without DML there are no batch ids, landing folders or rejects, so each file is named on the command line.
    """

    def __init__(self, folder: pathlib.Path, strategy: str, has_dml: bool) -> None:
        self.folder, self.strategy, self.has_dml = folder, strategy, has_dml
        self.table = f"t_{uuid.uuid4().hex[:10]}"
        self.is_keyed = strategy != "partition-replace"
        self.pipeline = ""
        (folder / "in").mkdir()
        self.place_pipeline("orders.yaml")
        self.write_pipeline("copy.yaml", {"sql": QUERY})

    def write_pipeline(self, file: str, source: dict[str, Any]) -> None:
        target = {"table": self.table, "partition_by": "day", "columns": {"amount": "numeric", "gone": "bool"}}
        strategy = {"type": self.strategy}
        if self.is_keyed:
            target |= {"primary_key": "id", "columns": {"amount": "numeric"}}
            strategy |= {"order_by": "ver", "delete_column": "gone"}
        (self.folder / file).parent.mkdir(exist_ok=True)
        (self.folder / file).write_text(json.dumps({"source": source, "target": target, "strategy": strategy}))

    def place_pipeline(self, file: str) -> None:
        """Moves the pipeline of the landing folder to `file`, whose name is also the pipeline's."""
        if self.pipeline:
            (self.folder / self.pipeline).unlink()
        self.pipeline = file
        options = {"only_new_files": True, "on_bad_row": "quarantine"} if self.has_dml else {}
        self.write_pipeline(file, {"path": "../" * file.count("/") + "in/*.csv", **options})

    def land(self, name: str, lines: list[str]) -> list[str]:
        """Puts a file into the landing folder, and gives the command that loads it."""
        (self.folder / "in" / name).write_text("\n".join([HEADER, *lines, ""]))
        return ["run", self.pipeline, *([] if self.has_dml else ["--source", f"in/{name}"])]

    def fill(self, mergeline: Mergeline) -> None:
        """Leaves batch ids, loaded files, a reject and a remembered delete, as far as the sink has them."""
        mergeline.report(*self.land("1.csv", FIRST), *self.batch_id("first"))
        mergeline.report(*self.land("2.csv", SECOND + [BAD_ROW] * self.has_dml))
        mergeline.report("compact", self.pipeline)
        mergeline.report("run", "copy.yaml", *self.batch_id("copied"))

    def batch_id(self, name: str) -> list[str]:
        return ["--batch-id", name] if self.has_dml else []

    def values_after_late_rows(self) -> list[str]:
        return ["c", "copied", "tied"] if self.is_keyed else ["copied", "late", "tied"]

    def rows(self, mergeline: Mergeline) -> Any:
        return sorted(mergeline.json("show", self.pipeline), key=lambda row: row["v"])

    def values(self, mergeline: Mergeline) -> list[str]:
        return [row["v"] for row in self.rows(mergeline)]

    def history(self, mergeline: Mergeline) -> Any:
        """The oldest run first."""
        return mergeline.json("history", self.pipeline)[::-1]

    def helper(self, mergeline: Mergeline, role: str) -> Any:
        return mergeline.json("query", f"SELECT * FROM {self.table}__{role}")

    def format(self, mergeline: Mergeline) -> int:
        (state,) = self.helper(mergeline, "state")
        return int(state["format"])
