"""The released example crate, `scd2/`, has the name of a built-in strategy, and goes on working all the same."""

import dataclasses
import pathlib
import shutil
import uuid

import pytest

CRATE = pathlib.Path(__file__).parent / "scd2"


def files(folder):
    paths = [path for path in folder.glob("*/*") if path.is_file()]
    return {path.relative_to(folder): path.read_bytes() for path in paths}


def test_it_is_as_it_was_released(request):
    assert files(CRATE) == files(request.config.option.released_source / "examples/scd2")


@pytest.mark.parametrize("sink", ["sqlite", "duckdb", "postgres"])
def test_it_wins_over_the_built_in_and_each_goes_on_with_the_others_table(request, today, tmp_path):
    plugin = dataclasses.replace(today, binary=request.config.option.plugin_binary)
    shutil.copy(CRATE / "scenarios/prices.csv", tmp_path)
    pipeline = (CRATE / "scenarios/prices.yaml").read_text()
    (tmp_path / "prices.yaml").write_text(pipeline.replace("price_history", f"t_{uuid.uuid4().hex[:10]}"))

    def prices_after(mergeline, change):
        (tmp_path / "change.csv").write_text(f"sku,day,price,note\ntea,{change},\n")
        mergeline.report("run", "prices.yaml", "--source", "change.csv")
        return [version["price"] for version in mergeline.json("show", "prices.yaml")]

    plugin.report("run", "prices.yaml")
    assert prices_after(plugin, "2025-03-09,5") == [4, 5]
    # Only the built-in finds a place for a late change.
    assert prices_after(plugin, "2025-02-01,3") == [4, 5]
    assert prices_after(today, "2025-02-01,3") == [3, 4, 5]
    # Each knows of the other's newest change, although it made no version.
    assert sorted(prices_after(today, "2025-03-06,6")) == [3, 4, 5, 5, 6]
    assert sorted(prices_after(today, "2025-03-20,5")) == [3, 4, 5, 5, 6]
    assert sorted(prices_after(plugin, "2025-03-15,7")) == [3, 4, 5, 5, 6]
    assert sorted(prices_after(plugin, "2025-03-21,7")) == [3, 4, 5, 5, 6, 7]


@pytest.mark.parametrize("sink", ["sqlite"])
def test_validate_refuses_a_check_that_it_cannot_support(request, today, tmp_path):
    plugin = dataclasses.replace(today, binary=request.config.option.plugin_binary)
    (tmp_path / "prices.yaml").write_text((CRATE / "scenarios/prices.yaml").read_text() + "checks: {unique: [price]}")
    assert today.json("validate")["pipelines"] == 1
    process = plugin.start("validate")
    assert "scd2 gives no preview" in process.communicate()[1] and process.returncode == 2
