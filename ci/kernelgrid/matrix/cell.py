"""Some results of one column, counted; and the one verdict that every view gives them."""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass, field
from operator import attrgetter
from typing import NamedTuple

from kernelgrid.model.column import Column
from kernelgrid.model.results import Result
from kernelgrid.model.words import Evidence, Status, Word


class Verdict(Word):
    """A cell has the first of these that one of its results has."""

    BAD = "bad"
    OUTDATED = "outdated"
    NOT_SELECTED = "not-selected"
    KNOWN = "known"
    ELSEWHERE = "elsewhere"  # a pass, but not on a device
    DEVICE = "device"
    NOTHING = "nothing"


_PLACES = {
    Evidence.DEVICE: "on the device",
    Evidence.SIMULATOR: "on a simulator",
    Evidence.COMPILE_ONLY: "without running",
    Evidence.HOST: "on the host",
    Evidence.UNVERIFIED: "unverified",
}


class Kind(NamedTuple):
    """All that a cell needs to know of a result."""

    status: Status
    evidence: Evidence
    is_outdated: bool
    is_not_selected: bool = False

    @classmethod
    def of(cls, column: Column, result: Result) -> Kind:
        evidence = column.evidence_of(result)
        return cls(result.status, evidence, result.is_outdated, result.is_not_selected)

    @property
    def verdict(self) -> Verdict:
        if self.is_not_selected:
            return Verdict.NOT_SELECTED
        if self.status.is_bad:
            return Verdict.BAD
        if self.is_outdated:
            return Verdict.OUTDATED
        if self.status is Status.XFAILED:
            return Verdict.KNOWN
        if self.status.is_good:
            return Verdict.DEVICE if self.evidence is Evidence.DEVICE else Verdict.ELSEWHERE
        return Verdict.NOTHING

    def words(self, claimed: Evidence) -> str:
        """Such as "passed on the host". `claimed` is the evidence of its column."""
        words = str(self.status)
        if self.status.is_good and self.evidence is not claimed:
            words += f" {_PLACES[self.evidence]}"
        if self.is_not_selected:
            return f"not selected (last: {words})"
        return f"{words} (outdated)" if self.is_outdated else words


# All that `Kind.of` reads of a result. Results that agree in these need just one call.
_TRAITS = attrgetter(
    "status", "facts.evidence", "run.needs_proof", "run.evidence", "is_outdated", "is_not_selected"
)


@dataclass(frozen=True)
class Cell:
    kinds: Counter[Kind] = field(default_factory=Counter)

    @classmethod
    def of(cls, column: Column, results: Collection[Result]) -> Cell:
        traits = list(map(_TRAITS, results))
        examples = dict(zip(traits, results, strict=True))
        kinds: Counter[Kind] = Counter()
        for trait, count in Counter(traits).items():
            kinds[Kind.of(column, examples[trait])] += count
        return cls(kinds)

    def __add__(self, other: Cell) -> Cell:
        return Cell(self.kinds + other.kinds)

    def __sub__(self, other: Cell) -> Cell:
        return Cell(self.kinds - other.kinds)

    @property
    def verdict(self) -> Verdict:
        found = {kind.verdict for kind in self.kinds}
        return next((verdict for verdict in Verdict if verdict in found), Verdict.NOTHING)

    def count(self, *verdicts: Verdict) -> int:
        return sum(count for kind, count in self.kinds.items() if kind.verdict in verdicts)

    @property
    def passes(self) -> int:
        """Outdated ones do not count."""
        return self.count(Verdict.DEVICE, Verdict.ELSEWHERE)

    def parts(self, claimed: Evidence) -> list[tuple[str, Verdict]]:
        """Such as "3 passed", worst first. `claimed` is the evidence of its column."""

        def order(kind: Kind) -> tuple[int, bool, int]:
            return -kind.status.severity, kind.is_outdated, list(Evidence).index(kind.evidence)

        counts: Counter[tuple[str, Verdict]] = Counter()
        for kind in sorted(self.kinds, key=order):
            counts[kind.words(claimed), kind.verdict] += self.kinds[kind]
        return [(f"{count} {words}", verdict) for (words, verdict), count in counts.items()]

    def summary(self, column: Column) -> str:
        """Such as "12 passed on the device, 30 on the host"; nothing, unless it claims a device."""
        passes: Counter[Evidence] = Counter()
        for kind, count in self.kinds.items():
            if kind.status.is_good and not kind.is_outdated and column.claims_device:
                passes[kind.evidence] += count
        parts = [f"{passes[one]} {_PLACES[one]}" for one in Evidence if passes[one]]
        return ", ".join(parts).replace(" ", " passed ", 1)
