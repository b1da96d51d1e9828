"""Fixtures for the tests that `scripts/compatibility` runs: a released binary, today's, and the sinks."""

import os
import pathlib

import pytest
from target import Mergeline


def pytest_addoption(parser):
    parser.addoption("--binary", required=True, help="today's mergeline")
    parser.addoption("--released-binary", required=True, help="the mergeline of a release")
    parser.addoption("--released-source", required=True, type=pathlib.Path, help="the files of that release")


@pytest.fixture
def sink_url(sink, tmp_path):
    if sink in ("sqlite", "duckdb"):
        return f"{sink}:{tmp_path}/store.{sink}"
    if sink == "bigquery-without-dml":
        return os.environ["MERGELINE_TEST_BIGQUERY"] + "&dml=false"
    return os.environ[f"MERGELINE_TEST_{sink.upper()}"]


@pytest.fixture
def released(request, sink_url, tmp_path):
    return Mergeline(request.config.option.released_binary, sink_url, tmp_path)


@pytest.fixture
def today(request, sink_url, tmp_path):
    return Mergeline(request.config.option.binary, sink_url, tmp_path)
