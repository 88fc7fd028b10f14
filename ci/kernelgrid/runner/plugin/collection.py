"""Names the tests, picks those that this process is to run, and reports files that fail."""

from __future__ import annotations

import importlib.util
import os
import sys
from collections.abc import Generator
from pathlib import Path

import pytest

from kernelgrid import Unsupported
from kernelgrid.base.text import clean, clip, find_line, matches
from kernelgrid.model.results import WHOLE_SUITE, Result, UniqueIds
from kernelgrid.protocol.plan import Job
from kernelgrid.runner.plugin.pytest_reports import captured, failure_message, skip_reason
from kernelgrid.runner.plugin.recorder import Recorder

_Node = pytest.Item | pytest.Collector
_FILES_AND_FOLDERS = (pytest.File, pytest.Session, getattr(pytest, "Directory", pytest.Package))


class Collection:
    def __init__(self, job: Job, recorder: Recorder) -> None:
        assert job.suite
        self._job = job
        self._suite = job.suite
        self._recorder = recorder
        self._root = Path.cwd()
        self._modules: dict[Path, str] = {}  # what --pyargs names, by location
        self._places: dict[Path, str] = {}
        self._wanted_paths: list[str] = []
        self._skips_files = False
        self._files_left_out: list[str] = []
        self._unique = UniqueIds()
        self._ids: dict[pytest.Item, str] = {}

    def id_of(self, item: pytest.Item) -> str:
        """The same on every machine, unlike pytest's, which depends on where files lie."""
        if item not in self._ids:
            self._ids[item] = self._unique(self._name(item))
        return self._ids[item]

    def _name(self, node: _Node) -> str:
        names: list[str] = []
        for part in reversed(node.listchain()):
            if isinstance(part, _FILES_AND_FOLDERS):
                break
            names.insert(0, part.name)
        return clean("::".join([self._place(node.path), *names]))

    def _place(self, path: Path) -> str:
        if path not in self._places:
            self._places[path] = os.path.relpath(path, self._root)
            for location, module in self._modules.items():
                if path.is_relative_to(location):
                    below = path.relative_to(location).parts
                    self._places[path] = ".".join([module, *below]).removesuffix(".py")
        return self._places[path]

    @pytest.hookimpl(wrapper=True)
    def pytest_collection(self, session: pytest.Session) -> Generator[None, object, object]:
        config = session.config
        self._narrow_by_paths(config)
        for argument in config.args if config.option.pyargs else ():
            module = argument.partition("::")[0]
            self._modules |= dict.fromkeys(_locations(module), module)
        # pytest gives up on all arguments if one names a test in a file that has none.
        config.args[:] = [
            argument.partition("::")[0] if self._is_broken(argument) else argument
            for argument in config.args
        ]
        return (yield)

    def _narrow_by_paths(self, config: pytest.Config) -> None:
        """A path after `--` picks from the suite's tests; pytest would add it to every suite."""
        own = list(config.args)
        given = []
        for word in self._job.plan.pytest_args:
            if own.count(word) > (self._suite.pytest or []).count(word):  # not an option's value
                own.remove(word)
                given.append(word)
        options = vars(config.option)
        self._skips_files = any(map(options.get, ("ignore", "ignore_glob", "lf")))
        self._skips_files |= bool(given and not own)
        if given and own:
            config.args[:] = own
            for path, separator, rest in (word.partition("::") for word in given):
                place = os.path.relpath(path, self._root) if os.path.exists(path) else path
                self._wanted_paths.append(place + separator + rest)

    def _is_broken(self, argument: str) -> bool:
        path = argument.partition("::")[0]
        return not {path, os.path.relpath(path, self._root)}.isdisjoint(self._job.broken)

    @pytest.hookimpl(wrapper=True, specname="pytest_make_collect_report")
    def pytest_watch_collector(
        self, collector: pytest.Collector
    ) -> Generator[None, pytest.CollectReport, pytest.CollectReport]:
        name = "" if isinstance(collector, pytest.Session) else self._name(collector)
        self._recorder.begin("collect", name)
        try:
            report = yield
        except SystemExit as error:  # common in files that began life as scripts
            message = f"SystemExit: the file calls sys.exit({error.code!r}) as it is imported"
            report = pytest.CollectReport(collector.nodeid, "failed", message, None)
        if result := self._judge(report):
            self._report(name or WHOLE_SUITE, result, report)
        self._recorder.begin("collect")
        return report

    def _report(self, name: str, result: Result, report: pytest.CollectReport) -> None:
        is_wanted = name == WHOLE_SUITE or self._is_wanted(name, whole=False)
        if is_wanted:
            self._recorder.finish("collect" if report.failed else "", name, result)
        else:
            self._files_left_out.append(name)
        if report.failed and not (
            is_wanted and self._job.is_failure(name, result)
        ):  # so that -x goes on
            report.outcome, report.longrepr = "skipped", ("", 0, result.message)

    @pytest.hookimpl(tryfirst=True)
    def pytest_make_collect_report(
        self, collector: pytest.Collector
    ) -> pytest.CollectReport | None:
        if self._job.broken and self._name(collector) in self._job.broken:
            return pytest.CollectReport(collector.nodeid, "passed", None, [])
        return None

    def _judge(self, report: pytest.CollectReport) -> Result | None:
        output = captured(report)
        error = getattr(getattr(getattr(report, "call", None), "excinfo", None), "value", None)
        if isinstance(error, Unsupported):
            report.outcome, report.longrepr = "skipped", ("", 0, str(error))
            return Result("unsupported", skip_reason(report))
        if report.failed:
            return Result("error", failure_message(report), clip(report.longreprtext), clip(output))
        if line := find_line(self._suite.fail_on, [output]):
            return Result("failed", f"printed, as it was imported: {line}", output=clip(output))
        return Result("skipped", skip_reason(report)) if report.skipped else None

    def pytest_itemcollected(self, item: pytest.Item) -> None:
        self.id_of(item)  # in the order of collection, before any plugin shuffles or drops

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_collection_modifyitems(
        self, config: pytest.Config, items: list[pytest.Item]
    ) -> Generator[None, None, None]:
        yield
        todo = None if self._job.todo is None else set(self._job.todo)
        chosen: list[pytest.Item] = []
        dropped: list[pytest.Item] = []
        for item in items:
            test = self.id_of(item)
            is_wanted = self._is_wanted(test) if todo is None else test in todo
            (chosen if is_wanted else dropped).append(item)
        if dropped:
            items[:] = chosen
            config.hook.pytest_deselected(items=dropped)

    def _is_wanted(self, test: str, *, whole: bool = True) -> bool:
        """`whole` is False for a file, which is wanted if any test in it may be."""

        def picks(pattern: str, name: str) -> bool:
            inside = (f"{pattern}{separator}" for separator in ("::", "[", "/"))
            return (
                matches(pattern, name)
                or name.startswith(tuple(inside))
                or (not whole and ("*" in pattern or pattern.startswith((f"{name}::", f"{name}/"))))
            )

        suite, only = self._suite.name, self._job.plan.only
        if whole and not self._job.plan.shard.has(suite, test):
            return False
        if self._wanted_paths and not any(p == "." or picks(p, test) for p in self._wanted_paths):
            return False
        return not only or any(
            pattern == f"{suite}::{WHOLE_SUITE}" or picks(pattern, f"{suite}::{test}")
            for pattern in only
        )

    @pytest.hookimpl(tryfirst=True)
    def pytest_collection_finish(self, session: pytest.Session) -> None:
        self._recorder.begin("")
        if sys.exc_info()[1]:
            return  # collection was cut short; pytest calls this hook on its way out
        tests = [] if session.config.option.collectonly else list(map(self.id_of, session.items))
        self._recorder.add(
            "collected",
            tests=tests,
            deselected=[*set(self._ids.values()).difference(tests), *self._files_left_out],
            skips_files=self._skips_files,
            first=self._job.todo is None,
        )


def _locations(module: str) -> list[Path]:
    try:
        spec = None if os.path.exists(module) else importlib.util.find_spec(module)
    except (ImportError, ValueError):
        return []  # pytest reports it
    if spec is None:
        return []
    places = spec.submodule_search_locations or [spec.origin or ""]
    return [Path(os.path.abspath(place)) for place in places if place]
