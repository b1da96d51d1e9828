"""`dml: false`: appends by job, and compaction by overwriting."""

import re
import time

import pytest
from harness import APPENDING, failure, report
from wire import Reply

OPTIONS = {"order_by": "ver", "delete_column": "deleted"}
HEADER = "id,day,v,ver,deleted"


@pytest.fixture
def make(pipeline):
    return lambda strategy, options=None, **target: pipeline(
        strategy, options, primary_key="id", sink_options="dml=false", **target
    )


def overwrites(job):
    return job.query.get("writeDisposition", "").startswith("WRITE_TRUNCATE")


def stored(target):
    table = "$t__log" if target.strategy["type"] == "append-log" else "$t__changes"
    return target.query(f"SELECT COUNT(*) AS n FROM {table}")[0]["n"]


@pytest.mark.parametrize("strategy", APPENDING)
def test_readers_see_the_same_through_compactions(make, strategy):
    target = make(strategy, OPTIONS, partition_by="day")
    target.run(HEADER, "1,2025-03-01,a,1,", "2,2025-03-01,b,1,", "3,2025-03-02,c,5,")
    target.compact()
    target.run(HEADER, "1,2025-03-03,moved,2,", "2,,,2,true", "3,2025-03-02,late,4,")
    wanted, before = ["1|2025-03-03|moved|2", "3|2025-03-02|c|5"], stored(target)
    assert target.rows() == wanted
    target.compact()
    assert stored(target) < before
    target.run(HEADER, "2,2025-03-01,revived,1,")
    assert target.rows() == wanted
    assert [run["number"] for run in target.history()] == sorted({run["number"] for run in target.history()})[::-1]


@pytest.mark.parametrize("strategy", APPENDING)
def test_one_partition_is_compacted_alone(make, strategy):
    target = make(strategy, {**OPTIONS, "stable_partitions": True}, partition_by="day")
    target.run(HEADER, "1,2025-03-01,a,1,", "2,2025-03-02,b,1,")
    target.run(HEADER, "1,2025-03-01,c,2,", "2,2025-03-02,d,2,")
    target.compact("--partition", "2025-03-01")
    assert target.rows() == ["1|2025-03-01|c|2", "2|2025-03-02|d|2"]
    assert stored(target) == (3 if strategy == "append-log" else 2)


@pytest.mark.parametrize(
    ("partition_by", "value", "partition", "decorator"),
    [
        ("at", "2025-03-01", "2025-03-01", "$20250301"),
        ({"field": "at", "granularity": "hour"}, "2025-03-01T09:30:00Z", "2025-03-01T09", "$2025030109"),
        ({"field": "at", "granularity": "month"}, "2025-03-09", "2025-03", "$202503"),
        ({"field": "at", "range": {"start": 0, "end": 100, "interval": 10}}, "42", "40", "$40"),
        pytest.param({"field": "at", "timezone": "Asia/Tokyo"}, "2025-03-01T01:00:00Z", "2025-03-01", "", id="local"),
        pytest.param("at", "1959-12-31", "1959-12-31", "", id="unpartitioned"),
    ],
)
def test_a_decorator_is_used_only_where_it_names_the_same_rows(make, proxy, partition_by, value, partition, decorator):
    target = make("append-log", {"stable_partitions": True}, partition_by=partition_by)
    target.run("id,at", f"1,{value}")
    if "range" in partition_by:
        # The emulator forgets the ranges that DDL gives.
        ranges = {"field": "at", "range": {key: str(n) for key, n in partition_by["range"].items()}}
        proxy.table_facts[f"{target.table}__log"] = {"timePartitioning": None, "rangePartitioning": ranges}
    target.compact("--partition", partition)
    (overwrite,) = filter(overwrites, proxy.jobs.values())
    assert overwrite.query["destinationTable"]["tableId"] == f"{target.table}__log{decorator}"
    assert target.rows() == [f"1|{value}"]
    assert not any(re.search(r"\b(INSERT|UPDATE|DELETE|MERGE)\b", job.sql) for job in proxy.jobs.values())


def test_an_overwrite_keeps_the_schema(make):
    target = make("append-log")
    target.run("id,v", "1,a")
    target.query("ALTER TABLE $t__log ALTER COLUMN v SET OPTIONS (description = 'kept')")
    target.compact()
    paths = "INFORMATION_SCHEMA.COLUMN_FIELD_PATHS WHERE table_name = '$t__log' AND column_name = 'v'"
    assert target.query(f"SELECT description FROM {paths}") == [{"description": "kept"}]


@pytest.mark.parametrize("strategy", APPENDING)
def test_an_append_waits_for_a_running_overwrite(make, proxy, strategy):
    target = make(strategy)
    target.run("id,v", "1,a")
    append = target.paused("ddl-done", "run", *target.batch("id,v", "2,b"))

    def let_the_append_go():
        append.stdin.write("\n")
        append.stdin.flush()
        time.sleep(3)

    proxy.on_job(overwrites, lambda job: proxy.execute(job, while_running=let_the_append_go))
    compaction = target.start("compact")
    while not any(job.done.is_set() for job in list(proxy.jobs.values()) if overwrites(job)):
        assert compaction.poll() is None
        time.sleep(0.1)
    report(append)
    report(compaction)
    assert target.rows() == ["1|a", "2|b"]


def test_an_append_that_takes_no_number_is_lost_to_an_overwrite(make, proxy):
    target = make("append-log")
    target.run("id,v", "1,a")
    log = f"shop.{target.table}__log"
    foreign = f"INSERT INTO {log} SELECT * REPLACE (2 AS id) FROM {log}"
    proxy.on_job(overwrites, lambda job: proxy.execute(job, while_running=lambda: proxy.sql(foreign)))
    target.compact()
    assert target.rows() == ["1|a"]


@pytest.mark.parametrize("strategy", APPENDING)
def test_a_compaction_that_loses_its_number_starts_again(make, strategy):
    target = make(strategy)
    target.run("id,v", "1,a")
    compaction = target.paused("before-commit", "compact")
    appended = target.run("id,v", "2,b")
    assert report(compaction)["commit"] > appended["commit"]
    assert target.rows() == ["1|a", "2|b"]


def test_an_append_that_was_lost_sight_of_is_not_repeated(make, proxy):
    def first_write(request):
        return re.search(r"mergeline_write_\w+_1\b", request.path + request.body.decode(errors="replace"))

    target = make("append-log")
    denied = Reply.error(403, "accessDenied", "Access Denied: Job")
    proxy.on_call(lambda request: request.method == "POST" and first_write(request), lambda _, go: go() and None)
    proxy.on_call(lambda r: r.method == "GET" and first_write(r) and proxy.sent("commit"), lambda *_: denied)
    target.run("id,v", "1,a")
    assert (stored(target), len(target.history())) == (1, 1)


def test_a_failed_job_spends_its_number(make, proxy):
    proxy.on_job(lambda job: job.step == "commit", lambda job: job.fail("backendError", "Retrying may help"))
    target = make("append-log")
    assert (target.run("id,v", "1,a")["commit"], stored(target)) == (2, 1)


def test_a_streaming_buffer_stops_an_overwrite(make, proxy):
    target = make("append-log")
    target.run("id,v", "1,a")
    proxy.table_facts[f"{target.table}__log"] = {"streamingBuffer": {"estimatedRows": "1"}}
    assert "streaming buffer" in failure(target.start("compact"))
    assert not any(map(overwrites, proxy.jobs.values()))


def test_partitions_by_ingestion_time_stop_an_overwrite(make, proxy):
    target = make("append-log")
    target.run("id,v", "1,a")
    proxy.table_facts[f"{target.table}__log"] = {"timePartitioning": {"type": "DAY"}}
    assert "ingestion time" in failure(target.start("compact"))
    assert not any(map(overwrites, proxy.jobs.values()))


def test_a_record_outlasts_a_rate_limit(make, proxy):
    def is_record(job):
        return job.query.get("destinationTable", {}).get("tableId", "").endswith("__runs")

    proxy.on_job(is_record, lambda job: job.fail("rateLimitExceeded", "too many table update operations"), times=4)
    target = make("append-log")
    target.run("id,v", "1,a")
    assert len(target.history()) == 1


def test_row_policies_stop_an_overwrite(make, proxy):
    target = make("append-log")
    target.run("id,v", "1,a")
    target.query("CREATE ROW ACCESS POLICY few ON $t__log GRANT TO ('allAuthenticatedUsers') FILTER USING (id < 9)")
    assert "row access policies" in failure(target.start("compact"))
    assert not any(map(overwrites, proxy.jobs.values()))


def test_what_needs_a_transaction_is_refused(make):
    assert "dml: false" in make("upsert").refused("id,v", "1,a")
    assert "--batch-id" in make("append-log").refused("id,v", "1,a", args=("--batch-id", "monday"))
    assert "only_new_files" in make("append-log", source={"only_new_files": True}).refused("id,v", "1,a")
    assert "quarantine" in make("append-log", source={"on_bad_row": "quarantine"}).refused("id,v", "1,a")
    assert make("upsert").relations() == []


@pytest.mark.parametrize(("first", "second"), [("true", "false"), ("false", "true")])
def test_the_modes_do_not_mix(pipeline, first, second):
    pipeline("append-log", primary_key="id", sink_options=f"dml={first}").run("id,v", "1,a")
    errors = pipeline("append-log", primary_key="id", sink_options=f"dml={second}").refused("id,v", "1,b")
    assert f"was written with `dml: {first}`" in errors


def test_compaction_keeps_the_values_of_a_column_with_a_default(make):
    target = make("side-table-join")
    target.query("CREATE TABLE $t_base (id INT64, origin STRING DEFAULT 'default', v STRING)")
    target.query("INSERT INTO $t_base VALUES (1, 'old', 'a'), (2, 'old', 'b')")
    target.strategy["base_table"] = f"{target.table}_base"
    target.run("id,origin,v", "2,given,c", "3,given,d")
    target.compact()
    assert (target.rows(), stored(target)) == (["1|old|a", "2|given|c", "3|given|d"], 0)
