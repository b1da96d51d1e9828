"""A store that a release wrote goes on under today's binary, which upgrades it in its first commit."""

import json
import uuid

import pytest
from target import FIRST, LATE, Target

FORMAT = 2
STRATEGIES = ["partition-replace", "upsert", "append-log", "side-table-join"]
LOCAL = ["sqlite", "duckdb", "postgres"]
RANGE = {"start": 0, "end": 100, "interval": 10}
EVERY_STORE = [(sink, strategy) for sink in [*LOCAL, "bigquery"] for strategy in STRATEGIES]
EVERY_STORE += [("bigquery-without-dml", strategy) for strategy in STRATEGIES[2:]]


@pytest.fixture
def target(sink, strategy, released, tmp_path):
    target = Target(tmp_path, strategy, has_dml=sink != "bigquery-without-dml")
    target.fill(released)
    return target


def as_released(history, released_history):
    """The runs that the release knew of, with the fields that it showed."""
    return [{field: run[field] for field in old} for run, old in zip(history, released_history, strict=False)]


def assert_nothing_is_applied_again(target, today):
    assert today.report("run", target.pipeline)["status"] == "nothing_to_do"
    first = today.report("run", target.pipeline, "--source", "in/1.csv", "--batch-id", "first")
    assert (first["status"], first["commit"]) == ("already_applied", 1)
    assert today.report("run", "copy.yaml", "--batch-id", "copied")["status"] == "already_applied"


def assert_views_would_stay(today, load):
    script = today.report("plan", *load[1:])["script"]
    assert script and not [statement for statement in script if " VIEW " in statement]


@pytest.mark.parametrize(("sink", "strategy"), EVERY_STORE)
def test_reading_leaves_a_store_alone_and_the_next_commit_upgrades_it(target, released, today):
    rows, history, state = target.rows(released), target.history(released), target.helper(released, "state")
    rejects = target.helper(released, "rejects") if target.has_dml else None

    assert target.rows(today) == rows
    assert as_released(target.history(today), history) == history
    if target.has_dml:
        assert_nothing_is_applied_again(target, today)
    load = target.land("3.csv", LATE)
    assert_views_would_stay(today, load)
    assert target.helper(released, "state") == state
    assert target.history(released) == history

    report = today.report(*load)
    assert (report["status"], report["rows_read"]) == ("applied", 2)
    assert target.format(today) == FORMAT
    assert target.values(today) == target.values_after_late_rows()
    *earlier, upgrade = target.history(today)
    assert len(earlier) == len(history) and as_released(earlier, history) == history
    assert (upgrade["number"], upgrade["rows_written"]) == (report["commit"], report["rows_written"])
    assert upgrade["number"] > history[-1]["number"] and upgrade["rows_written"] > 0
    if target.has_dml:
        assert_nothing_is_applied_again(target, today)
        assert "other content" in today.refusal(*load, "--source", "in/3.csv", "--batch-id", "first")
        assert as_released(target.helper(today, "rejects"), rejects) == rejects

    load = target.land("4.csv", FIRST[:1])
    assert_views_would_stay(today, load)
    for command in (load, ["compact", target.pipeline], ["history", target.pipeline]):
        assert f"stored format {FORMAT}" in released.refusal(*command)
    assert target.values(today) == target.values_after_late_rows()


@pytest.mark.parametrize(("sink", "strategy"), EVERY_STORE)
def test_a_kill_leaves_the_old_store_or_the_upgraded_one(target, released, today):
    rows, history = target.rows(released), target.history(released)
    load = target.land("3.csv", LATE)
    for point in ("staged", "ddl-done", "before-commit"):
        today.kill_at(point, *load)
        assert (target.rows(released), target.history(released)) == (rows, history), point

    # BigQuery's DDL is outside the transaction, so the release now meets columns that it does not know.
    released.report("run", "copy.yaml", *target.batch_id("copied-again"))
    history = target.history(released)

    today.kill_at("after-commit", *load)
    assert target.format(today) == FORMAT
    assert target.values(today) == target.values_after_late_rows()
    *earlier, upgrade = target.history(today)
    assert len(earlier) == len(history) and as_released(earlier, history) == history
    assert upgrade["rows_read"] == 2
    if target.has_dml:
        assert_nothing_is_applied_again(target, today)


@pytest.mark.parametrize(
    ("sink", "strategy", "file"),
    [(sink, "append-log", file) for sink in LOCAL for file in ("sales.yaml", "moved/orders.yaml", "moved/sales.yaml")]
    + [("sqlite", "partition-replace", "moved/sales.yaml"), ("bigquery", "upsert", "moved/sales.yaml")],
)
def test_renaming_or_moving_the_pipeline_during_the_upgrade_applies_nothing_again(target, today, file):
    target.place_pipeline(file)
    assert_nothing_is_applied_again(target, today)
    assert today.report(*target.land("3.csv", LATE))["rows_read"] == 2
    assert target.format(today) == FORMAT
    assert_nothing_is_applied_again(target, today)

    target.place_pipeline("elsewhere/purchases.yaml")
    assert_nothing_is_applied_again(target, today)
    assert target.values(today) == target.values_after_late_rows()


@pytest.mark.parametrize(("sink", "strategy"), [(sink, "append-log") for sink in LOCAL])
@pytest.mark.parametrize("command", [["compact", "orders.yaml"], ["run", "copy.yaml"]], ids=["compact", "rival"])
def test_an_upgrade_by_another_commit_keeps_the_pipelines_files_and_batch_ids(target, released, today, command):
    rows = target.rows(released)
    assert today.report(*command)["status"] == "applied"
    assert target.format(today) == FORMAT
    assert_nothing_is_applied_again(target, today)
    assert target.rows(today) == rows


@pytest.mark.parametrize("sink", LOCAL)
@pytest.mark.parametrize(
    "partition_by",
    [None, "moment", {"field": "moment", "timezone": "Asia/Tokyo"}, {"field": "id", "range": RANGE}],
    ids=["none", "utc", "local", "range"],
)
def test_a_querys_batch_id_holds_however_the_table_is_partitioned(released, today, tmp_path, partition_by):
    table = {"table": f"t_{uuid.uuid4().hex[:10]}", "primary_key": "id", "columns": {"moment": "timestamp"}}
    table |= {"partition_by": partition_by} if partition_by else {}
    sql = "SELECT ${id:-17} AS id, '2025-03-01T20:00:00Z' AS moment UNION ALL SELECT 500, '2025-03-09T01:00:00Z'"
    (tmp_path / "copy.yaml").write_text(json.dumps({"source": {"sql": sql}, "target": table, "strategy": "upsert"}))
    load = ["run", "copy.yaml", "--batch-id", "copied"]
    released.report(*load)
    assert today.report(*load)["status"] == "already_applied"
    assert "other content" in today.refusal(*load, "--var", "id=18")
