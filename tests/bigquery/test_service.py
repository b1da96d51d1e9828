"""What only BigQuery itself can show. These run with --dataset, and each fills a table of 800 MB."""

import pytest
from harness import APPENDING, report

pytestmark = pytest.mark.service

DAYS, ROWS_A_DAY, ROW_BYTES = 40, 20_000, 1000
TABLE_BYTES = DAYS * ROWS_A_DAY * ROW_BYTES
HISTORY = f"""
    SELECT n AS id, DATE_ADD('2025-01-01', INTERVAL MOD(n, {DAYS}) DAY) AS day, REPEAT('x', {ROW_BYTES}) AS v
    FROM UNNEST(GENERATE_ARRAY(1, {DAYS * ROWS_A_DAY})) AS n
"""
FIRST_DAY = f"{DAYS},2025-01-01,new"


def filled(pipeline, strategy, options=None, **rest):
    key = {} if strategy == "partition-replace" else {"primary_key": "id"}
    pipeline(strategy, options, {"sql": HISTORY}, partition_by="day", **key, **rest).run()
    return pipeline(strategy, options, partition_by="day", **key, **rest)


def assert_pruned(done):
    """One partition is a fortieth of the table. The rest is room for the 10 MiB that each statement costs."""
    assert 0 < done["bytes_billed"] < TABLE_BYTES / 3


@pytest.mark.parametrize(
    ("strategy", "options", "sink_options"),
    [
        ("partition-replace", {}, ""),
        ("partition-replace", {}, "replace_with=delete_insert"),
        ("upsert", {}, ""),
        ("upsert", {"stable_partitions": True}, ""),
        ("append-log", {}, ""),
        ("side-table-join", {}, ""),
    ],
)
def test_the_bill_follows_the_batch(pipeline, strategy, options, sink_options):
    assert_pruned(filled(pipeline, strategy, options, sink_options=sink_options).run("id,day,v", FIRST_DAY))


@pytest.mark.parametrize("strategy", ["partition-replace", "upsert"])
def test_the_null_partition_prunes_and_meets_a_required_filter(pipeline, strategy):
    target = filled(pipeline, strategy)
    target.query("ALTER TABLE $t SET OPTIONS (require_partition_filter = TRUE)")
    target.run("id,day,v", "0,,old")
    assert_pruned(target.run("id,day,v", "0,,new", FIRST_DAY))


@pytest.mark.parametrize("dml", ["true", "false"])
@pytest.mark.parametrize("strategy", APPENDING)
def test_one_partition_compacts_and_reads_alone(pipeline, strategy, dml):
    target = filled(pipeline, strategy, {"stable_partitions": True}, sink_options=f"dml={dml}")
    target.run("id,day,v", FIRST_DAY)
    assert_pruned(target.compact("--partition", "2025-01-01"))
    target.sink += f"&maximum_bytes_billed={TABLE_BYTES // 3}"
    assert target.query("SELECT COUNT(v) AS n FROM $t WHERE day = '2025-01-01'") == [{"n": ROWS_A_DAY}]


def test_the_estimate_is_about_one_partition(pipeline):
    estimate = filled(pipeline, "partition-replace").plan("id,day,v", FIRST_DAY)["estimated_bytes"]
    assert TABLE_BYTES / DAYS <= estimate < 2 * TABLE_BYTES / DAYS


def test_the_cap_stops_a_script_and_rolls_it_back(pipeline):
    filled(pipeline, "partition-replace")
    capped = pipeline("partition-replace", partition_by="day", sink_options=f"maximum_bytes_billed={TABLE_BYTES // 4}")
    every_day = [f"1,2025-01-{day:02},new" for day in range(1, 32)]
    assert "maximum_bytes_billed" in capped.refused("id,day,v", *every_day)
    assert capped.query("SELECT COUNT(*) AS n FROM $t") == [{"n": DAYS * ROWS_A_DAY}]


@pytest.mark.parametrize("dml", ["true", "false"])
def test_no_append_is_lost_to_a_slow_compaction(pipeline, dml):
    target = filled(pipeline, "append-log", sink_options=f"dml={dml}")
    compaction = target.start("compact")
    appends = [target.start("run", *target.batch("id,day,v", f"-{n},2025-01-01,new")) for n in range(1, 5)]
    for process in [compaction, *appends]:
        report(process)
    assert target.query("SELECT COUNT(*) AS n FROM $t WHERE id < 0") == [{"n": 4}]
