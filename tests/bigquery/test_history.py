"""The figures of a run record, which the sink fills in without reading a table for them."""

import re

import pytest
from analyzer import Analyzer
from harness import APPENDING
from proxy import BILLED_PER_JOB

DELETES = {"order_by": "ver", "delete_column": "deleted"}
FIRST = ["id,day,ver", "1,2025-03-01,1", "2,2025-03-01,1", "3,2025-03-01,1", "4,2025-03-02,1"]


def counts(run):
    return run["rows_written"], run["rows_deleted"]


def last_counts(target):
    return counts(target.history()[0])


@pytest.mark.parametrize("replace_with", ["merge", "delete_insert"])
def test_a_replacement_counts_the_new_rows_and_the_old(pipeline, replace_with):
    options = {"partition_by": "day", "sink_options": f"replace_with={replace_with}"}
    target = pipeline("partition-replace", **options)
    assert counts(target.run(*FIRST)) == last_counts(target) == (4, 0)
    assert counts(target.run(FIRST[0], "5,2025-03-01,2")) == last_counts(target) == (1, 3)
    assert counts(target.run(FIRST[0], args=("--partition", "2025-03-02"))) == last_counts(target) == (0, 1)

    query = "SELECT id, DATE '2025-03-01' AS day, 3 AS ver FROM UNNEST([6, 7]) AS id"
    assert counts(pipeline("partition-replace", source={"sql": query}, **options).run()) == (2, 1)
    assert last_counts(target) == (2, 1)


def test_an_upsert_counts_the_rows_that_won(pipeline):
    target = pipeline("upsert", DELETES, primary_key="id", partition_by="day")
    target.run(*FIRST, "9,,1")
    assert counts(target.run(FIRST[0], "1,2025-03-02,2", "2,2025-03-01,0", "5,2025-03-01,1")) == (2, 0)
    assert last_counts(target) == (2, 0)
    # A key in the NULL partition takes the script's other branch.
    assert counts(target.run(FIRST[0], "9,2025-03-01,2")) == last_counts(target) == (1, 0)


def test_a_count_that_would_cost_a_scan_is_left_out_of_history_but_not_of_the_report(pipeline):
    target = pipeline("upsert", {**DELETES, "forget_deletes_after": "0s"}, primary_key="id")
    target.run(*FIRST)
    assert counts(target.run("id,day,ver,deleted", "1,,2,true", "2,,2,", "5,,1,")) == (2, 1)
    assert last_counts(target) == (None, None)
    assert counts(target.compact()) == last_counts(target) == (0, 1)


def test_rejected_rows_are_never_counted_as_written(pipeline):
    target = pipeline("partition-replace", source={"on_bad_row": "quarantine"}, partition_by="day")
    target.run(*FIRST)
    assert counts(target.run(FIRST[0], "5,2025-03-01,2", "6,someday,2")) == (1, 3)
    assert last_counts(target) == (None, None)


@pytest.mark.parametrize("dml", ["true", "false"])
@pytest.mark.parametrize("strategy", APPENDING)
def test_an_append_counts_its_rows(pipeline, strategy, dml):
    target = pipeline(strategy, DELETES, primary_key="id", sink_options=f"dml={dml}")
    assert counts(target.run(*FIRST)) == last_counts(target) == (4, 0)
    target.compact()
    assert last_counts(target) == (None, None)


@pytest.mark.parametrize("dml", ["true", "false"])
def test_a_run_records_its_time_and_what_its_earlier_jobs_were_billed(pipeline, proxy, dml):
    target = pipeline("append-log", primary_key="id", sink_options=f"dml={dml}")
    target.run(*FIRST)
    report = target.run(*FIRST)
    recorded = target.history()[0]
    assert 0 < float(recorded["seconds"]) <= float(report["seconds"])
    assert recorded["bytes_billed"] == report["bytes_billed"] - BILLED_PER_JOB > 0


def test_counting_reads_no_table_and_the_service_is_asked_for_the_scripts_own_bytes(pipeline, proxy):
    pipeline("partition-replace", partition_by="day").run(*FIRST)
    (job,) = proxy.sent("commit")
    counting = re.findall(r"SET _ml_rows_.*", job.sql)
    assert counting and not any("SELECT" in statement for statement in counting)

    # Behind an `endpoint` the sink leaves this term out, since an emulator need not know it.
    for_the_service = job.sql.replace("@bytes_billed", "(@bytes_billed + @@script.bytes_billed)")
    assert for_the_service != job.sql
    assert Analyzer(proxy.schemas).rejections(for_the_service, job.query["queryParameters"]) == []
