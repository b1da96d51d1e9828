"""Options that give scripts a shape of their own, so that the emulator and the analyzer see those too."""

import pytest
from harness import KEYED

VERSIONED = {"order_by": "ver", "delete_column": "deleted"}


@pytest.mark.parametrize(
    ("strategy", "sink_options"),
    [("upsert", ""), ("upsert", "replace_with=delete_insert"), ("append-log", ""), ("side-table-join", "dml=false")],
)
def test_old_deletes_are_forgotten(pipeline, strategy, sink_options):
    options = {**VERSIONED, "forget_deletes_after": "0s"}
    target = pipeline(strategy, options, primary_key="id", sink_options=sink_options)
    target.run("id,ver,deleted", "1,5,true", "2,5,false")
    target.compact()
    target.run("id,ver", "1,3")
    assert target.rows() == ["1|3", "2|5"]


@pytest.mark.parametrize(("strategy", "dml"), [*((strategy, "true") for strategy in KEYED), ("append-log", "false")])
def test_partial_updates_find_keys_in_any_partition(pipeline, strategy, dml):
    by_year = {"field": "day", "granularity": "year"}
    options = {"partial_updates": True}
    target = pipeline(strategy, options, primary_key="id", partition_by=by_year, sink_options=f"dml={dml}")
    target.run("id,day,v", "1,2024-03-01,a", "2,,b")
    target.run("id,day", "1,2025-03-01", "2,2025-03-01")
    assert target.rows() == ["1|2025-03-01|a", "2|2025-03-01|b"]


def test_a_query_is_held_to_an_adopted_tables_bounds(pipeline):
    def target(price, code, doc):
        sql = f"SELECT 1 AS id, {price} AS price, '{code}' AS code, '{doc}' AS doc"
        return pipeline("upsert", source={"sql": sql}, primary_key="id")

    fitting = target(999.5, "abc", "[1]")
    fitting.query("CREATE TABLE $t (id INT64, price NUMERIC(5, 2), code STRING(3), doc JSON)")
    fitting.run()
    assert "`price`" in target(0.125, "a", "1").refused()
    assert "`price`" in target(1000, "a", "1").refused()
    assert "`code`" in target(1, "abcd", "1").refused()
    assert "`doc`" in target(1, "a", "{").refused()
    assert fitting.rows() == ["1|999.5|abc|[1]"]


def test_only_new_files_are_loaded(pipeline):
    target = pipeline("append-log", source={"path": "batch-*.csv", "only_new_files": True}, primary_key="id")
    target.batch("id", "1")
    target.run()
    target.batch("id", "2")
    assert (target.run()["rows_read"], target.run()["status"], target.rows()) == (1, "nothing_to_do", ["1", "2"])


def test_a_target_may_be_in_another_dataset(pipeline, proxy):
    target = pipeline("side-table-join", primary_key="id")
    target.query("CREATE SCHEMA $t_elsewhere")
    target.table += "_elsewhere.orders"
    target.run("id,v", "1,a")
    target.compact()
    assert target.query("SELECT v FROM $t__base") == [{"v": "a"}]
