"""A search over the releases of one package. Each is tried with a copy of today's source."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import replace

from packaging.requirements import Requirement
from packaging.utils import InvalidName, canonicalize_name
from packaging.version import InvalidVersion, Version

from kernelgrid.base.errors import UsageError
from kernelgrid.base.wording import abbreviate, plural
from kernelgrid.commands.bisect import pinning
from kernelgrid.commands.bisect.course import Course
from kernelgrid.commands.bisect.offers import Offers
from kernelgrid.commands.bisect.search import Finding
from kernelgrid.commands.bisect.source_today import SourceToday
from kernelgrid.commands.bisect.versions import failing_range, line_of
from kernelgrid.commands.bisect.workplace import Workplace
from kernelgrid.config.expected import satisfied
from kernelgrid.config.project import Project
from kernelgrid.environments.declarations import Declarations, named
from kernelgrid.views.console import show


class Releases(Course):
    def __init__(self, place: Workplace, package: str, old: str, new: str) -> None:
        self._place = place
        self._env = place.question.project.env(place.question.env)
        self._package = _name(package)
        first, last = _version(old), _version(new)
        if first >= last:
            raise UsageError(f"--range: {old} does not come before {new}. Put the older first.")
        steps = dict(enumerate(pinning.declarations(self._env, place.users_root)))
        asking = {n: s for n, s in steps.items() if named(self._package, s.requirements)}
        self._steps = asking or steps
        self._offering = self._list(first, last)
        self.line = list(map(str, line_of(self._offering, first, last, self._label())))
        self._source = SourceToday(place)

    def __str__(self) -> str:
        return f"{plural(len(self.line), 'release')} of {self._package}"

    @property
    def basis(self) -> object:
        return self._package, self._source.contents

    def name(self, point: str) -> str:
        return f"{self._package} {point}"

    def lay_out(self, point: str) -> Project:
        place, question = self._place, self._place.question
        self._source.lay_out()
        place.lend(place.named_paths(self._env), self._env)
        offering = self._offering.get(Version(point)) or list(self._steps)
        env = pinning.pinned(self._env, place.root, self._package, point, offering, place.folder)
        return replace(question.project, root=place.root, envs={question.env: env})

    def wrong_install(self, point: str, versions: Mapping[str, str]) -> str:
        if satisfied(Requirement(f"{self._package}=={point}"), versions):
            return ""
        found = versions.get(self._package)
        return f"the environment ends up with {self.name(found) if found else 'none of it'}"

    def remarks(self, finding: Finding, versions: Mapping[str, Mapping[str, str]]) -> list[str]:
        before, after = versions[finding.before], versions[finding.suspects[-1]]
        others = [
            f"{name} {before.get(name, '(none)')} -> {after.get(name, '(none)')}"
            for name in sorted({*before, *after} - {self._package})
            if before.get(name) != after.get(name)
        ]
        return [
            *([f"these changed with it: {abbreviate(others, 8)}"] if others else []),
            "for expected.toml:",
            f'when = "{failing_range(self._package, self.line, finding)}"',
        ]

    def _list(self, old: Version, new: Version) -> dict[Version, list[int]]:
        """Each release, with the numbers of the steps that can find it."""
        offering = defaultdict(list)
        answers: dict[str, set[Version]] = {}
        for number, step in self._steps.items():
            key = _where_it_looks(step)
            if key not in answers:
                offers = Offers(self._env, step, self._package, old, new)
                answers[key] = offers.versions()
                for warning in offers.warnings:
                    show(warning)
            for version in answers[key]:
                offering[version].append(number)
        return dict(offering)

    def _label(self) -> str | None:
        """The kind of build that the environment pins, such as "cpu"."""
        asked = (one for step in self._steps.values() for one in step.requirements)
        pins = " ".join(str(one.specifier) for one in named(self._package, asked))
        found = re.search(r"\+([\w.]+)", pins)
        return found[1] if found else None


def _where_it_looks(step: Declarations) -> str:
    options = [one for one in step.arguments if not one.is_package]
    return repr((step.step.index, step.step.env, options))


def _name(package: str) -> str:
    try:
        return canonicalize_name(package, validate=True)
    except InvalidName:
        raise UsageError(f"--package: found {package!r}. Write a name, such as numpy") from None


def _version(text: str) -> Version:
    try:
        return Version(text)
    except InvalidVersion:
        raise UsageError(f"--range: {text!r} is not a version. Write one like 2.2") from None
