"""A commit that a rival has overtaken is sent again with the same staged rows, and checked under the lock."""

import pytest
from harness import failure, report

UNIQUE = {"unique": ["email"]}
HALF = {"max_removed_share": 0.5}
KEYED_MODES = [("upsert", "dml=true"), ("side-table-join", "dml=true"), ("append-log", "dml=false")]


def overtaken(target, lines, rivals_lines):
    """A run of `lines` that has passed its checks, and before whose commit a rival has committed."""
    process = target.paused("before-commit", "run", *target.batch(*lines))
    target.run(*rivals_lines)
    return process


def staging_tables(proxy):
    return sum(request.method == "POST" and request.path.endswith("/tables") for request in proxy.requests)


@pytest.mark.parametrize(("strategy", "mode"), KEYED_MODES)
def test_a_rival_that_breaks_no_check_costs_no_second_upload(pipeline, proxy, strategy, mode):
    checks = UNIQUE | HALF
    target = pipeline(strategy, {"delete_column": "gone"}, primary_key="id", sink_options=mode, checks=checks)
    target.run("id,email", "1,a", "2,b")
    report(overtaken(target, ["id,email,gone", "1,,true", "3,c,"], ["id,email", "4,d"]))
    assert staging_tables(proxy) == 3
    assert (target.rows(), len(target.history())) == (["2|b", "3|c", "4|d"], 3)


@pytest.mark.parametrize(("strategy", "mode"), KEYED_MODES)
def test_a_rival_that_takes_a_unique_value_refuses_the_batch(pipeline, strategy, mode):
    target = pipeline(strategy, primary_key="id", sink_options=mode, checks=UNIQUE)
    target.run("id,email", "1,a")
    assert "unique" in failure(overtaken(target, ["id,email", "2,b"], ["id,email", "3,b"]))
    assert target.rows() == ["1|a", "3|b"]


def test_a_partition_is_held_to_its_share_of_the_rows_that_a_rival_left(pipeline, proxy):
    target = pipeline("partition-replace", partition_by="day", checks=HALF)
    target.run("id,day", "1,2025-03-01", "2,2025-03-01")
    batch = ["id,day", "3,2025-03-01", "4,2025-03-02"]
    report(overtaken(target, batch, ["id,day", "5,2025-03-09"]))
    assert staging_tables(proxy) == 3

    errors = failure(overtaken(target, batch, ["id,day", "6,2025-03-01", "7,2025-03-01", "8,2025-03-01"]))
    assert "would lose 2 of 3 rows" in errors
    assert [row.split("|")[0] for row in target.rows()] == list("45678")


def test_a_landing_folder_gives_way_only_to_a_rival_that_loaded_its_files(pipeline, proxy):
    landing = pipeline("append-log", source={"path": "batch-*.csv", "only_new_files": True}, primary_key="id")
    landing.batch("id", "1")
    landing.run()
    landing.batch("id", "2")
    process = landing.paused("before-commit", "run")
    landing.compact()
    staged = staging_tables(proxy)
    assert (report(process)["status"], staging_tables(proxy)) == ("applied", staged)

    landing.batch("id", "3")
    process = landing.paused("before-commit", "run")
    landing.run()
    assert report(process)["status"] == "nothing_to_do"
    assert landing.query("SELECT id FROM $t__log ORDER BY id") == [{"id": 1}, {"id": 2}, {"id": 3}]
