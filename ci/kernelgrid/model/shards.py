"""Splits an environment's tests over runners that never talk to each other."""

from __future__ import annotations

import heapq
import re
import zlib
from collections.abc import Mapping
from dataclasses import dataclass, field

from kernelgrid.base.errors import UsageError

MOST_SHARDS = 256


@dataclass(frozen=True)
class Shard:
    """One of the parts of an environment's tests. An environment that is not split has one."""

    number: int = 1
    count: int = 1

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
    def suffix(self) -> str:
        """For the names of files and jobs, so that all shards can share one folder."""
        return f"@{self.number}-of-{self.count}" if self.count > 1 else ""


@dataclass(frozen=True)
class Cases:
    """Digests of the tests that a shard has collected. Shards must agree on them."""

    ids: str = ""
    in_order: str = ""  # of the parameters behind the ids
    in_any_order: str = ""

    def conflict_with(self, other: Cases) -> bool:
        """Parameters may hold a time or a path, so they matter only if they are just shuffled."""
        if not (self.ids and other.ids):
            return False
        is_shuffled = self.in_any_order == other.in_any_order and self.in_order != other.in_order
        return self.ids != other.ids or is_shuffled


@dataclass(frozen=True)
class Share:
    """The tests that fall to one shard. Only a test's id and the recorded times decide that."""

    shard: Shard = Shard()
    placed: Mapping[str, int] = field(default_factory=dict)  # the shard of each recorded test

    @classmethod
    def balanced(cls, shard: Shard, seconds: Mapping[str, float]) -> Share:
        """Place the longest test first, each in the shard that has the least so far."""
        loads = [(0.0, 0, number) for number in range(1, shard.count + 1)]
        placed = {}
        for name in sorted(seconds, key=lambda name: (-seconds[name], name)):
            load, tests, number = loads[0]
            placed[name] = number
            heapq.heapreplace(loads, (load + seconds[name], tests + 1, number))
        return cls(shard, placed)

    def has(self, name: str) -> bool:
        """Whether this shard runs the test with that full name."""
        if self.shard.count == 1:
            return True
        return self.shard.number == (self.placed.get(name) or _spread(name) % self.shard.count + 1)


def _spread(name: str) -> int:
    # A CRC's low bits are linear in the text, so they would line up with a grid of parameters.
    return zlib.crc32(name.encode()) * 0x9E3779B97F4A7C15 >> 40
