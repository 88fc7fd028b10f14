"""One test's times in history, as far as they can be compared with each other."""

from __future__ import annotations

from typing import NamedTuple

from kernelgrid.model.history import Table
from kernelgrid.model.history_runs import EVIDENCES, GOOD_LETTERS, TestKey
from kernelgrid.model.runs import Run
from kernelgrid.model.words import Evidence


class Chip(NamedTuple):
    """What a time was taken on. Times are compared only where this is equal."""

    kind: Evidence
    name: str  # of the machine's device, even if the test did not use it

    @classmethod
    def of(cls, run: Run, evidence: Evidence) -> Chip:
        # Whether or not the use of a device was seen, the time was taken on the same machine.
        return cls(Evidence.DEVICE if evidence is Evidence.UNVERIFIED else evidence, run.chip)

    @property
    def is_real(self) -> bool:
        """Whether its times say anything of a kernel's speed."""
        return self.kind in (Evidence.DEVICE, Evidence.HOST)

    @property
    def is_unknown(self) -> bool:
        return self.kind is Evidence.DEVICE and not self.name

    def __str__(self) -> str:
        if self.kind is Evidence.DEVICE:
            return self.name or "an unknown chip"
        if self.kind is Evidence.HOST:
            return f"the host of {self.name}" if self.name else "the host"
        return "a simulator" if self.kind is Evidence.SIMULATOR else "a compile-only column"


_LETTERS = {
    kind: "".join(one for one in EVIDENCES if Chip.of(Run(""), EVIDENCES[one]).kind is kind)
    for kind in Evidence
}


class Sample(NamedTuple):
    run: Run
    microseconds: float


def runs_and_times(table: Table, key: TestKey, chip: Chip) -> tuple[list[Run], list[float]]:
    """The test's timed passes on that chip, oldest first."""
    place = table.tests.places.get(key)
    if place is None:
        return [], []
    test, letters, name = table.of(place), _LETTERS[chip.kind], chip.name
    runs, times = [], []
    grids = table.numbers("microseconds")[test], table.statuses[test], table.evidence[test]
    for run, time, status, evidence in zip(table.runs, *grids, strict=True):
        if time > 0 and status in GOOD_LETTERS and evidence in letters and run.chip == name:
            runs.append(run)
            times.append(time)
    return runs, times


def may_have_risen(table: Table, key: TestKey, factor: float) -> bool:
    """False only if the last times are surely not up by that factor. It is quick, for scans."""
    place = table.tests.places.get(key)
    if place is None:
        return False
    times = [time for time in table.numbers("microseconds")[table.of(place)] if time > 0]
    return len(times) > 2 and max(times[-3:]) >= sorted(times)[1] * factor


def latest_chip(table: Table, key: TestKey) -> Chip | None:
    """Where the test was last timed."""
    place = table.tests.places.get(key)
    if place is None:
        return None
    times, evidence = (
        table.numbers("microseconds")[table.of(place)],
        table.evidence[table.of(place)],
    )
    for number in reversed(range(len(times))):
        if times[number] > 0:
            return Chip.of(table.runs[number], EVIDENCES[evidence[number]])
    return None


def is_same_code(one: Run, other: Run) -> bool:
    """Whether two runs had the same source and set-up, so that only chance sets them apart."""
    return bool(one.commit) and one.source == other.source and one.setup == other.setup
