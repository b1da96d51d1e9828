"""The sink's hints work when they are followed."""

from harness import failure


def test_a_target_of_the_other_mode_is_copied_to_a_new_one(pipeline):
    old = pipeline("append-log", primary_key="id")
    old.run("id,v", "1,a")
    new = pipeline("append-log", primary_key="id", sink_options="dml=false")
    assert "load a new target from this one with `source.table`" in new.refused("id,v", "2,b")
    new.source["table"] = old.table
    new.table += "_new"
    new.run()
    assert new.rows() == ["1|a"]


def test_an_upsert_that_was_refused_without_dml_runs_with_it(pipeline):
    assert "remove `dml: false`" in pipeline("upsert", primary_key="id", sink_options="dml=false").refused("id", "1")
    assert pipeline("upsert", primary_key="id").run("id", "1")["rows_written"] == 1


def test_a_table_is_compacted_once_its_row_policies_are_dropped(pipeline):
    target = pipeline("append-log", primary_key="id", sink_options="dml=false")
    target.run("id,v", "1,a", "1,b")
    target.query("CREATE ROW ACCESS POLICY few ON $t__log GRANT TO ('allAuthenticatedUsers') FILTER USING (id < 9)")
    assert "drop them, or do not compact" in failure(target.start("compact"))
    target.query("DROP ALL ROW ACCESS POLICIES ON $t__log")
    target.compact()
    assert target.query("SELECT v FROM $t__log") == [{"v": "b"}]


def test_a_range_fits_once_its_interval_is_raised(pipeline):
    bounds = {"start": 0, "end": 10_001, "interval": 1}
    target = pipeline("partition-replace", partition_by={"field": "id", "range": bounds})
    assert "raise its `interval`" in target.refused("id", "1")
    bounds["interval"] = 2
    assert target.run("id", "1")["rows_written"] == 1


def test_one_partition_is_compacted_after_the_whole_table_and_a_promise(pipeline):
    target = pipeline("append-log", primary_key="id", partition_by="day")
    target.run("id,day", "1,2025-03-01")
    errors = failure(target.start("compact", "--partition", "2025-03-01"), code=2)
    assert "leave out --partition" in errors and "`stable_partitions: true` after that" in errors
    target.compact()
    target.strategy["stable_partitions"] = True
    assert target.compact("--partition", "2025-03-01")["status"] == "applied"
