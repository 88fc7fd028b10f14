"""What the user asked of one run of one environment."""

from __future__ import annotations

import os
import secrets
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from kernelgrid.base.errors import UsageError
from kernelgrid.base.wording import suggest
from kernelgrid.config.selection import UNTOUCHED, LeftOut
from kernelgrid.model.shards import Shard
from kernelgrid.model.test_ids import ONLY_OPTION, matches

# With one of these, the same command would pick other tests next time.
_BY_LAST_RUN = ("--lf", "--last-failed", "--sw", "--stepwise", "--sw-skip", "--stepwise-skip")


def new_run_id() -> str:
    return secrets.token_hex(6)


def sharding(shard: str = "", durations: str = "") -> tuple[Shard, Path | None]:
    """From the options, or else from the variables that stand for them under Nox."""
    shard = shard or os.environ.get("KERNELGRID_SHARD") or "1/1"
    durations = durations or os.environ.get("KERNELGRID_DURATIONS", "")
    return Shard.parse(shard), Path(durations) if durations else None


def repeats(count: int | None = None) -> int:
    """From the option, or else from the variable that stands for it under Nox."""
    if count:
        return count
    text = os.environ.get("KERNELGRID_REPEAT", "").strip() or "1"
    if not text.isdecimal() or int(text) < 1:
        raise UsageError(f"KERNELGRID_REPEAT: {text!r} is not a whole number from 1 up")
    return int(text)


def left_out_by_plan(offered: list[str]) -> LeftOut:
    """The suites that the workflow's plan did not select for this job."""
    names = os.environ.get("KERNELGRID_NOT_SELECTED", "").split()
    suites = tuple(suite for suite in offered if suite in names)
    return LeftOut(suites, UNTOUCHED if len(suites) == len(offered) else "")


@dataclass(frozen=True)
class Request:
    env: str
    run: str
    launcher: list[str]  # the command up to `--`
    envdir: Path
    typed_in: Path  # the folder in which the command was typed
    arguments: Sequence[str] = ()  # what came after `--`
    suites: Sequence[str] = ()
    here: bool = False
    refresh: bool = False
    jobs: int | None = None
    shard: Shard = field(default_factory=Shard)
    durations: Path | None = None  # a matrix.json that tells how long each test takes
    beside_others: bool = False  # under `nox -j`
    left_out: LeftOut = field(default_factory=LeftOut)  # by `paths`
    repeat: int = 1  # how often each test runs
    pytest_args: list[str] = field(init=False, default_factory=list)
    only: list[str] = field(init=False, default_factory=list)

    def __post_init__(self) -> None:
        words = iter(self.arguments)
        for word in words:
            option, equals, value = word.partition("=")
            if option != ONLY_OPTION:
                self.pytest_args.append(word)
                continue
            pattern = value if equals else next(words, "")
            if "::" not in pattern:
                raise UsageError(f"{ONLY_OPTION} takes SUITE::TEST, such as 'sparse::*spmm*'")
            self.only.append(pattern)

    @property
    def state_folder(self) -> Path:
        """For caches and locks."""
        return self.envdir / ".kernelgrid"

    @property
    def rerun_args(self) -> list[str]:
        """pytest's arguments, as a command to run one of this run's tests again needs them."""
        return [word for word in self.pytest_args if word not in _BY_LAST_RUN]

    def choose_suites(self, offered: list[str]) -> list[str]:
        patterns = [pattern.partition("::")[0] for pattern in self.only]
        for name in (*self.suites, *patterns):
            if not any(matches(name, suite) for suite in offered):
                raise UsageError(f"{self.env} has no suite {name!r}. {suggest(name, offered)}")
        for wanted in filter(None, (self.suites, patterns)):
            offered = [suite for suite in offered if any(matches(name, suite) for name in wanted)]
        return offered
