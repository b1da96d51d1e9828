"""Fixtures for the tests that `scripts/compatibility` runs: a released binary, today's, and the sinks."""

import json
import os
import pathlib
import urllib.parse
import urllib.request

import pytest
from target import Mergeline


def pytest_addoption(parser):
    parser.addoption("--binary", required=True, help="today's mergeline")
    parser.addoption("--plugin-binary", required=True, help="today's mergeline with the crate in scd2/")
    parser.addoption("--released-binary", required=True, help="the mergeline of a release")
    parser.addoption("--released-source", required=True, type=pathlib.Path, help="the files of that release")


def pytest_configure(config):
    """Creates the dataset before the workers start, since the emulator fails if two create it at once."""
    if hasattr(config, "workerinput"):
        return
    sink = urllib.parse.urlsplit(os.environ["MERGELINE_TEST_BIGQUERY"])
    (endpoint,) = urllib.parse.parse_qs(sink.query)["endpoint"]
    dataset = {"datasetReference": {"projectId": sink.netloc, "datasetId": sink.path.lstrip("/")}}
    url, headers = f"{endpoint}/bigquery/v2/projects/{sink.netloc}/datasets", {"Content-Type": "application/json"}
    without_proxy = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    without_proxy.open(urllib.request.Request(url, json.dumps(dataset).encode(), headers)).close()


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
