"""What a search goes over: commits, or the releases of a package."""

from __future__ import annotations

import abc
from collections.abc import Mapping, Sequence

from kernelgrid.commands.bisect.search import Finding
from kernelgrid.config.project import Project


class CannotJudge(Exception):
    """The test cannot be tried at some point. The message says why."""


class Course(abc.ABC):
    line: Sequence[str]  # the points, from the old end to the new

    @abc.abstractmethod
    def __str__(self) -> str:
        """Such as "12 commits"."""

    @property
    @abc.abstractmethod
    def basis(self) -> object:
        """What its verdicts depend on, apart from the point and the workplace."""

    @abc.abstractmethod
    def lay_out(self, point: str) -> Project:
        """Put the project into the workplace, as it is at this point. Raises CannotJudge."""

    @abc.abstractmethod
    def name(self, point: str) -> str:
        """What to call a point in passing."""

    @abc.abstractmethod
    def remarks(self, finding: Finding, versions: Mapping[str, Mapping[str, str]]) -> list[str]:
        """What to say above the last line. `versions` has what was installed at each point."""

    def branches(self, before: str, point: str) -> Sequence[Sequence[str]]:
        """The lines that were merged at `point`, each from its fork to its tip."""
        return []

    def wrong_install(self, point: str, versions: Mapping[str, str]) -> str:
        """Why these installed versions do not stand for the point, if they do not."""
        return ""
