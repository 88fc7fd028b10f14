"""The time that the `full` tier spends outside the backend, while a device would idle."""

from __future__ import annotations

import json
import math
import shutil
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

from benchmarks.speed.measure import Cost, Project, Row, faster

RELEASED = "3c14e7f"
REPOSITORY = Path(__file__).parents[2]
_SOURCES = ("ci", "refs", "suites")
_TOLERANCE = 0.01  # between two shares of a budget
# The attention gradient's and GeGLU's baselines have changed since, and so have their budgets.
_OTHER_BASELINES = ("test_geglu", "test_block_sparse_attention_backward")


def second_environment(project: Project) -> Iterator[Row]:
    released = _released_sources(project.root / "released")
    cache = project.root / "references"
    outcomes: dict[str, dict[str, tuple[str, float]]] = {}

    def run(name: str, sources: Path) -> Cost:
        project.run(
            sys.executable,
            str(Path(__file__).with_name("waiting_sample.py")),
            *(str(sources / folder) for folder in _SOURCES),
            KERNELGRID_REFERENCE_CACHE=str(cache),
        )
        found = json.loads((project.root / "waited.json").read_text())
        outcomes[name] = found["outcomes"]
        _check_agreement(outcomes["released"], outcomes[name])
        return Cost(found["seconds"])

    def first() -> Cost:
        shutil.rmtree(cache, ignore_errors=True)
        return run("first", REPOSITORY)

    # The released suites keep nothing, so their second environment costs what their first does.
    theirs, cold, warm = project.medians(
        lambda: run("released", released), first, lambda: run("second", REPOSITORY)
    )
    work = f"{len(outcomes['second'])} bfloat16 cases of the `full` tier, outside the backend"
    yield faster(f"{work}, in a second environment, against {RELEASED}", theirs, warm, 4)
    yield faster("the same in the first environment, which fills the cache", theirs, cold)


def _released_sources(folder: Path) -> Path:
    archive = folder.with_suffix(".tar")
    command = ["git", "archive", f"--output={archive}", RELEASED, *_SOURCES]
    done = subprocess.run(command, cwd=REPOSITORY, capture_output=True, text=True)
    if done.returncode:
        raise SystemExit(
            f"this benchmark needs commit {RELEASED} from git's history. In a shallow clone, run "
            f"`git fetch --unshallow` first. git said: {done.stderr.strip()}"
        )
    shutil.unpack_archive(archive, folder)
    return folder


def _check_agreement(
    theirs: dict[str, tuple[str, float]], ours: dict[str, tuple[str, float]]
) -> None:
    if not ours or set(theirs) != set(ours):
        raise RuntimeError(f"other tests ran than at {RELEASED}: {set(theirs) ^ set(ours)}")
    for test, (status, used) in ours.items():
        was, was_used = theirs[test]
        is_alike = math.isclose(used, was_used, rel_tol=_TOLERANCE)
        if status != was or not (is_alike or test.startswith(_OTHER_BASELINES)):
            raise RuntimeError(f"{test}: {status} with {used}, but {was} with {was_used} before")
