"""What the user asked of one run of one environment."""

from __future__ import annotations

import os
import secrets
import shlex
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from kernelgrid.base.errors import UsageError
from kernelgrid.base.text import matches
from kernelgrid.base.wording import suggest
from kernelgrid.matrix.matrix import ONLY_OPTION
from kernelgrid.model.shards import Shard


def new_run_id() -> str:
    return secrets.token_hex(6)


def sharding(shard: str = "", durations: str = "") -> tuple[Shard, Path | None]:
    """From the options, or else from the variables that stand for them under Nox."""
    shard = shard or os.environ.get("KERNELGRID_SHARD") or "1/1"
    durations = durations or os.environ.get("KERNELGRID_DURATIONS", "")
    return Shard.parse(shard), Path(durations) if durations else None


@dataclass(frozen=True)
class Request:
    env: str
    run: str
    launcher: list[str]  # the command up to `--`
    envdir: Path
    arguments: Sequence[str] = ()  # what came after `--`
    suites: Sequence[str] = ()
    here: bool = False
    refresh: bool = False
    jobs: int | None = None
    shard: Shard = field(default_factory=Shard)
    durations: Path | None = None  # a matrix.json that tells how long each test takes
    beside_others: bool = False  # under `nox -j`
    pytest_args: list[str] = field(init=False, default_factory=list)
    only: list[str] = field(init=False, default_factory=list)

    def __post_init__(self) -> None:
        words = iter(self.arguments)
        for word in words:
            option, equals, value = word.partition("=")
            if option != ONLY_OPTION:
                self.pytest_args.append(word)
            elif "::" in (value := value if equals else next(words, "")):
                self.only.append(value)
            else:
                raise UsageError(f"{ONLY_OPTION} takes SUITE::TEST, such as 'sparse::*spmm*'")

    @property
    def command(self) -> str:
        return shlex.join([*self.launcher, "--", *self.pytest_args])

    def choose_suites(self, offered: list[str]) -> list[str]:
        patterns = [pattern.partition("::")[0] for pattern in self.only]
        for name in (*self.suites, *patterns):
            if not any(matches(name, suite) for suite in offered):
                raise UsageError(f"{self.env} has no suite {name!r}. {suggest(name, offered)}")
        for wanted in filter(None, (self.suites, patterns)):
            offered = [suite for suite in offered if any(matches(name, suite) for name in wanted)]
        return offered
