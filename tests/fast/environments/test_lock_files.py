"""A lock file pins what a step installs."""

import json

import pytest

from kernelgrid.config.schema import Step
from kernelgrid.environments import lock_files
from kernelgrid.environments.declarations import Declarations
from kernelgrid.model.words import CannotRun

UV = """version = 1
package = [
  { name = "mine", version = "1", source = { editable = "." } },
  { name = "dynamic", source = { virtual = "." } },
  { name = "forked", version = "2", source = { git = "https://example.invalid/forked#abc" } },
  { name = "torch", version = "2.9.1+cu128", source = { registry = "https://example.invalid" } },
  { name = "torch", version = "2.9.1+cpu", source = { registry = "https://example.invalid" } },
  { name = "numpy", version = "2.2", resolution-markers = ["python_version < '3.11'"] },
  { name = "numpy", version = "2.4", resolution-markers = ["python_version >= '3.11'"] },
  { name = "by-extra", version = "1", resolution-markers = ["os_name == 'posix'"] },
  { name = "by-extra", version = "3", resolution-markers = ["os_name == 'posix'"] },
]
"""
POETRY = """metadata = { lock-version = "2.1" }
package = [
  { name = "Six", version = "1.16.0", markers = { test = "os_name == 'posix'" } },
  { name = "private", version = "1", source = { type = "legacy", reference = "ours" } },
  { name = "near", version = "1", source = { type = "directory", url = "../near" } },
  { name = "two", version = "1", markers = { main = "os_name == 'nt'" } },
  { name = "two", version = "2", markers = "os_name != 'nt'" },
]
"""
PDM = """metadata = { lock_version = "4.5.0" }
package = [{ name = "six", version = "1.16.0" }, { name = "near", version = "1", path = "near" }]
"""
PYLOCK = """lock-version = "1.0"
packages = [{ name = "six", version = "1.16.0" }, { name = "near", directory = { path = "." } }]
"""
PIPENV = {"_meta": {}, "default": {"near": {"path": "."}}, "develop": {"six": {"version": "==1.1"}}}


@pytest.mark.parametrize(
    ("name", "text", "pins"),
    [
        (
            "uv.lock",
            UV,
            [
                "torch==2.9.1",
                'numpy==2.2; python_version < "3.11"',
                'numpy==2.4; python_version >= "3.11"',
                "by-extra<=3,>=1",
            ],
        ),
        (
            "poetry.lock",
            POETRY,
            ["six==1.16.0", "private==1", 'two==1; os_name == "nt"', 'two==2; os_name != "nt"'],
        ),
        ("pdm.lock", PDM, ["six==1.16.0"]),
        ("pylock.test.toml", PYLOCK, ["six==1.16.0"]),
        ("Pipfile.lock", json.dumps(PIPENV), ["six==1.1"]),
    ],
    ids=["uv", "poetry", "pdm", "pylock", "pipenv"],
)
def test_each_locked_release_is_a_constraint(tmp_path, name, text, pins):
    (tmp_path / name).write_text(text)
    declared = Declarations(Step(packages=[f"-c {name}", "six"]), tmp_path)
    assert declared.constraints == list(map(lock_files.Requirement, pins))
    assert tmp_path / name in declared.files  # so that a change to it builds again
    for words in (["install", "-c", name], ["install", f"--constraint={name}"]):
        with lock_files.as_lists(words, tmp_path) as given:
            listing = tmp_path / given[-1].removeprefix("--constraint=")
            assert listing.read_text().splitlines() == list(map(str, declared.constraints))


@pytest.mark.parametrize(
    ("option", "text", "reason"),
    [
        ("-c", "<<<<<<< HEAD", "uv.lock: not valid TOML"),
        ("-c", "", "uv.lock is not a lock file"),
        ("-c", 'version = 1\npackage = [{ name = "a", version = "new" }]', "is not a lock file"),
        ("-c", "version = 1\npackage = 3", "is not a lock file"),
        ("-r", UV, 'Write "-c uv.lock"'),
    ],
)
def test_a_lock_that_cannot_be_used_stops_the_install(tmp_path, option, text, reason):
    (tmp_path / "uv.lock").write_text(text)
    with pytest.raises(CannotRun) as raised, lock_files.as_lists([option, "uv.lock"], tmp_path):
        pass
    assert reason in raised.value.reason
