"""What a report says of some results without judging them, such as that a time drifts."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass

from kernelgrid.matrix.matrix import Place


@dataclass(frozen=True)
class Remark:
    heading: str  # remarks that have the same are shown together
    text: str
    cases: tuple[Place, ...] = ()


def by_heading(remarks: Iterable[Remark]) -> dict[str, list[Remark]]:
    groups: dict[str, list[Remark]] = {}
    for remark in remarks:
        groups.setdefault(remark.heading, []).append(remark)
    return groups
