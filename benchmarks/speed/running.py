"""Running tests, beside pytest."""

from __future__ import annotations

from collections.abc import Iterator

from benchmarks.speed.measure import KERNELGRID, NOX, Cost, Project, Row, faster

TORCH_STEPS = '["numpy", { packages = ["torch==2.13.0+cpu"], index = "https://download.pytorch.org/whl/cpu" }]'
_WITH_TORCH = f'[envs.cpu]\ninstall = {TORCH_STEPS}\npreload = ["torch"]\n'
_PYTEST = ".nox/cpu/bin/pytest"
_TORCH_TESTS = """\
import os, pytest, torch

@pytest.mark.parametrize("size", range(1, {count} + 1))
def test_matmul(size):
    if {crashes}: os.abort()
    x = torch.randn(size, 64)
    torch.testing.assert_close(x @ torch.eye(64), x)
"""


def short_suites(project: Project) -> Iterator[Row]:
    for number in range(5):
        project.write(f"test_{number}.py", _TORCH_TESTS.format(count=40, crashes=False))
    suites = "".join(f'[suites.s{n}]\npytest = ["test_{n}.py"]\n' for n in range(5))
    project.write("ci/matrix.toml", suites + _WITH_TORCH)
    project.run(NOX)
    two_at_a_time = f"seq 0 4 | xargs -P 2 -I N {_PYTEST} test_N.py --junitxml N.xml"
    theirs, ours = project.medians(
        lambda: project.run("sh", "-c", two_at_a_time, says="40 passed", OMP_NUM_THREADS="1"),
        lambda: project.run(NOX, says="200 passed"),
    )
    yield faster(
        "5 suites of 40 torch tests, against a pytest each, two at a time", theirs, ours, 2
    )


def crashes(project: Project) -> Iterator[Row]:
    project.write("test_a.py", _TORCH_TESTS.format(count=200, crashes="size % 4 == 0"))
    project.write("ci/matrix.toml", f'[suites.a]\npytest = ["test_a.py"]\n{_WITH_TORCH}')
    project.run(NOX, "--", "-k", "test_matmul[1]")
    (project.root / "reports/cpu/a.xml").unlink()  # so that it starts with xdist workers too
    xdist = (_PYTEST, "-n", "2", "--max-worker-restart=999", "test_a.py")
    theirs = project.run(*xdist, code=1, says="50 failed, 150 passed", OMP_NUM_THREADS="1")
    ours = project.run(NOX, code=1, says="50 crashed, 150 passed")
    yield faster("50 crashes among 200 torch tests, against `pytest -n 2`", theirs, ours, 5)


def write_trivial_tests(project: Project, files: int, each: int) -> None:
    for number in range(files):
        tests = "".join(f"def test_{n}(): pass\n" for n in range(each))
        project.write(f"tests/test_{number}.py", tests)
    project.write("ci/matrix.toml", '[suites.a]\npytest = ["tests"]\nworkers = 1\n[envs.cpu]\n')


def run_trivial_tests(project: Project, count: int) -> Cost:
    return project.run(KERNELGRID, "run", "cpu", says=f"cpu: {count} passed")


def trivial(project: Project) -> Iterator[Row]:
    write_trivial_tests(project, files=20, each=1000)
    run_trivial_tests(project, 20_000)
    theirs, ours = project.medians(
        lambda: project.run(_PYTEST, "tests", "--junitxml", "a.xml", says="20000 passed"),
        lambda: run_trivial_tests(project, 20_000),
    )
    more = ours.seconds / theirs.seconds - 1
    work = "20,000 trivial tests in one process, against `pytest --junitxml`"
    yield Row(
        work,
        f"{theirs.seconds:.2f} s",
        f"{ours.seconds:.2f} s",
        f"{more:+.0%}",
        "+10%",
        more <= 0.1,
    )
