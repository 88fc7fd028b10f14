"""A matrix, with what more than one view wants to say about it."""

from __future__ import annotations

import functools
from dataclasses import dataclass, field

from kernelgrid.base.wording import abbreviate
from kernelgrid.matrix import budget_drift, flake_remarks, idle_passes, news, timing_remarks
from kernelgrid.matrix.causes import Cause, group
from kernelgrid.matrix.changes import Change, ChangeKind
from kernelgrid.matrix.headline import Headline
from kernelgrid.matrix.matrix import Finding, Matrix, Place
from kernelgrid.matrix.points import headline_of
from kernelgrid.matrix.remarks import Remark
from kernelgrid.matrix.requirements import unmet_requirements
from kernelgrid.matrix.turns import Turn, along_versions, axis_hint
from kernelgrid.model.facts import NAMED_SCALES, TRITON_LAUNCHES
from kernelgrid.model.history import History
from kernelgrid.model.test_ids import full_name
from kernelgrid.model.weakness import Fault, faults_passed, join_faults

_EnvsByFaults = dict[tuple[Fault, ...], list[str]]
# The built-in suites or the Triton plugin give these to nearly every result, so no line lists them.
_ROUTINE_FIGURES = {*NAMED_SCALES, TRITON_LAUNCHES} - {"microseconds"}


@dataclass(frozen=True)
class Report:
    matrix: Matrix
    since_baseline: list[Change] | None = None
    required: list[str] = field(default_factory=list)  # the environments that had to run
    planned: list[str] | None = None  # the environments that were to run, if a plan says so
    history: History = field(default_factory=History)
    on_comparison: list[Remark] = field(default_factory=list)  # such as times that were not judged

    @functools.cached_property
    def headline(self) -> Headline:
        return headline_of(self)

    @functools.cached_property
    def unmet(self) -> dict[str, str]:
        """What is wrong with each environment that had to run."""
        return unmet_requirements(self.matrix, self.required)

    @property
    def problems(self) -> list[str]:
        return list(self.unmet.values())

    @functools.cached_property
    def turns(self) -> list[Turn]:
        """What broke or was mended from one version to the next."""
        return along_versions(self.matrix)

    @functools.cached_property
    def axis_hint(self) -> str:
        return axis_hint(self.matrix)

    @functools.cached_property
    def remarks(self) -> list[Remark]:
        regressed = {
            change.place
            for change in self.since_baseline or ()
            if change.kind is ChangeKind.REGRESSION
        }
        return [
            *self.on_comparison,
            *flake_remarks.remarks(self.matrix, self.history),
            *idle_passes.remarks(self.matrix),
            *budget_drift.remarks(self.matrix, self.history),
            *timing_remarks.on_times(self.matrix, self.history, regressed),
            *(Remark("History", fault) for fault in self.history.faults),
        ]

    @functools.cached_property
    def causes(self) -> list[Cause]:
        return group(self.matrix, self.matrix.failures)

    @functools.cached_property
    def known(self) -> list[Cause]:
        return group(self.matrix, self.matrix.known_failures)

    @functools.cached_property
    def news(self) -> list[news.Section]:
        """What differs from the baseline, and between versions."""
        return news.describe(self.since_baseline or [], self.turns)

    @property
    def regressions(self) -> int:
        """In the environments that are required."""
        return sum(
            change.kind is ChangeKind.REGRESSION and change.env not in self.matrix.optional
            for change in self.since_baseline or ()
        )

    @functools.cached_property
    def figure_lines(self) -> list[str]:
        """A line for each result that has a timing, or a figure of the user's own."""
        findings = (
            Finding(column, suite, test, result)
            for column in self.matrix.reported
            for suite, test, result in column.notable_results()
            if result.facts.properties and not result.is_not_selected
        )
        return list(filter(None, map(_figure_line, findings)))

    @property
    def weak_lines(self) -> list[str]:
        return [remark.text for remark in self.weak]

    @functools.cached_property
    def weak(self) -> list[Remark]:
        """A remark on each test that would pass a wrong answer. The weakest come first."""
        tests: dict[str, _EnvsByFaults] = {}
        cases: dict[str, list[Place]] = {}
        for column in self.matrix.reported:
            for suite, test, result in column.notable_results():
                if (faults := faults_passed(result.facts)) and result.status.is_good:
                    env = f"{column.name} [outdated]" if result.is_outdated else column.name
                    name = full_name(suite, test)
                    tests.setdefault(name, {}).setdefault(tuple(faults), []).append(env)
                    cases.setdefault(name, []).append(Place(column.name, suite, test))
        names = sorted(tests, key=lambda name: -max(map(len, tests[name])))
        return [
            Remark("Weak tests", _weak_line(name, tests[name]), tuple(cases[name]))
            for name in names
        ]


def _weak_line(name: str, envs: _EnvsByFaults) -> str:
    parts = (f"{join_faults(faults)} ({abbreviate(envs[faults], 3)})" for faults in envs)
    return f"{name} would also pass: {'; '.join(parts)}"


def _figure_line(finding: Finding) -> str:
    figures = [str(one) for one in finding.result.facts.figures if one.name not in _ROUTINE_FIGURES]
    if not figures:
        return ""
    line = f"{finding.column.name} {finding.name}: {', '.join(figures)}"
    return f"{line} (outdated)" if finding.result.is_outdated else line
