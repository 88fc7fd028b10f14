"""Times commands in a scratch project, and words the comparisons."""

from __future__ import annotations

import os
import statistics
import subprocess
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

TOOLS = Path(sys.executable).parent
NOX, KERNELGRID = str(TOOLS / "nox"), str(TOOLS / "kernelgrid")
_OUTSIDE = ("CI", "GITHUB_", "KERNELGRID_", "NOX")  # with CI set, each run would build afresh


@dataclass(frozen=True)
class Cost:
    seconds: float
    megabytes: float = 0  # the peak of the command's largest process


@dataclass(frozen=True)
class Row:
    work: str
    baseline: str
    ours: str
    ratio: str
    target: str = ""
    holds: bool = True

    def __str__(self) -> str:
        verdict = self.target and f"{self.target}: {'met' if self.holds else '**missed**'}"
        return f"| {self.work} | {self.baseline} | {self.ours} | {self.ratio} | {verdict} |"


def timed(work: str, theirs: Cost, ours: Cost, result: str, target: str, holds: bool) -> Row:
    return Row(work, f"{theirs.seconds:.2f} s", f"{ours.seconds:.2f} s", result, target, holds)


def faster(work: str, theirs: Cost, ours: Cost, target: float = 0) -> Row:
    ratio, goal = theirs.seconds / ours.seconds, f"{target:g}x" * bool(target)
    return timed(work, theirs, ours, f"{ratio:.1f}x faster", goal, ratio >= target)


def slower(work: str, theirs: Cost, ours: Cost, target: float = 0) -> Row:
    more, goal = ours.seconds / theirs.seconds - 1, f"{target:+.0%}" * bool(target)
    return timed(work, theirs, ours, f"{more:+.0%}", goal, not target or more <= target)


def smaller(work: str, theirs: float, ours: float, target: float) -> Row:
    share = ours / theirs
    return Row(
        work, f"{theirs:.0f} MB", f"{ours:.0f} MB", f"{share:.0%}", f"{target:.0%}", share <= target
    )


class Project:
    def __init__(self, root: Path, repeats: int) -> None:
        self.root = root
        self._repeats = repeats
        self.write("noxfile.py", "import kernelgrid.sessions\nkernelgrid.sessions.register()\n")
        self.write("pytest.ini", "[pytest]\n")

    def write(self, name: str, text: str) -> None:
        (self.root / name).parent.mkdir(parents=True, exist_ok=True)
        (self.root / name).write_text(text)

    def run(self, *command: str, code: int = 0, says: str = "", **variables: str) -> Cost:
        """`code` and `says` make sure that the work was really done."""
        inherited = {k: v for k, v in os.environ.items() if not k.startswith(_OUTSIDE)}
        with open(self.root / "log", "w+") as log:
            start = time.perf_counter()
            process = subprocess.Popen(
                command, cwd=self.root, env=inherited | variables, stdout=log, stderr=log
            )
            _, status, usage = os.wait4(process.pid, 0)
            seconds = time.perf_counter() - start
            process.returncode = os.waitstatus_to_exitcode(status)
            log.seek(0)
            if says not in (output := log.read()) or process.returncode != code:
                raise RuntimeError(f"{command} exited with {process.returncode}:\n{output[-3000:]}")
        return Cost(seconds, usage.ru_maxrss / 1024)

    def medians(self, *contenders: Callable[[], Cost]) -> list[Cost]:
        """They take turns, so that a busy spell hits all alike."""
        rounds = [[contender() for contender in contenders] for _ in range(self._repeats)]
        return [
            Cost(statistics.median(c.seconds for c in costs), max(c.megabytes for c in costs))
            for costs in zip(*rounds, strict=True)
        ]
