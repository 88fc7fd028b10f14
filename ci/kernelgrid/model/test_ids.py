"""Test ids, and the patterns that pick them."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterable

ONLY_OPTION = "--kg-test"

# Ids that no test can have, for results that belong to no single test.
WHOLE_SUITE = "(suite)"  # such as a crash at exit
ARGUMENTS = "(arguments)"  # pytest refused what came after `--`, which says nothing of the suite
# No configured suite can have this name. It holds what is wrong with a column's shards.
SHARDS_SUITE = "(shards)"

_KEY_LENGTH = 4


def full_name(suite: str, test: str) -> str:
    return f"{suite}::{test}"


def file_of(test: str) -> str:
    """The file or module that a test is in."""
    return test.partition("::")[0]


def row_name(test: str) -> str:
    """The test function that a case belongs to."""
    head, bracket, _ = test.partition("[")
    return head if head and bracket else test


def matches(pattern: str, name: str) -> bool:
    """Whether `name` fits `pattern`. Only `*` is special, since ids are full of brackets."""
    if "*" not in pattern:
        return name == pattern
    first, *middle, last = pattern.split("*")
    if not name.startswith(first):
        return False
    position = len(first)
    for part in middle:
        position = name.find(part, position)
        if position < 0:
            return False
        position += len(part)
    return name[position:].endswith(last)


def fits(pattern: str, name: str) -> bool:
    """Whether the pattern picks that test: by matching it, or by naming what it lies in."""
    return matches(pattern, name) or is_inside(name, pattern)


def is_inside(name: str, place: str) -> bool:
    return name.startswith((f"{place}::", f"{place}[", f"{place}/", f"{place}."))


class Patterns:
    """Finds which of many patterns fit a name, without trying them all.

    A pattern with a `*` is filed under the rarest few characters that a name must have to fit it.
    """

    def __init__(self, patterns: Iterable[str]) -> None:
        self._patterns = list(patterns)
        self._by_name: dict[str, list[int]] = defaultdict(list)
        self._by_key: dict[str, list[int]] = defaultdict(list)
        keys = {pattern: _keys(pattern) for pattern in self._patterns if "*" in pattern}
        uses = Counter(key for found in keys.values() for key in found)
        for index, pattern in enumerate(self._patterns):
            if pattern in keys:
                rarest = min(keys[pattern], key=uses.__getitem__, default="")
                self._by_key[rarest].append(index)
            else:
                self._by_name[pattern].append(index)

    def fitting(self, name: str) -> list[int]:
        """The places of the patterns that fit `name`, in order."""
        found = list(self._by_name.get(name, ()))
        if self._by_key:
            keys = self._by_key.keys() & {"", *_slices(name)}
            candidates = (index for key in keys for index in self._by_key[key])
            found += (index for index in candidates if matches(self._patterns[index], name))
        return sorted(found)


def _keys(pattern: str) -> list[str]:
    return [key for part in pattern.split("*") for key in _slices(part)]


def _slices(text: str) -> list[str]:
    return [text[start : start + _KEY_LENGTH] for start in range(len(text) - _KEY_LENGTH + 1)]


class UniqueIds:
    """Tells apart tests that share a name, so that no result hides another."""

    def __init__(self) -> None:
        self._uses: Counter[str] = Counter()

    def __call__(self, name: str) -> str:
        self._uses[name] += 1
        return name if self._uses[name] == 1 else self(f"{name} #{self._uses[name]}")
