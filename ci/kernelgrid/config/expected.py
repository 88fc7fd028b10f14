"""Reads expected.toml, and picks the entries that apply to an environment."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from datetime import date
from pathlib import Path
from typing import Annotated, Literal

from packaging.requirements import InvalidRequirement, Requirement
from packaging.utils import canonicalize_name
from packaging.version import InvalidVersion
from pydantic import AfterValidator, BeforeValidator, Field

from kernelgrid.config import dates
from kernelgrid.config import toml as tomlfile
from kernelgrid.model.column import Column
from kernelgrid.model.known_failures import Known
from kernelgrid.model.test_ids import Patterns, full_name, matches
from kernelgrid.model.words import Status


def _not_blank(value: str) -> str:
    if not value.strip():
        raise ValueError("is empty. Say why the test fails.")
    return value


def _test_pattern(value: str) -> str:
    if "::" not in value and "*" not in value:
        raise ValueError(f'{value!r} can match no test. Write "SUITE::TEST ID", with * as needed.')
    return value


def _version_range(value: str) -> str:
    try:
        Requirement(value)
    except InvalidRequirement:
        raise ValueError(f'found {value!r}. Write a range like "triton>=3.4,<3.7".') from None
    return value


class Entry(tomlfile.Table):
    test: Annotated[str, AfterValidator(_test_pattern)]
    envs: str = "*"
    when: Annotated[str, AfterValidator(_version_range)] | None = None
    status: Literal["failed", "error", "crashed", "timeout", "flaky"]
    message: str = "*"
    until: Annotated[date, BeforeValidator(dates.parse)] | None = None  # its last day
    reason: Annotated[str, AfterValidator(_not_blank)]

    @property
    def is_quarantine(self) -> bool:
        return self.status == "flaky"

    @property
    def has_expired(self) -> bool:
        return self.until is not None and self.until < dates.today()

    def applies(self, env: str, versions: Mapping[str, str]) -> bool:
        return not self.has_expired and self.is_for(env, versions)

    def is_for(self, env: str, versions: Mapping[str, str]) -> bool:
        return matches(self.envs, env) and (
            self.when is None or satisfied(Requirement(self.when), versions)
        )

    def __str__(self) -> str:
        return f"{self.test} on {self.envs}" + (f" when {self.when}" if self.when else "")


class ExpectedFile(tomlfile.Table):
    known: list[Entry] = Field(default=[])


def load(path: Path) -> list[Entry]:
    return tomlfile.check(ExpectedFile, tomlfile.read(path), path).known if path.exists() else []


def applicable(entries: list[Entry], env: str, versions: Mapping[str, str]) -> list[Known]:
    return [
        Known(entry.test, Status(entry.status), entry.reason, entry.message)
        for entry in entries
        if entry.applies(env, versions)
    ]


def covered(entries: Sequence[Entry], column: Column) -> Iterator[tuple[int, str, str]]:
    """The index of an entry, with the suite and id of a test, wherever one names the other."""
    versions = column.versions
    indices = [index for index, entry in enumerate(entries) if entry.applies(column.name, versions)]
    patterns = Patterns(entries[index].test for index in indices)
    for suite, test, _ in column.results() if indices else ():
        for place in patterns.fitting(full_name(suite, test)):
            yield indices[place], suite, test


def unused(entries: list[Entry], columns: list[Column]) -> list[str]:
    """Those that match no test, although each environment that they name has run in full."""
    entries = [entry for entry in entries if not entry.has_expired]
    used: set[int] = set()
    for column in columns:
        if column.is_complete:
            used.update(index for index, _, _ in covered(entries, column))
        else:
            used.update(i for i, entry in enumerate(entries) if matches(entry.envs, column.name))
    return [str(entry) for index, entry in enumerate(entries) if index not in used]


def expired(entries: list[Entry]) -> list[str]:
    return [
        f"{entry} (until {entry.until}: {entry.reason})" for entry in entries if entry.has_expired
    ]


def satisfied(requirement: Requirement, versions: Mapping[str, str]) -> bool:
    installed = versions.get(canonicalize_name(requirement.name))
    try:
        return installed is not None and requirement.specifier.contains(installed, prereleases=True)
    except InvalidVersion:
        return False
