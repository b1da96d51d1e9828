"""Added columns, unchanged values, decimals and growing structs, where they meet the sink's own scripts."""

import json

import pytest
from wire import Reply

COMMIT = {"add": {"load": {"meta": "commit"}}}


@pytest.mark.parametrize(("strategy", "dml"), [("upsert", "true"), ("append-log", "false")])
def test_rows_get_the_number_of_their_commit(pipeline, strategy, dml):
    target = pipeline(strategy, source=COMMIT, sink_options=f"dml={dml}", primary_key="id", partition_by="day")
    target.run("id,day", "1,2025-03-01")
    assert target.plan("id,day", "2,2025-03-02")["status"] == "planned"
    number = target.run("id,day", "2,2025-03-02")["commit"]
    assert target.rows() == ["1|2025-03-01|1", f"2|2025-03-02|{number}"]


def test_an_unchanged_value_follows_its_row_to_another_partition(pipeline):
    options = {"order_by": "_position", "delete_column": "_deleted"}
    target = pipeline("upsert", options, {"envelope": "debezium"}, primary_key="id", partition_by="day")
    for lsn, day, body in [(1, "2025-03-01", "long"), (2, "2025-03-02", "__debezium_unavailable_value")]:
        target.run(json.dumps({"op": "u", "after": {"id": 1, "day": day, "body": body}, "source": {"lsn": lsn}}))
    assert target.query("SELECT day, body FROM $t") == [{"day": "2025-03-02", "body": "long"}]


def test_a_decimal_gets_the_narrower_of_the_two_types_that_holds_it(pipeline, proxy):
    target = pipeline("append", columns={"price": "numeric(5,2)", "rate": "numeric(38,18)"})
    assert "1.005" in target.refused("price,rate", "1.005,0")
    target.run("price,rate", "1.5,1e-18")
    assert "`price` NUMERIC(5, 2),\n  `rate` BIGNUMERIC(38, 18)" in proxy.sent("ddl")[0].sql
    assert target.rows() == ["1.5|0.000000000000000001"]


def test_a_field_is_added_once_even_if_the_table_was_changed_meanwhile(pipeline, proxy):
    target = pipeline("upsert", primary_key="id")
    target.run('{"id":1,"o":{"a":1}}')
    assert any("tables.patch" in statement for statement in target.plan('{"id":2,"o":{"b":2}}')["script"])
    outdated = Reply.error(412, "conditionNotMet", "Precondition check failed.")
    proxy.on_call(lambda request: request.method == "PATCH", lambda *_: outdated)
    target.run('{"id":2,"o":{"b":2}}')
    assert target.query("SELECT o.a, o.b FROM $t ORDER BY id") == [{"a": 1, "b": None}, {"a": None, "b": 2}]
