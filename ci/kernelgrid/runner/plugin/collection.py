"""Follows pytest's collection: reports files that fail, and keeps the tests that are to run."""

from __future__ import annotations

import os
import sys
from collections.abc import Generator
from dataclasses import replace

import pytest

from kernelgrid import Unsupported
from kernelgrid.base.files import digest
from kernelgrid.base.logs import find_line
from kernelgrid.base.source_files import in_project
from kernelgrid.base.text import printable
from kernelgrid.model.locations import Location
from kernelgrid.model.results import Attempt
from kernelgrid.model.shards import Cases
from kernelgrid.model.test_ids import WHOLE_SUITE, row_name
from kernelgrid.model.words import Status
from kernelgrid.protocol.events import Collected, Remarked, StepKind
from kernelgrid.protocol.plan import Job
from kernelgrid.runner.failing_lines import located
from kernelgrid.runner.plugin import timings
from kernelgrid.runner.plugin.cases import case_of, pair_up
from kernelgrid.runner.plugin.census_taker import CensusTaker
from kernelgrid.runner.plugin.naming import Names
from kernelgrid.runner.plugin.pytest_reports import captured, failure_message, skip_reason
from kernelgrid.runner.plugin.recorder import Recorder
from kernelgrid.runner.plugin.selection import Selection, runs_nothing
from kernelgrid.runner.plugin.source_lines import definitions
from kernelgrid.runner.plugin.workers import why_one_process


class Collection:
    def __init__(self, job: Job, recorder: Recorder, names: Names, selection: Selection) -> None:
        assert job.suite
        self._job = job
        self._suite = job.suite
        self._recorder = recorder
        self._names = names
        self._selection = selection
        self._census = CensusTaker(names)
        self._renamed: dict[str, str] = {}
        self._read: list[str] = []
        self._unread = list(job.broken)

    @pytest.hookimpl(wrapper=True)
    def pytest_collection(self, session: pytest.Session) -> Generator[None, object, object]:
        config = session.config
        if config.option.pyargs:
            self._names.add_modules(config.args)
        self._selection.apply_paths(config)
        for remark in self._selection.remarks(config):
            self._recorder.add(Remarked(remark))
        # pytest gives up on all arguments if one names a test in a file that has none.
        config.args[:] = [
            argument.partition("::")[0] if self._is_broken(argument) else argument
            for argument in config.args
        ]
        return (yield)

    def _is_broken(self, argument: str) -> bool:
        path = argument.partition("::")[0]
        return not {path, os.path.relpath(path, self._names.root)}.isdisjoint(self._job.broken)

    @pytest.hookimpl(tryfirst=True)
    def pytest_make_collect_report(
        self, collector: pytest.Collector
    ) -> pytest.CollectReport | None:
        if self._job.broken and self._names.name_of(collector) in self._job.broken:
            return pytest.CollectReport(collector.nodeid, "passed", None, [])
        return None

    @pytest.hookimpl(wrapper=True, specname="pytest_make_collect_report")
    def pytest_watch_collector(
        self, collector: pytest.Collector
    ) -> Generator[None, pytest.CollectReport, pytest.CollectReport]:
        name = "" if isinstance(collector, pytest.Session) else self._names.name_of(collector)
        self._recorder.begin(StepKind.COLLECT, name)
        try:
            report = yield
        except SystemExit as error:  # common in files that began life as scripts
            message = f"SystemExit: the file calls sys.exit({error.code!r}) as it is imported"
            report = pytest.CollectReport(collector.nodeid, "failed", message, None)
        if attempt := self._verdict_on(report):
            self._add_result(name or WHOLE_SUITE, self._located(attempt, collector), report)
        self._census.note_collector(collector, report)
        if name:
            (self._read if report.passed else self._unread).append(name)
        self._recorder.begin(StepKind.COLLECT)
        return report

    def _located(self, attempt: Attempt, collector: pytest.Collector) -> Attempt:
        file = printable(in_project(str(collector.path), self._names.root))
        return located(attempt.at(Location(file)) if file else attempt, self._names.root)

    def _verdict_on(self, report: pytest.CollectReport) -> Attempt | None:
        """None for a collector that has only its tests to show."""
        output = captured(report)
        excinfo = getattr(getattr(report, "call", None), "excinfo", None)
        if excinfo and isinstance(excinfo.value, Unsupported):
            report.outcome, report.longrepr = "skipped", ("", 0, str(excinfo.value))
            return Attempt(Status.UNSUPPORTED, skip_reason(report))
        if report.failed:
            return Attempt(Status.ERROR, failure_message(report), report.longreprtext, output)
        if line := find_line(self._suite.fail_on, [output]):
            return Attempt(Status.FAILED, f"printed, as it was imported: {line}", output=output)
        return Attempt(Status.SKIPPED, skip_reason(report)) if report.skipped else None

    def _add_result(self, name: str, attempt: Attempt, report: pytest.CollectReport) -> None:
        is_wanted = name == WHOLE_SUITE or self._selection.may_hold_chosen_tests(name)
        if not is_wanted:
            self._unread.append(name)
        elif not self._job.round:  # a retry is for tests alone
            self._recorder.finish(
                StepKind.COLLECT if report.failed else StepKind.IDLE, name, attempt
            )
        known = self._job.plan.known_failures
        counts = is_wanted and known.is_new_failure(self._suite.name, name, attempt)
        if report.failed and not counts:  # so that -x goes on
            report.outcome, report.longrepr = "skipped", ("", 0, attempt.message)

    def pytest_itemcollected(self, item: pytest.Item) -> None:
        self._names.id_of(item)  # in the order of collection, before any plugin shuffles or drops

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_collection_modifyitems(
        self, config: pytest.Config, items: list[pytest.Item]
    ) -> Generator[None, None, None]:
        yield
        id_of = self._names.id_of
        if self._job.todo is None:
            self._census.note_kept(items)
            tests = self._selection.choose({*map(id_of, items), *self._names.ids.values()})
            chosen = {item for item in items if id_of(item) in tests}
        else:
            chosen = self._resume(items, set(self._job.todo))
        if dropped := [item for item in items if item not in chosen]:
            items[:] = [item for item in items if item in chosen]
            config.hook.pytest_deselected(items=dropped)

    def _resume(self, items: list[pytest.Item], todo: set[str]) -> set[pytest.Item]:
        """The items that stand for `todo`. Each gets the id that its case had at first."""
        first = self._job.cases
        rows = set(map(row_name, todo))
        by_id = {self._names.id_of(item): item for item in items}
        here = {test: case_of(item) for test, item in by_id.items() if row_name(test) in rows}
        chosen = set()
        for test, old in pair_up(here, first).items():
            if old not in todo:
                continue
            if here[test] != first[old] and self._job.round:
                self._recorder.add(Remarked(f"{old} is not retried, since its case has changed"))
                continue
            chosen.add(by_id[test])
            if here[test] == first[old] or test in first:
                self._names.ids[by_id[test]] = old
            else:
                self._renamed[old] = test
        return chosen

    @pytest.hookimpl(tryfirst=True)
    def pytest_collection_finish(self, session: pytest.Session) -> None:
        self._recorder.begin(StepKind.IDLE)
        if sys.exc_info()[1]:
            return  # collection was cut short; pytest calls this hook on its way out
        items = [] if runs_nothing(session.config) else list(session.items)
        tests = tuple(map(self._names.id_of, items))
        collected = Collected(tests, cases=tuple(map(case_of, items)), renamed=self._renamed)
        if self._recorder.is_worker:
            alone = tuple(map(self._names.id_of, timings.set_aside(session, self._job)))
            # Workers that `per-device` asks for are not given up for tests that they leave out.
            reason = why_one_process(session.items if self._job.shares_devices else items)
            collected = replace(collected, why_one_process=reason, alone=alone)
        if self._job.todo is None:
            left_out = list(set(self._names.ids.values()).difference(tests))
            scope = self._selection.scope(session.config, left_out, self._read, self._unread)
            collected = replace(
                collected,
                scope=scope,
                paths=self._selection.paths,
                of_all_shards=self._all_cases(),
                definitions=definitions(dict(zip(tests, items, strict=True)), self._names.root),
            )
            if not scope.is_partial:
                collected = replace(collected, census=self._census.take())
        self._recorder.add(collected)

    def _all_cases(self) -> Cases:
        if self._job.plan.share.shard.count == 1:
            return Cases()
        cases = sorted((test, case_of(item)) for item, test in self._names.ids.items())
        by_row = sorted((row_name(test), case) for test, case in cases)
        return Cases(digest([test for test, _ in cases]), digest(cases), digest(by_row))
