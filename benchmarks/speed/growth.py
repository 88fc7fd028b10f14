"""What ten times the work costs. Linear growth is at most ten times the time and the memory."""

from __future__ import annotations

import shutil
from collections.abc import Callable, Iterator

from benchmarks.speed import merging, running
from benchmarks.speed.measure import KERNELGRID, NOX, Cost, Project, Row

_MOST = 12  # ten, and some noise
# pytest is no child of the command, so it must tell its own peak.
_PEAK = """\
import resource
def pytest_unconfigure():
    with open("peak", "w") as file: print(resource.getrusage(0).ru_maxrss / 1024, file=file)
"""


def growth(project: Project) -> Iterator[Row]:
    def run(files: int, each: int, *, fails: bool = False) -> Cost:
        """A second run, which also reads the results of the first."""
        running.write_tests(project, files, each, 'assert False, "{word}"' if fails else "pass")
        project.write("tests/conftest.py", _PEAK)
        project.init('[suites.a]\npytest = ["tests"]\nworkers = 1\n')  # at either size
        says = f"cpu: {files * each} {'failed' if fails else 'passed'}"
        for _ in range(2):
            cost = project.run(KERNELGRID, "run", "cpu", code=int(fails), says=says)
        return Cost(cost.seconds, cost.megabytes + float((project.root / "peak").read_text()))

    def report(envs: int, files: int, each: int, *, fails: bool = False) -> Cost:
        merging.write_results(project, envs=envs, files=files, each=each, all_fail=fails)
        return merging.report(project)

    def sessions(count: int) -> Cost:
        envs = "".join(f"[envs.e{number}]\n" for number in range(count))
        project.write("ci/matrix.toml", f'[suites.a]\ncommand = ["true"]\n{envs}')
        project.run(NOX)  # builds them, and compiles their bytecode
        return project.run(NOX, says=f"e{count - 1}: 1 passed")

    works: dict[str, Callable[[int], Cost]] = {
        "running 5,000 tests": lambda times: run(10, 500 * times),
        "running 500 tests that each fail in their own way": lambda times: run(
            10 * times, 50, fails=True
        ),
        "running 200 test files": lambda times: run(200 * times, 5),
        "running 5 environments": lambda times: sessions(5 * times),
        "reporting 10,000 tests in 10 columns": lambda times: report(10, 1, 10_000 * times),
        "reporting 10,000 results that each fail in their own way": lambda times: report(
            4, 1, 2500 * times, fails=True
        ),
        "reporting 1,000 files": lambda times: report(10, 100 * times, 100),
        "reporting 20 columns": lambda times: report(20 * times, 1, 5000),
    }

    def afresh(work: str, times: int) -> Cost:
        for folder in ("tests", "xml", "reports"):
            shutil.rmtree(project.root / folder, ignore_errors=True)
        return works[work](times)

    for work in works:
        # On both sides of the long run, since a machine's speed drifts.
        first, ten, last = (afresh(work, times) for times in (1, 10, 1))
        one = Cost((first.seconds + last.seconds) / 2, first.megabytes)
        time, memory = ten.seconds / one.seconds, ten.megabytes / one.megabytes
        before, after = (f"{cost.seconds:.1f} s, {cost.megabytes:.0f} MB" for cost in (one, ten))
        ratio = f"{time:.1f}x time, {memory:.1f}x memory"
        yield Row(
            f"{work}, then ten times as many",
            before,
            after,
            ratio,
            "linear",
            max(time, memory) <= _MOST,
        )
