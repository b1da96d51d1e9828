"""The cases that every sink must pass."""

import subprocess
import sys
import tomllib

import pytest
from harness import REPOSITORY

CASES = [
    pytest.param(file, case["name"], id=case["name"])
    for file in sorted((REPOSITORY / "tests/cases").glob("*.toml"))
    for case in tomllib.loads(file.read_text("utf-8"))["case"]
]


@pytest.mark.parametrize(("file", "name"), CASES)
def test_case(request, sink, file, name):
    command = [REPOSITORY / "scripts/check-cases", request.config.option.binary, file, "--sink", sink, "-k", name]
    done = subprocess.run([sys.executable, *command], capture_output=True, encoding="utf-8", check=False)
    assert done.returncode == 0, done.stdout + done.stderr
