"""The README's first command, in a fresh clone of the last commit."""

from __future__ import annotations

import sys
from collections.abc import Iterator
from pathlib import Path

from benchmarks.speed.measure import Project, Row

_MOST_SECONDS = 240
_COMMAND = """\
git clone --quiet "$1" clone
cd clone
"$2" -m venv .venv
. .venv/bin/activate
pip install --quiet -e .
nox
"""


def bare_nox(project: Project) -> Iterator[Row]:
    """One round, since it takes minutes. pip and uv keep their caches of downloads."""
    arguments = str(Path.cwd()), sys.executable
    cost = project.run("sh", "-ec", _COMMAND, "sh", *arguments, says="Report: ")
    work = "a bare `nox` in a fresh clone, install included"
    holds = cost.seconds <= _MOST_SECONDS
    yield Row(work, "", f"{cost.seconds:.0f} s", "", f"{_MOST_SECONDS} s", holds)
