"""`kernelgrid init && nox`, as a new user would type it."""

import inspect
import re
import runpy
import shutil
import sys
import tomllib

import pytest

from kernelsuites import attention, conv1d, fused, gdn, loss, norm, paged, quant, rope, sparse, vae
from kernelsuites.engine.trial import Trial
from support.scratch import REPOSITORY

KERNEL_TEST = "from kernelsuites import kernel_test"
PACKAGE = """
[project]
name = "theirs"
version = "1"
[project.optional-dependencies]
test = ["six"]
[build-system]
requires = ["hatchling"]
build-backend = "hatchling.build"
"""


@pytest.fixture
def empty(project):
    (project.root / "noxfile.py").unlink()
    return project


def install(project, requirement):
    """Outside the checkout. Returns the folder of the commands."""
    venv = project.folder / "venv"
    project.call(sys.executable, "-m", "uv", "venv", "--python", sys.executable, venv, code=0)
    project.call(sys.executable, "-m", "uv", "pip", "install", "-p", venv, requirement, code=0)
    return venv / "bin"


def test_from_a_wheel_in_an_empty_folder(empty, wheel):
    commands = install(empty, wheel)
    assert "a URL that its runners can reach" in empty.call(commands / "kernelgrid", "init", code=0)
    assert "2 passed" in empty.call(commands / "nox", code=0)
    assert set(empty.statuses("tests").values()) == {"passed"}
    assert f"kernelgrid @ {wheel.as_uri()}" in empty.read("ci/kernelgrid.txt")
    assert "Compatibility matrix" in empty.read("reports/index.html")


@pytest.mark.integration
def test_from_git_in_a_repository_with_tests(empty):
    origin = empty.folder / "origin"
    for name in ("ci", "refs", "suites"):
        shutil.copytree(REPOSITORY / name, origin / name)
    for name in ("pyproject.toml", "README.md", ".gitignore"):
        shutil.copy(REPOSITORY / name, origin)
    empty.commit(origin)
    commands = install(empty, f"git+{origin.as_uri()}")
    empty.write("pyproject.toml", PACKAGE)
    empty.write("src/theirs/__init__.py", "ANSWER = 42")
    empty.write("tests/test_a.py", "import six, theirs\ndef test_a(): assert theirs.ANSWER == 42")
    empty.call(commands / "kernelgrid", "init", code=0)
    empty.call(commands / "nox", code=0)
    assert empty.statuses("tests") == {"test_a": "passed"}
    assert f"kernelgrid @ git+{origin.as_uri()}@" in empty.read("ci/kernelgrid.txt")


@pytest.mark.integration(essential=True)
def test_a_flat_setuptools_project_runs_and_is_told_how_to_stay_installable(empty):
    empty.write("pyproject.toml", PACKAGE.partition("[build-system]")[0])
    empty.write("theirs/__init__.py")
    empty.write("tests/test_a.py", "import six, theirs\ndef test_a(): pass")
    advice = re.search(r"\[tool.setuptools\]\n.*", empty.kernelgrid("init"))[0]
    empty.nox()
    empty.write("pyproject.toml", empty.read("pyproject.toml") + advice)
    empty.call(sys.executable, "-m", "uv", "build", "--wheel", code=0)


def test_nothing_is_overwritten(empty):
    names = [
        "noxfile.py",
        "ci/matrix.toml",
        "ci/kernelgrid.txt",
        ".github/workflows/matrix.yml",
        "port.py",
    ]
    for name in names:
        empty.write(name, "# theirs")
    output = empty.kernelgrid("init", "--backend", "port")
    assert {path.read_text() for path in empty.root.rglob("*") if path.is_file()} == {"# theirs"}
    assert 'kernelgrid.sessions.register("ci/matrix.toml")' in output
    assert 'backend = "port"' in output
    assert "not the name of a module" in empty.kernelgrid("init", "--backend", "../x", code=2)


@pytest.mark.integration(essential=True)
def test_a_uv_project_is_tested_on_what_it_has_locked(empty):
    project = '[project]\nname = "theirs"\nversion = "1"\ndependencies = ["six>=1.15"]\n'
    empty.write("pyproject.toml", project + "[tool.uv]\npackage = false")
    empty.write("tests/test_a.py", "def test_a(): import six")
    empty.call(sys.executable, "-m", "uv", "lock", "--resolution", "lowest", code=0)
    assert "uv.lock" in empty.kernelgrid("init")
    empty.kernelgrid("run", "cpu")
    assert empty.column()["versions"]["six"] == "1.15.0"

    empty.call(sys.executable, "-m", "uv", "lock", "--upgrade-package", "six==1.16.0", code=0)
    empty.kernelgrid("run", "cpu")
    assert empty.column()["versions"]["six"] == "1.16.0"


@pytest.mark.integration(essential=True)
def test_a_build_that_imports_a_dependency_and_tests_that_need_an_extra_or_hardware(empty):
    script = """
        import six
        from setuptools import setup
        EXTRAS = {"test": ["idna"]}
        setup(name="theirs", py_modules=["theirs"], install_requires=["six"], extras_require=EXTRAS)
    """
    tests = """
        import idna, pytest, theirs
        def test_a(): pass
        @pytest.mark.gpu
        def test_b(): assert False
    """
    empty.write("setup.py", script)
    empty.write("theirs.py")
    empty.write("tests/test_a.py", tests)
    empty.kernelgrid("init")
    empty.kernelgrid("run", "cpu")
    assert empty.statuses("tests") == {"test_a": "passed"}


def test_a_matrix_that_is_kept_is_told_of_hypothesis(empty):
    empty.write("tests/test_a.py", KERNEL_TEST)
    empty.configure()
    assert 'Add "hypothesis" to `install`' in empty.kernelgrid("init")
    empty.configure(env='install = ["hypothesis"]')
    assert "hypothesis" not in empty.kernelgrid("init")


def test_odd_folder_names_are_written_as_toml(empty):
    names = ["a\x1b", 'b"\\', "c\x7f", "d\U0001f600"]
    for name in names:
        empty.write(f"{name}/test_a.py")
    empty.kernelgrid("init")
    assert tomllib.loads(empty.read("ci/matrix.toml"))["suites"]["tests"]["pytest"] == names


def test_a_folder_name_that_toml_cannot_hold_is_refused(empty):
    empty.write("caf\udce9/test_a.py")
    assert "is not UTF-8" in empty.kernelgrid("init", code=2)
    assert not (empty.root / "ci/matrix.toml").exists()


def test_a_started_backend_runs_and_has_every_op(empty):
    empty.kernelgrid("init", "--backend", "port")
    empty.run("--suite", "fused")
    by_op = {(test.partition("[")[0], status) for test, status in empty.statuses("fused").items()}
    assert {("test_swiglu", "passed"), ("test_geglu", "unsupported")} <= by_op
    started = runpy.run_path(str(empty.root / "port.py"))
    suites = (fused, sparse, vae, attention, gdn, norm, rope, loss, conv1d, quant, paged)
    tests = (test for suite in suites for test in vars(suite).values())
    ops = {test.op.name: test.op for test in tests if hasattr(test, "op")}
    optional = {"silu", "mul", "gdn_chained"}
    assert {n for n, f in started.items() if inspect.isfunction(f)} == set(ops) - optional
    for name in set(ops) - optional:
        call = Trial(ops[name], *ops[name].cases_in("smoke")[0]).calls[0]
        call.to(inspect.signature(started[name]).bind)
