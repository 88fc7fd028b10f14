"""Merging JUnit XML, beside junitparser."""

from __future__ import annotations

import random
from collections.abc import Iterator

from benchmarks.speed.measure import KERNELGRID, TOOLS, Cost, Project, Row, faster, smaller


def write_results(project: Project, *, envs: int, files: int, each: int) -> None:
    """As pytest writes them: functions of 50 cases, of which 4% fail and 2% are skipped."""
    draw = random.Random(0)
    for env in range(envs):
        for file in range(files):
            cases = "".join(_case(file * each + number, draw) for number in range(each))
            xml = f'<testsuites><testsuite name="pytest">{cases}</testsuite></testsuites>'
            project.write(f"xml/sdk-1.{env}/{file}.xml", xml)


def _case(number: int, draw: random.Random) -> str:
    head = (
        f'<testcase classname="tests.kernels.test_family_{number // 1000}" '
        f'name="test_operation_{number // 50}[shape-{number % 50}x4096-causal-bfloat16]" '
        f'time="{draw.expovariate(5):.3f}"'
    )
    if (luck := draw.random()) < 0.04:
        message = f"assert {draw.random():.6f} &lt; 0.05"
        traceback = "a line of the traceback " * 12
        return f'{head}><failure message="{message}">{traceback}</failure></testcase>'
    return f'{head}><skipped message="needs sm90"/></testcase>' if luck < 0.06 else f"{head}/>"


def report(project: Project) -> Cost:
    return project.run(KERNELGRID, "report", "xml", "--out", "out", code=1, says="Report: ")


def million(project: Project) -> Iterator[Row]:
    write_results(project, envs=20, files=1, each=50_000)
    files = [str(path) for path in sorted(project.root.glob("xml/*/*.xml"))]
    theirs, ours = project.medians(
        lambda: project.run(str(TOOLS / "junitparser"), "merge", *files, "merged.xml"),
        lambda: report(project),
    )
    work = "1,000,000 results in 20 files to all outputs, against `junitparser merge`"
    yield faster(work, theirs, ours, 5)
    yield smaller("its peak memory", theirs.megabytes, ours.megabytes, 0.5)
