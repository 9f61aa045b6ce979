"""A copy that lacks some parts, under another name, has the names of the others and says what is missing."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import mcpref.hub

PARTS = "auth skills config snapshots hub recording check mock teach cli".split()
PROGRAM = """
import json
from app.copy import *
from app import copy

errors = {}
for name in ["Hub", "ServerConfig", "Recorder", "mock"]:
    try:
        getattr(copy, name)
    except AttributeError as error:
        errors[name] = str(error)
print(json.dumps([errors, [name for name in ["connect", "Hub", "ServerConfig", "Recorder"] if name in globals()]]))
"""


@pytest.mark.parametrize(
    ("deleted", "missing", "starred"),
    [
        (PARTS, {"Hub": "hub", "ServerConfig": "config", "Recorder": "recording", "mock": "mock"}, ["connect"]),
        (["hub", "mock"], {"Hub": "hub", "mock": "mock"}, ["connect", "ServerConfig", "Recorder"]),
        (["config", "mock"], {"Hub": "config", "ServerConfig": "config", "mock": "mock"}, ["connect", "Recorder"]),
    ],
)
def test_a_name_from_a_missing_part_names_that_part(tmp_path, deleted, missing, starred):
    source = Path(mcpref.__file__).parent
    shutil.copytree(source, tmp_path / "app" / "copy", ignore=lambda folder, _: deleted * (Path(folder) == source))
    (tmp_path / "app" / "copy" / "mock" / "__pycache__").mkdir(parents=True)  # Git leaves this behind.
    errors, names = json.loads(subprocess.check_output([sys.executable, "-c", PROGRAM], cwd=tmp_path))
    assert errors == {
        name: f"app.copy.{name} needs the part {part!r}, which this copy lacks; see vendor --with"
        for name, part in missing.items()
    }
    assert names == starred


def test_the_whole_package_exports_every_name_and_no_misspelt_one():
    assert {"connect", "Recorder", *mcpref.hub.__all__} <= set(mcpref.__all__)
    assert not hasattr(mcpref, "conect") and not hasattr(mcpref.mock, "MockSever")
