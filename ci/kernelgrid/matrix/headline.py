"""The verdict on a report: whether all is well, and if not, what. Every view opens with it."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass

from kernelgrid.matrix.matrix import Place
from kernelgrid.model.words import Word


class Level(Word):
    """How much a point weighs. The gravest comes first."""

    BAD = "bad"  # `kernelgrid report` fails for these, and for no others
    WARNING = "warning"  # something is lost or wrong, but nothing requires it
    INCOMPLETE = "incomplete"  # nothing is wrong, but some answers are missing
    WELL = "well"


class Topic(Word):
    FAILURES = "failures"
    REGRESSIONS = "regressions"  # since the baseline
    UNMET = "unmet"  # environments that had to run
    NOTHING_PASSED = "nothing-passed"
    LOST = "lost"  # from one version to the next
    STOPPED = "stopped"  # columns that did not run to the end
    ABSENT = "absent"
    OFF_DEVICE = "off-device"
    OUTDATED = "outdated"
    NOT_SELECTED = "not-selected"
    KNOWN = "known"


@dataclass(frozen=True)
class Point:
    topic: Topic
    level: Level
    text: str  # a clause, such as "2 environments never reported (cuda-13, rocm-7)"
    envs: tuple[str, ...] = ()  # the columns that it is about, some of which may be absent
    cases: tuple[Place, ...] = ()  # a case that was lost has no result in its column


_OPENINGS = {
    Level.BAD: "Not all is well:",
    Level.WARNING: "Not all is well:",
    Level.INCOMPLETE: "Incomplete: nothing failed, but",
    Level.WELL: "All is as expected, but",
}


@dataclass(frozen=True)
class Headline:
    points: tuple[Point, ...]  # the gravest first
    tally: str  # such as "129 passes in 5 environments, 40 of them on a device"

    @classmethod
    def of(cls, points: Iterable[Point], tally: str) -> Headline:
        return cls(tuple(sorted(points, key=lambda one: list(Level).index(one.level))), tally)

    @property
    def level(self) -> Level:
        return self.points[0].level if self.points else Level.WELL

    @property
    def concerns(self) -> list[Point]:
        """The points that the sentence gives. A lost pass is always among them."""
        return [p for p in self.points if p.level is not Level.WELL or p.topic is Topic.LOST]

    @property
    def opening(self) -> str:
        """What the sentence has before the concerns."""
        return _OPENINGS[self.level] if self.concerns else "All is well"

    @property
    def sentence(self) -> str:
        clauses = "; ".join(point.text for point in self.concerns)
        return f"{self.opening} {clauses}".rstrip() + "."

    @property
    def notes(self) -> list[str]:
        """What stands under the sentence: the tally, and the points that are no concern."""
        concerns = self.concerns
        return [self.tally, *(point.text for point in self.points if point not in concerns)]
