"""Building environments and starting up, beside Nox alone."""

from __future__ import annotations

import shutil
import time
from collections.abc import Iterator
from pathlib import Path

from benchmarks.speed.measure import NOX, Cost, Project, Row, faster, smaller, timed
from benchmarks.speed.running import TORCH_STEPS

_PLAIN_NOX = """\
import nox

@nox.session(python=False)
def empty(session): pass

@nox.session(venv_backend="virtualenv")
@nox.parametrize("number", [1, 2], ids=["1", "2"])
def pip(session, number):
    packages = ["numpy", "torch==2.13.0+cpu", "pytest", "pytest-xdist"]
    index = ["--extra-index-url", "https://download.pytorch.org/whl/cpu"]
    session.install(*packages, *index, "--retries", "0")  # offline, it would wait for the index
    session.run("python", "-c", "import torch")
"""
_CLOCK = """\
import sys, time
if "supervisor" in sys.orig_argv[-1]:
    with open("started", "w") as file: print(time.time(), file=file)
"""


def second_environment(project: Project) -> Iterator[Row]:
    project.write("plain.py", _PLAIN_NOX)
    project.write(
        "ci/matrix.toml",
        '[suites.a]\ncommand = ["true"]\n[envs."uv{version}"]\nversions = ["1", "2"]\n'
        f'install = {TORCH_STEPS}\nimports = ["torch"]\n',
    )
    costs = []
    for command, name in ((("-f", "plain.py"), "pip({})"), ((), "uv{}")):
        project.run(NOX, *command, "--install-only", "-s", name.format(1))  # fills the cache
        built = project.run(NOX, *command, "--install-only", "-s", name.format(2))
        used = project.run(NOX, *command, "-R", "-s", name.format(2))
        costs += [built, Cost(built.seconds + used.seconds)]
    yield faster(
        "a second environment with torch, against virtualenv and pip", costs[0], costs[2], 10
    )
    yield faster("the same, with its first `import torch`", costs[1], costs[3])
    sizes = [_own_megabytes(project.root / ".nox" / name) for name in ("pip-2", "uv2")]
    yield smaller("the disk that it adds", sizes[0], sizes[1], 0.1)


def _own_megabytes(folder: Path) -> float:
    """A file with several links takes no room of its own."""
    stats = (path.lstat() for path in folder.rglob("*"))
    return sum(s.st_blocks * 512 for s in stats if s.st_nlink == 1 or s.st_mode & 0o40000) / 2**20


def start_up(project: Project) -> Iterator[Row]:
    project.write("plain.py", _PLAIN_NOX)
    project.write("clock/sitecustomize.py", _CLOCK)
    project.write("ci/expected.toml", Path("ci/expected.toml").read_text())
    probe = '[suites.probe]\ncommand = ["true"]\n[envs.probe]\nsuites = ["probe"]\n'
    shutil.copy("ci/matrix.toml", project.root / "ci")
    with open(project.root / "ci/matrix.toml", "a") as file:
        file.write(f'{probe}install = {TORCH_STEPS}\npythonpath = ["clock"]\n')

    def until_the_runner() -> Cost:
        start = time.time()
        project.run(NOX, "-s", "probe")
        return Cost(float((project.root / "started").read_text()) - start)

    until_the_runner()
    listed, our_list, empty, ours = project.medians(
        lambda: project.run(NOX, "-f", "plain.py", "-l"),
        lambda: project.run(NOX, "-l", says="neuron-2.x"),
        lambda: project.run(NOX, "-f", "plain.py", "-s", "empty"),
        until_the_runner,
    )
    yield _later("`nox -l` on this project's matrix, against an empty noxfile", listed, our_list)
    yield _later("an unchanged environment up to its runner, against an empty session", empty, ours)


def _later(work: str, theirs: Cost, ours: Cost) -> Row:
    more = ours.seconds - theirs.seconds
    return timed(work, theirs, ours, f"{more:+.2f} s", "+0.5 s", more <= 0.5)
