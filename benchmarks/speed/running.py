"""Running tests, beside pytest. Our side is a first run, with the settings that `init` writes."""

from __future__ import annotations

import functools
from collections.abc import Iterator

from benchmarks.speed.measure import NOX, Cost, Project, Row, faster, slower

TORCH_INDEX = "https://download.pytorch.org/whl/cpu"
TORCH_STEPS = f'["numpy", {{ packages = ["torch==2.13.0+cpu"], index = "{TORCH_INDEX}" }}]'
_TO_LETTERS = str.maketrans("0123456789", "ghijklmnop")  # a report groups failures across numbers
_PYTEST = ".nox/cpu/bin/pytest"
_TORCH_TESTS = """\
import os, pytest, torch

@pytest.mark.parametrize("size", range(1, {count} + 1))
def test_matmul(size):
    if {crashes}: os.abort()
    x = torch.randn(size, 64)
    torch.testing.assert_close(x @ torch.eye(64), x)
"""


def first_run(project: Project, says: str, code: int = 0) -> Cost:
    project.forget_runs()
    return project.run(NOX, code=code, says=says)


def short_suites(project: Project) -> Iterator[Row]:
    for number in range(5):
        project.write(f"test_{number}.py", _TORCH_TESTS.format(count=40, crashes=False))
    project.init("".join(f'[suites.s{n}]\npytest = ["test_{n}.py"]\n' for n in range(5)))
    first_run(project, "cpu: 200 passed")  # builds the environment that both sides use
    two_at_a_time = f"seq 0 4 | xargs -P 2 -I N {_PYTEST} test_N.py --junitxml N.xml"
    theirs, ours = project.medians(
        lambda: project.run("sh", "-c", two_at_a_time, says="40 passed", OMP_NUM_THREADS="1"),
        lambda: first_run(project, "cpu: 200 passed"),
    )
    work = "5 suites of 40 torch tests, against a pytest each, two at a time"
    yield faster(work, theirs, ours, 2.5)


def crashes(project: Project) -> Iterator[Row]:
    project.write("test_a.py", _TORCH_TESTS.format(count=1, crashes=False))
    project.init()
    first_run(project, "cpu: 1 passed")
    project.write("test_a.py", _TORCH_TESTS.format(count=200, crashes="size % 4 == 0"))
    theirs, ours = project.medians(
        lambda: _crash_under_xdist(project),
        lambda: first_run(project, "cpu: 50 crashed, 150 passed", code=1),
    )
    yield faster("50 crashes among 200 torch tests, against `pytest -n 2`", theirs, ours, 5)


def _crash_under_xdist(project: Project, tries: int = 10) -> Cost:
    """When both workers die at once, xdist may end with an internal error. That does not count."""
    xdist = (_PYTEST, "-n", "2", "--max-worker-restart=999", "test_a.py")
    try:
        return project.run(*xdist, code=1, says="50 failed, 150 passed", OMP_NUM_THREADS="1")
    except RuntimeError as error:
        if tries == 1 or "INTERNALERROR" not in str(error):
            raise
        return _crash_under_xdist(project, tries - 1)


def forked_workers(project: Project) -> Iterator[Row]:
    """The workers' own fork server, alone. It stands aside when a conftest.py sets a variable."""
    project.write("test_a.py", _TORCH_TESTS.format(count=200, crashes=False))
    project.init()
    first_run(project, "cpu: 200 passed")

    def run(workers: int, conftest: str) -> Cost:
        project.write("conftest.py", conftest)
        project.forget_runs()
        return project.run(NOX, "--", "-n", str(workers), says="cpu: 200 passed")

    for workers in (2, 8):
        theirs, ours = project.medians(
            functools.partial(run, workers, "import os\nos.environ['CHANGED'] = '1'\n"),
            functools.partial(run, workers, ""),
        )
        work = f"200 torch tests in {workers} forked workers, against workers that start afresh"
        yield faster(work, theirs, ours)


def write_tests(project: Project, files: int, each: int, body: str = "pass") -> None:
    """In `body`, {word} stands for a word that no other test has."""
    for number in range(files):
        words = (f"{number}x{n}".translate(_TO_LETTERS) for n in range(each))
        tests = (f"def test_{n}(): {body.format(word=word)}\n" for n, word in enumerate(words))
        project.write(f"tests/test_{number}.py", "".join(tests))


def trivial(project: Project) -> Iterator[Row]:
    write_tests(project, files=20, each=1000)
    project.init()
    project.run(NOX, "--", "-k", "test_999", says="cpu: 20 passed")  # builds, and compiles
    theirs, ours = project.medians(
        lambda: project.run(_PYTEST, "tests", "--junitxml", "a.xml", says="20000 passed"),
        lambda: first_run(project, "cpu: 20000 passed"),
    )
    yield slower("20,000 trivial tests, against `pytest --junitxml`", theirs, ours, 0.1)
