"""`kill -9` at named points and at random moments, in loads and in compactions."""

import random
import signal
import time

from subject import Batch, Failure, Subject

POINTS = ["staged", "ddl-done", "before-commit", "after-commit"]
LEFTOVERS = {
    "sqlite": "SELECT name FROM sqlite_schema WHERE substr(name, 1, 4) = '_ml_'",
    "duckdb": "SELECT table_name FROM duckdb_tables() WHERE starts_with(table_name, '_ml_')",
    "postgres": "SELECT relname FROM pg_class WHERE starts_with(relname, '_ml_')",
}


def kill_once(subject: Subject, arguments: list[str], point: str | None, delay: float) -> bool:
    process = subject.pause_at(point, arguments) if point else subject.start(arguments)
    if process is None:
        return False
    time.sleep(0 if point else delay)
    process.kill()
    process.communicate()
    return process.returncode == -signal.SIGKILL


def crash(subject: Subject, rng: random.Random, kills: int) -> None:
    """Goes on until `kills` processes were really killed. The first dies while it creates the table."""
    goal, duration, names = subject.tally.kills + kills, 0.05, []
    for number in range(kills * 10):
        if subject.tally.kills == goal:
            break
        before = subject.model.rows()
        arguments = ["compact", "p.yaml"]
        if number == 0 or subject.model.options["type"] not in ("append-log", "side-table-join") or rng.random() < 0.65:
            batch = Batch.random(rng, f"b{number}", number * 4, rng.choice([12, 12, 400]))
            arguments = subject.load(batch)
            subject.model.apply(batch)
            names.append(batch.name)
        after, point = subject.model.rows(), rng.choice([*POINTS, None, None, None, None])
        subject.tally.kills += kill_once(subject, arguments, point, rng.uniform(0, duration))
        allowed = [before, after] if point is None else [after if point == "after-commit" else before]
        subject.expect(*allowed, when=f"killed at {point or 'a random moment'} of {arguments}")

        start = time.monotonic()
        subject.finish(subject.start(arguments))
        duration = max(time.monotonic() - start, duration * 0.8)
        subject.expect(after, when=f"after the rerun of {arguments}")
    if subject.loads_in_order() != names:
        raise Failure(f"{subject}: the history is {subject.loads_in_order()}, not {names}")
    check_leftovers(subject)


def check_leftovers(subject: Subject) -> None:
    """BigQuery's staging tables expire instead, which its own tests check."""
    # A server needs a moment to notice that a client is gone.
    for _ in range(50):
        if subject.sink not in LEFTOVERS or not (left := subject.json("query", LEFTOVERS[subject.sink])):
            return
        time.sleep(0.1)
    raise Failure(f"{subject}: dead runs left {left}")
