"""What the page has above its table: the verdict, the causes of failure, and remarks."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from typing import Any

from kernelgrid.matrix.causes import Cause
from kernelgrid.matrix.headline import Headline, Topic
from kernelgrid.matrix.matrix import Matrix, Place
from kernelgrid.matrix.remarks import Remark, by_heading
from kernelgrid.matrix.report import Report
from kernelgrid.model.words import State

# Gives each case as the number of its test and that of its column.
Numbering = Callable[[Iterable[Place]], list[tuple[int, int]]]


def data(report: Report, numbered: Numbering) -> dict[str, Any]:
    remarks = by_heading(_remarks(report))
    return {
        "headline": _headline(report.headline, numbered),
        "warnings": report.matrix.warnings,
        "problems": report.problems,
        "causes": (_cause(cause, numbered) for cause in report.causes),
        "known": (_cause(cause, numbered) for cause in report.known),
        "turns": ((*numbered([turn.place])[0], turn.why) for turn in report.turns),
        "remarks": [
            (heading, [(remark.text, numbered(remark.cases)) for remark in own])
            for heading, own in remarks.items()
        ],
        "ranNowhere": report.matrix.ran_nowhere,
    }


def _headline(headline: Headline, numbered: Numbering) -> dict[str, Any]:
    concerns, points = headline.concerns, []
    uses: Counter[Topic] = Counter()
    for point in headline.points:
        uses[point.topic] += 1
        nth = uses[point.topic]
        points.append(
            {
                "id": point.topic if nth == 1 else f"{point.topic}-{nth}",  # for links
                "topic": point.topic,
                "level": point.level,
                "text": point.text,
                "isConcern": point in concerns,
                "envs": point.envs,
                "cases": numbered(point.cases),
            }
        )
    return {
        "level": headline.level,
        "opening": headline.opening,
        "tally": headline.tally,
        "points": points,
    }


def _cause(cause: Cause, numbered: Numbering) -> dict[str, Any]:
    return {
        "status": cause.status,
        "headline": cause.headline,
        "where": cause.where,
        "rerun": cause.rerun,
        "rerunNote": cause.rerun_note,
        "found": numbered(finding.place for finding in cause.findings),
    }


def _remarks(report: Report) -> Iterator[Remark]:
    yield from report.remarks
    yield from report.weak
    yield from (Remark("Remarks on environments", line) for line in _on_columns(report.matrix))
    if report.axis_hint:
        yield Remark("Versions that were not compared", report.axis_hint)
    for entry in report.matrix.unused_entries:
        yield Remark("Known-failure entries that match nothing", entry)


def _on_columns(matrix: Matrix) -> Iterator[str]:
    for column in matrix.reported:
        if column.state is not State.RAN or column.reason:
            yield ": ".join(filter(None, [f"{column.name}, {column.state.words}", column.reason]))
        if note := matrix.staleness_note(column):
            yield f"{column.name}: {note}"
