"""Running tests, beside pytest."""

from __future__ import annotations

import shutil
from collections.abc import Iterator
from functools import partial

from benchmarks.speed.measure import KERNELGRID, NOX, Cost, Project, Row, faster, slower

TORCH_INDEX = "https://download.pytorch.org/whl/cpu"
TORCH_STEPS = f'["numpy", {{ packages = ["torch==2.13.0+cpu"], index = "{TORCH_INDEX}" }}]'
# `assert_close` imports the second of these on its first call.
_PRELOADS = ('["torch", "torch.distributed.tensor"]', '["torch"]')
_TORCH_ALONE = 'the same, with `preload = ["torch"]` alone'
_PYTEST = ".nox/cpu/bin/pytest"
_TORCH_TESTS = """\
import os, pytest, torch

@pytest.mark.parametrize("size", range(1, {count} + 1))
def test_matmul(size):
    if {crashes}: os.abort()
    x = torch.randn(size, 64)
    torch.testing.assert_close(x @ torch.eye(64), x)
"""


def _run_with_torch(project: Project, suites: str, preload: str, says: str, code: int = 0) -> Cost:
    """As a first run, which knows nothing of how long its suites take."""
    shutil.rmtree(project.root / "reports", ignore_errors=True)
    env = f"[envs.cpu]\ninstall = {TORCH_STEPS}\npreload = {preload}\n"
    project.write("ci/matrix.toml", suites + env)
    return project.run(NOX, code=code, says=says)


def short_suites(project: Project) -> Iterator[Row]:
    for number in range(5):
        project.write(f"test_{number}.py", _TORCH_TESTS.format(count=40, crashes=False))
    suites = "".join(f'[suites.s{n}]\npytest = ["test_{n}.py"]\n' for n in range(5))
    runs = [partial(_run_with_torch, project, suites, one, "200 passed") for one in _PRELOADS]
    runs[0]()
    two_at_a_time = f"seq 0 4 | xargs -P 2 -I N {_PYTEST} test_N.py --junitxml N.xml"
    theirs, ours, torch_alone = project.medians(
        lambda: project.run("sh", "-c", two_at_a_time, says="40 passed", OMP_NUM_THREADS="1"), *runs
    )
    work = "5 suites of 40 torch tests, against a pytest each, two at a time"
    yield faster(work, theirs, ours, 2)
    yield faster(_TORCH_ALONE, theirs, torch_alone)


def crashes(project: Project) -> Iterator[Row]:
    suite = '[suites.a]\npytest = ["test_a.py"]\n'
    project.write("test_a.py", _TORCH_TESTS.format(count=1, crashes=False))
    _run_with_torch(project, suite, _PRELOADS[0], "1 passed")
    project.write("test_a.py", _TORCH_TESTS.format(count=200, crashes="size % 4 == 0"))
    says = "50 crashed, 150 passed"
    runs = [partial(_run_with_torch, project, suite, one, says, code=1) for one in _PRELOADS]
    theirs, ours, torch_alone = project.medians(lambda: _crash_under_xdist(project), *runs)
    yield faster("50 crashes among 200 torch tests, against `pytest -n 2`", theirs, ours, 5)
    yield faster(_TORCH_ALONE, theirs, torch_alone)


def _crash_under_xdist(project: Project, tries: int = 10) -> Cost:
    """When both workers die at once, xdist may end with an internal error. That does not count."""
    xdist = (_PYTEST, "-n", "2", "--max-worker-restart=999", "test_a.py")
    try:
        return project.run(*xdist, code=1, says="50 failed, 150 passed", OMP_NUM_THREADS="1")
    except RuntimeError as error:
        if tries == 1 or "INTERNALERROR" not in str(error):
            raise
        return _crash_under_xdist(project, tries - 1)


def write_trivial_tests(project: Project, files: int, each: int) -> None:
    for number in range(files):
        tests = "".join(f"def test_{n}(): pass\n" for n in range(each))
        project.write(f"tests/test_{number}.py", tests)
    project.write("ci/matrix.toml", '[suites.a]\npytest = ["tests"]\nworkers = 1\n[envs.cpu]\n')


def run_trivial_tests(project: Project, count: int) -> Cost:
    return project.run(KERNELGRID, "run", "cpu", says=f"cpu: {count} passed")


def trivial(project: Project) -> Iterator[Row]:
    write_trivial_tests(project, files=20, each=1000)
    project.write("ci/matrix.toml", '[suites.a]\npytest = ["tests"]\n[envs.cpu]\n')
    project.run(NOX, "--install-only")

    def first_run() -> Cost:
        shutil.rmtree(project.root / "reports", ignore_errors=True)
        return run_trivial_tests(project, 20_000)

    theirs, first, later = project.medians(
        lambda: project.run(_PYTEST, "tests", "--junitxml", "a.xml", says="20000 passed"),
        first_run,
        lambda: run_trivial_tests(project, 20_000),
    )
    yield slower("20,000 trivial tests, against `pytest --junitxml`", theirs, later, 0.1)
    yield slower("the same on a first run", theirs, first)
