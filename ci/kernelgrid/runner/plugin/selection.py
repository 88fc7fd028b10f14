"""Works out which tests the user has asked for, and so how much of the suite a run speaks for."""

from __future__ import annotations

import argparse
import os
import shlex
from collections.abc import Collection, Iterator, Sequence
from pathlib import Path

import pytest

from kernelgrid.model.scope import Scope
from kernelgrid.model.test_ids import WHOLE_SUITE, fits, full_name, is_inside
from kernelgrid.protocol.plan import Job
from kernelgrid.runner.plugin.naming import Names

# pytest's options, by the names that it stores them under.
_EXPRESSIONS = {"keyword": "-k", "markexpr": "-m"}
_PICK_TESTS = (*_EXPRESSIONS, "deselect")
_SKIP_FILES = ("ignore", "ignore_glob")
_PICK_BY_LAST_RUN = ("lf", "stepwise")
_RUN_NOTHING = ("collectonly", "setuponly", "setupplan")


def runs_nothing(config: pytest.Config) -> bool:
    return _has_any(config.option, _RUN_NOTHING)


class Selection:
    def __init__(self, job: Job, names: Names, parser: pytest.Parser) -> None:
        """`parser` must know only pytest's own options yet."""
        assert job.suite
        self._suite = job.suite
        self._choice = job.plan.choice
        self._share = job.plan.share
        self._names = names
        self._parser = parser
        self._given, unknown = parser.parse_known_and_unknown_args(self._choice.arguments)
        self._has_plugin_options = any(word.startswith("-") for word in unknown)
        self._only = list(self._choice.only)
        self._places: list[str] = []  # the user's paths, spelt as ids
        self._searches_everywhere = True
        self.paths: dict[str, str] = {}  # the user's paths, as seen from the root

    def apply_paths(self, config: pytest.Config) -> None:
        """A path after `--` picks from the suite's tests; pytest would add it to every suite."""
        own = list(config.args)
        for word in self._choice.arguments:
            if own.count(word) > (self._suite.pytest or []).count(word):  # not an option's value
                own.remove(word)
                self._add_path(word)
        if self.paths:
            # Whole files, so that this process sees which tests it leaves out.
            files = dict.fromkeys(path.partition("::")[0] for path in self.paths.values())
            config.args[:] = own or list(files)
            self._searches_everywhere = bool(own)

    def _add_path(self, word: str) -> None:
        place, separator, rest = word.partition("::")
        path = _find(place, [Path(self._choice.typed_in), self._names.root])
        from_root = os.path.relpath(path, self._names.root) if path else place
        self.paths[word] = from_root + separator + rest
        self._places.append((self._names.place_of(path) if path else place) + separator + rest)

    def remarks(self, config: pytest.Config) -> Iterator[str]:
        if _has_any(self._inherited_options(), [*_PICK_TESTS, *_SKIP_FILES]):
            yield "PYTEST_ADDOPTS picks among its tests"
        own = self._own_options(config)
        for name, flag in _EXPRESSIONS.items():
            ours, theirs = getattr(own, name), getattr(config.option, name)
            if ours and theirs != ours:
                yield f"{flag} {theirs!r} replaces the suite's own {flag} {ours!r}"

    def _inherited_options(self) -> argparse.Namespace:
        return self._parser.parse_known_args(shlex.split(self._choice.addopts))

    def _own_options(self, config: pytest.Config) -> argparse.Namespace:
        """The options of a plain run."""
        arguments = [*config.getini("addopts"), *(self._suite.pytest or ())]
        return self._parser.parse_known_args(arguments)

    def choose(self, tests: Collection[str]) -> set[str]:
        """Those of `tests` that are to run."""
        chosen = {test for test in tests if self._is_in_shard(test)}
        if self._places and "." not in self._places:
            chosen &= _picked(self._places, {test: test for test in tests})
        if self._only and self._full_name(WHOLE_SUITE) not in self._only:
            chosen &= _picked(self._only, {self._full_name(test): test for test in tests})
        return chosen

    def may_hold_chosen_tests(self, collector: str) -> bool:
        """For a file, a folder or a class."""
        if self._places and "." not in self._places and not _may_pick(self._places, collector):
            return False
        if not self._only or self._full_name(WHOLE_SUITE) in self._only:
            return True
        return _may_pick(self._only, self._full_name(collector))

    def scope(
        self, config: pytest.Config, left_out: list[str], read: list[str], unread: list[str]
    ) -> Scope:
        choice = self._choice
        by_last_run = _has_any(config.option, _PICK_BY_LAST_RUN)
        skips_files = not self._searches_everywhere or _has_any(self._given, _SKIP_FILES)
        # --lf hides files, and tests within the others, before any plugin sees them.
        hides_tests = _has_any(config.option, ["lf"])
        inherited = self._inherited_options()
        sees_whole_files = not hides_tests and not inherited.file_or_dir
        leaves_tests_out = any(map(self._is_in_shard, left_out))
        return Scope(
            is_narrowed=bool(choice.arguments or choice.only or choice.addopts or by_last_run),
            is_partial=skips_files or hides_tests or (leaves_tests_out and self._picks(config)),
            has_plugin_options=self._has_plugin_options or bool(choice.addopts),
            searched_everywhere=not (
                skips_files or hides_tests or _has_any(inherited, [*_SKIP_FILES, "file_or_dir"])
            ),
            left_out=tuple(left_out),
            read=tuple(read) if sees_whole_files else (),
            unread=tuple(unread),
        )

    def _picks(self, config: pytest.Config) -> bool:
        """Whether tests that are left out are so by the user's wish, and not by the suite's."""
        if self._places or self._only or _has_any(self._given, _PICK_TESTS):
            return True
        if runs_nothing(config) or _has_any(config.option, _PICK_BY_LAST_RUN):
            return True
        return self._has_plugin_options and not _has_any(self._own_options(config), _PICK_TESTS)

    def _full_name(self, test: str) -> str:
        return full_name(self._suite.name, test)

    def _is_in_shard(self, test: str) -> bool:
        return self._share.has(self._full_name(test))


def _has_any(options: argparse.Namespace, names: Sequence[str]) -> bool:
    return any(getattr(options, name, None) for name in names)


def _find(word: str, folders: Sequence[Path]) -> Path | None:
    """Where a path lies, by the name that the project's root, the last of `folders`, has."""
    for folder in folders:
        path = Path(os.path.abspath(folder / word))
        if not os.path.exists(path):
            continue
        for above in reversed([path, *path.parents]):
            if above.resolve().is_relative_to(folders[-1]):  # the checkout may be behind a symlink
                return above.resolve() / path.relative_to(above)
        return path
    return None


def _picked(patterns: Sequence[str], tests: dict[str, str]) -> set[str]:
    """From tests by name. A pattern that is a test's name picks just that, whatever it holds."""
    picked = {tests[pattern] for pattern in patterns if pattern in tests}
    for pattern in set(patterns).difference(tests):
        picked |= {test for name, test in tests.items() if fits(pattern, name)}
    return picked


def _may_pick(patterns: Sequence[str], collector: str) -> bool:
    for pattern in patterns:
        start, star, _ = pattern.partition("*")
        if fits(pattern, collector) or is_inside(start, collector):
            return True
        if star and f"{collector}::".startswith(start):
            return True
    return False
