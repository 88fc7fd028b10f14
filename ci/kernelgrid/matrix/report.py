"""The views of a matrix: terminal, HTML, Markdown, JSON and badges."""

from __future__ import annotations

import functools
from dataclasses import dataclass, field

from kernelgrid.matrix import changes
from kernelgrid.matrix.causes import Cause, group
from kernelgrid.matrix.matrix import Matrix


@dataclass
class Report:
    """A matrix, with what more than one view wants to say about it."""

    matrix: Matrix
    since_baseline: list[changes.Change] | None = None
    problems: list[str] = field(default_factory=list)  # with environments that had to run

    @functools.cached_property
    def causes(self) -> list[Cause]:
        return group(self.matrix, self.matrix.failures)

    @functools.cached_property
    def known(self) -> list[Cause]:
        return group(self.matrix, self.matrix.having(["xfailed"]))

    @functools.cached_property
    def news(self) -> dict[str, list[str]]:
        """Lines under headings: what differs from the baseline, and between versions."""
        turns = changes.along_versions(self.matrix)
        return changes.describe(self.since_baseline or []) | changes.describe_turns(turns)

    @property
    def regressions(self) -> int:
        return sum(change.kind == "regression" for change in self.since_baseline or ())
