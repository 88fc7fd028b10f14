"""Merging JUnit XML, beside junitparser."""

from __future__ import annotations

import os
import random
import re
import shutil
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from benchmarks.speed.measure import KERNELGRID, TOOLS, Cost, Project, Row, faster, smaller

_BETWEEN_LOOKS = 0.02  # seconds


def write_results(
    project: Project, *, envs: int, files: int, each: int, all_fail: bool = False
) -> None:
    """As pytest writes them: functions of 50 cases, of which 4% fail and 2% are skipped.

    With `all_fail`, every case fails, and no two for the same reason.
    """
    draw = random.Random(0)
    for env in range(envs):
        for file in range(files):
            cases = "".join(_case(file * each + number, draw, all_fail) for number in range(each))
            xml = f'<testsuites><testsuite name="pytest">{cases}</testsuite></testsuites>'
            project.write(f"xml/sdk-1.{env}/{file}.xml", xml)


def _case(number: int, draw: random.Random, must_fail: bool) -> str:
    head = (
        f'<testcase classname="tests.kernels.test_family_{number // 1000}" '
        f'name="test_operation_{number // 50}[shape-{number % 50}x4096-causal-bfloat16]" '
        f'time="{draw.expovariate(5):.3f}"'
    )
    if must_fail:  # in letters, since reasons that differ only in a number are one cause
        message = f"KeyError: {''.join(draw.choices('abcdefghijklmnopqrstuvwxyz', k=12))}"
    elif (luck := draw.random()) < 0.04:
        message = f"assert {draw.random():.6f} &lt; 0.05"
    else:
        return f'{head}><skipped message="needs sm90"/></testcase>' if luck < 0.06 else f"{head}/>"
    traceback = "a line of the traceback " * 12
    return f'{head}><failure message="{message}">{traceback}</failure></testcase>'


def report(project: Project) -> Cost:
    """A first report, which finds no history and has to write it."""
    shutil.rmtree(project.root / "out", ignore_errors=True)
    return project.run(KERNELGRID, "report", "xml", "--out", "out", code=1, says="Report: ")


def many_results(project: Project) -> Iterator[Row]:
    write_results(project, envs=20, files=1, each=25_000)
    files = [str(path) for path in sorted(project.root.glob("xml/*/*.xml"))]
    contenders = (
        lambda: project.run(str(TOOLS / "junitparser"), "merge", *files, "merged.xml"),
        lambda: report(project),
    )
    theirs, ours = project.medians(*contenders)
    work = "500,000 results in 20 files, 4% failed, to all outputs, against `junitparser merge`"
    yield faster(work, theirs, ours, 2.5)
    their_peak, our_peak = map(_peak_megabytes, contenders)
    yield smaller("its peak memory, over all its processes", their_peak, our_peak, 0.5)


def _peak_megabytes(command: Callable[[], Cost]) -> float:
    """In a run of its own, since looking takes time from a command that uses both cores."""
    peak = 0
    with ThreadPoolExecutor(1) as pool:
        running = pool.submit(command)
        while not running.done():
            peak = max(peak, sum(map(_kilobytes, _children(os.getpid()))))
            time.sleep(_BETWEEN_LOOKS)
        running.result()
    return peak / 1024


def _kilobytes(pid: int, fields: str = "Rss") -> int:
    """All that a process has in memory, and what its forks do not share with it."""
    sizes = re.findall(rf"(?m)^(?:{fields}): +(\d+)", _read(Path(f"/proc/{pid}/smaps_rollup")))
    forks = (_kilobytes(child, "Private_Clean|Private_Dirty") for child in _children(pid))
    return sum(map(int, sizes)) + sum(forks)


def _children(pid: int) -> list[int]:
    stats = (_read(Path(f"/proc/{name}/stat")) for name in os.listdir("/proc") if name.isdigit())
    return [
        int(stat.split()[0]) for stat in stats if stat.rpartition(")")[2].split()[1:2] == [str(pid)]
    ]


def _read(path: Path) -> str:
    try:
        return path.read_text(errors="replace")
    except OSError:  # its process has ended
        return ""
