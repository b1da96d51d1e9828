"""The cases that every sink must pass, played by the testkit through the binary."""

import json
import subprocess
import tomllib

import pytest
from harness import REPOSITORY

CASES = [
    pytest.param(file, case["name"], id=case["name"])
    for file in sorted((REPOSITORY / "tests/cases").glob("*.toml"))
    for case in tomllib.loads(file.read_text("utf-8"))["case"]
]


@pytest.fixture(scope="session")
def check_cases():
    """The path of the program that plays cases, which is built if need be."""
    command = ["cargo", "build", "--locked", "--example", "check-cases", "--message-format=json-render-diagnostics"]
    built = subprocess.run(command, cwd=REPOSITORY, stdout=subprocess.PIPE, encoding="utf-8", check=True)
    return next(filter(None, (json.loads(line).get("executable") for line in built.stdout.splitlines())))


@pytest.mark.parametrize(("file", "name"), CASES)
def test_case(request, check_cases, sink, file, name):
    command = [check_cases, request.config.option.binary, file, "--sink", sink, "-k", name]
    if not request.config.option.every_variant:
        command.append("--once-each")
    done = subprocess.run(command, capture_output=True, encoding="utf-8", timeout=1800, check=False)
    assert done.returncode == 0, done.stdout + done.stderr
