"""Times commands in a scratch project, and words the comparisons."""

from __future__ import annotations

import os
import shutil
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

import tomlkit

TOOLS = Path(sys.executable).parent
NOX, KERNELGRID = str(TOOLS / "nox"), str(TOOLS / "kernelgrid")
_OUTSIDE = ("CI", "GITHUB_", "KERNELGRID_", "NOX")  # with CI set, each run would build afresh


@dataclass(frozen=True)
class Cost:
    seconds: float
    megabytes: float = 0  # the peak of the command's largest process
    rounds: tuple[float, ...] = ()  # the seconds of each, if this is their median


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
    ratios, goal = _ratios(theirs, ours), f"{target:g}x" if target else ""
    ratio = statistics.median(ratios)
    result = f"{ratio:.1f}x faster{_spread(ratios, '.1f')}"
    return timed(work, theirs, ours, result, goal, ratio >= target)


def slower(work: str, theirs: Cost, ours: Cost, target: float = 0) -> Row:
    excesses, goal = (
        [ratio - 1 for ratio in _ratios(ours, theirs)],
        f"{target:+.0%}" if target else "",
    )
    more = statistics.median(excesses)
    result = f"{more:+.0%}{_spread(excesses, '+.0%')}"
    return timed(work, theirs, ours, result, goal, not target or more <= target)


def _ratios(a: Cost, b: Cost) -> list[float]:
    """Round by round, since a machine's speed drifts between rounds."""
    return [x / y for x, y in zip(a.rounds or [a.seconds], b.rounds or [b.seconds], strict=True)]


def _spread(values: list[float], form: str) -> str:
    return f" ({min(values):{form}} to {max(values):{form}})" if values[1:] else ""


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

    def init(self, suites: str = "", **keys: object) -> None:
        """Let `kernelgrid init` write the settings. Then add only what it cannot know.

        `suites` takes the place of its one suite, and `keys` are added to its one environment.
        """
        path = self.root / "ci/matrix.toml"
        path.unlink(missing_ok=True)
        self.run(KERNELGRID, "init", says="added ci/matrix.toml")
        matrix = tomlkit.parse(path.read_text()).unwrap() | tomlkit.parse(suites).unwrap()
        matrix["envs"]["cpu"] |= keys
        path.write_text(tomlkit.dumps(matrix))

    def forget_runs(self) -> None:
        """So that the next is a first run, which knows nothing of how long its tests take."""
        shutil.rmtree(self.root / "reports", ignore_errors=True)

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
        return [_median(costs) for costs in zip(*rounds, strict=True)]


def _median(costs: Sequence[Cost]) -> Cost:
    seconds = tuple(cost.seconds for cost in costs)
    return Cost(statistics.median(seconds), max(cost.megabytes for cost in costs), seconds)
