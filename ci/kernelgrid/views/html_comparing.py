"""What the page needs to compare any two columns or kept runs, and to plot a case's history."""

from __future__ import annotations

import itertools
import json
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from kernelgrid.matrix import changes, run_names
from kernelgrid.matrix.report import Report
from kernelgrid.matrix.sides import is_narrowed
from kernelgrid.matrix.whole_runs import WholeRun, standing_run, whole_runs
from kernelgrid.model.column import JOINT, Column
from kernelgrid.model.facts import BUDGET
from kernelgrid.model.history import History
from kernelgrid.model.history_runs import EVIDENCES, PROVEN, STATUSES, KeptRun, TestKey
from kernelgrid.model.test_ids import WHOLE_SUITE
from kernelgrid.model.timing import TIME
from kernelgrid.model.words import Status
from kernelgrid.views.html_packs import Places, column_pack, history_pack

_MOST_POINTS = 2_500_000  # kept results on one page, which bounds its size and the time to make it


class Comparing:
    def __init__(self, report: Report) -> None:
        self._report = report
        self._history = _latest_part(report.history)

    def kept_tests(self) -> list[TestKey]:
        """Each needs a number on the page, even if no column has it any more."""
        lists = {one.tests: None for one in _all_kept(self._history)}
        return list(dict.fromkeys(itertools.chain.from_iterable(one.keys for one in lists)))

    def data(self, places: Places, columns: Mapping[str, int]) -> dict[str, Any]:
        """What is read as the page opens."""
        report = self._report

        def listed(found: Iterable[changes.Change]) -> Iterator[tuple[int, int, str, str]]:
            for one in found:
                yield places[one.suite][one.test], columns[one.env], one.kind, one.how

        commits = run_names.by_commit(report.history, report.history.envs)
        return {
            "rules": _rules(),
            "baseline": None if report.since_baseline is None else listed(report.since_baseline),
            "turns": listed(report.turns),
            "envs": [self._env(name, commits) for name in self._envs],
        }

    def packs(self, places: Places) -> Iterator[str]:
        """An element for each of `envs`, read only when it is needed. It holds no user's text."""
        for number, name in enumerate(self._envs):
            pack = history_pack(self._history.table(name).kept, places)
            if column := self._report.matrix.columns.get(name):
                pack |= column_pack(column, places)
            text = json.dumps(pack, separators=(",", ":"))
            yield "\n" if number else ""
            yield f'<script type="application/json" id="pack-{number}">{text}</script>'

    @property
    def _envs(self) -> list[str]:
        return list(dict.fromkeys([*self._report.matrix.columns, *self._history.envs]))

    def _env(self, name: str, commits: Mapping[str, Mapping[str, list[KeptRun]]]) -> dict[str, Any]:
        column, kept = self._report.matrix.columns.get(name), self._history.table(name).kept
        numbers = {one: number for number, one in enumerate(kept)}

        def kept_side(whole: WholeRun) -> dict[str, Any]:
            run = whole.run
            return {
                **_side(whole.heading, bool(whole.narrowing)),
                "shards": [numbers[shard] for shard in whole.shards],
                "id": run.id,
                "commit": run.commit,
                "started": run.started,
                "setting": list(filter(None, [*run.sdk_versions, whole.heading.chip])),
                "caveat": run_names.caveat(whole),
            }

        runs = whole_runs(kept)
        standing = {
            commit: standing_run(envs[name]) for commit, envs in commits.items() if name in envs
        }
        # If the page has no room for the run that `diff` takes, another must not stand in for it.
        standing = {
            commit: run for commit, run in standing.items() if set(run.shards) <= numbers.keys()
        }
        # A commit's run is one of the others, unless one of its shards was run again.
        sides = {
            run: number for number, run in enumerate(dict.fromkeys([*runs, *standing.values()]))
        }
        return {
            "name": name,
            "now": column and _side(column, is_narrowed(column)),
            "sides": list(map(kept_side, sides)),
            "runCount": len(runs),
            "commits": [(commit, sides[run]) for commit, run in standing.items()],
            "isCut": len(kept) < len(self._report.history.runs(name)),
        }


def _side(column: Column, is_narrowed: bool) -> dict[str, Any]:
    return {
        "state": column.state,
        "notSelected": column.last_run.not_selected,
        "isNarrowed": is_narrowed,
    }


def _rules() -> dict[str, Any]:
    """All of matrix/changes.py that can be data."""
    return {
        "statuses": STATUSES,
        "evidences": EVIDENCES,
        "proven": PROVEN,
        "kinds": {old: {new: changes.classify(old, new) for new in Status} for old in Status},
        "worstFirst": list(Status),
        "good": [status for status in Status if status.is_good],
        "working": [status for status in Status if changes.works(status)],
        "bad": [status for status in Status if status.is_bad],
        "notRun": [status for status in Status if not status.has_run],
        "budget": BUDGET,
        "time": TIME,
        "fromTheTime": changes.FROM_THE_TIME,
        "budgetFactor": changes.BUDGET_FACTOR,
        "budgetStep": changes.BUDGET_STEP,
        "figureFactor": changes.FIGURE_FACTOR,
        "wholeSuite": WHOLE_SUITE,
        "joint": JOINT.pattern,
    }


def _all_kept(history: History) -> list[KeptRun]:
    return [one for env in history.envs for one in history.table(env).kept]


def _latest_part(history: History) -> History:
    """As many of the latest runs as the page has room for. No run loses only some shards."""
    if sum(len(one.tests.keys) for one in _all_kept(history)) <= _MOST_POINTS:
        return history
    runs = [whole for env in history.envs for whole in whole_runs(history.table(env).kept)]
    runs.sort(key=lambda whole: whole.run.started, reverse=True)
    totals = itertools.accumulate(sum(len(one.tests.keys) for one in run.shards) for run in runs)
    fitting = (run for run, total in zip(runs, totals, strict=True) if total <= _MOST_POINTS)
    return History(shard for run in fitting for shard in run.shards)
