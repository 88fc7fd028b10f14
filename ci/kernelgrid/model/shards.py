"""Splits an environment's tests over runners that never talk to each other."""

from __future__ import annotations

import heapq
import re
import zlib
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field

from kernelgrid.base.errors import UsageError

MOST_SHARDS = 256


@dataclass(frozen=True)
class Shard:
    """A test's shard depends on its id and the record alone, not on what else was collected."""

    number: int = 1
    count: int = 1
    placed: dict[str, int] = field(default_factory=dict)  # the shard of each recorded test

    @classmethod
    def parse(cls, text: str) -> Shard:
        match = re.fullmatch(r"([0-9]{1,9})/([0-9]{1,9})", text)
        if not match or not 1 <= int(match[1]) <= int(match[2]) <= MOST_SHARDS:
            raise UsageError(
                f"{text!r} is no shard. Write I/N, such as 1/2; N up to {MOST_SHARDS}."
            )
        return cls(int(match[1]), int(match[2]))

    def __str__(self) -> str:
        return f"{self.number}/{self.count}"

    @property
    def names(self) -> list[str]:
        """As a column lists its shards: none, if the environment is not split."""
        return [str(self)] * (self.count > 1)

    def balanced(self, seconds: Mapping[str, float]) -> Shard:
        """The longest test first, each to the shard that has the least so far."""
        loads = [(0.0, 0, number) for number in range(1, self.count + 1)]
        placed = {}
        for name in sorted(seconds, key=lambda name: (-seconds[name], name)):
            load, tests, placed[name] = loads[0]
            heapq.heapreplace(loads, (load + seconds[name], tests + 1, placed[name]))
        return Shard(self.number, self.count, placed)

    def has(self, suite: str, test: str) -> bool:
        if self.count == 1:
            return True
        name = f"{suite}::{test}"
        return self.number == (self.placed.get(name) or _spread(name) % self.count + 1)


def suffix(names: Iterable[str]) -> str:
    """For the names of files and jobs, so that all shards can share one folder."""
    return "".join(f"@{name.replace('/', '-of-')}" for name in names)


def are_siblings(one: str, other: str) -> bool:
    """Whether two suffixed names belong to different shards of one split."""
    one, other = (name.partition("@")[2] for name in (one, other))
    return one != other and one.partition("-of-")[2] == other.partition("-of-")[2]


def _spread(name: str) -> int:
    # A CRC's low bits are linear in the text, so they would line up with a grid of parameters.
    return zlib.crc32(name.encode()) * 0x9E3779B97F4A7C15 >> 40
