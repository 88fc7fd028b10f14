"""What the kept runs show of a test besides its status: flakes, and drift in accuracy or time."""

from __future__ import annotations

import functools
from collections.abc import Iterable, Iterator

from kernelgrid.matrix import budget_drift
from kernelgrid.matrix.flake_remarks import FLAKY
from kernelgrid.matrix.flakes import Flake, flakes_in
from kernelgrid.matrix.matrix import Place
from kernelgrid.matrix.timing_trends import shifts
from kernelgrid.model.history import History
from kernelgrid.model.history_runs import TestKey

Notes = dict[Place, list[tuple[str, str]]]  # each has a heading, under which lists show it


def notes_on(history: History, places: Iterable[Place]) -> Notes:
    """Only the places that have a note are in the answer."""

    @functools.cache
    def drifts(env: str) -> dict[Place, budget_drift.Drift]:
        return {one.place: one for one in budget_drift.drifts(history, env)}

    @functools.cache
    def flakes(env: str) -> dict[TestKey, Flake]:
        return flakes_in(history.table(env))

    def on(place: Place) -> Iterator[tuple[str, str]]:
        if flake := flakes(place.env).get((place.suite, place.test)):
            yield FLAKY, f"flaky: {flake}"
        if drift := drifts(place.env).get(place):
            yield budget_drift.HEADING, str(drift)
        for shift in shifts(history, *place):
            yield "Times that moved", str(shift)

    return {place: notes for place in places if (notes := list(on(place)))}
