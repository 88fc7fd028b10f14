"""Reads expected.toml, and picks the entries that apply to an environment."""

from __future__ import annotations

from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Literal

from packaging.requirements import InvalidRequirement, Requirement
from packaging.utils import canonicalize_name
from packaging.version import InvalidVersion
from pydantic import AfterValidator, Field

from kernelgrid.base.text import matches
from kernelgrid.config import toml as tomlfile
from kernelgrid.model.known_failures import Known
from kernelgrid.model.results import Column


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
    status: Literal["failed", "error", "crashed", "timeout"]
    message: str = "*"
    reason: Annotated[str, AfterValidator(_not_blank)]

    def applies(self, env: str, versions: Mapping[str, str]) -> bool:
        return matches(self.envs, env) and (
            self.when is None or satisfied(Requirement(self.when), versions)
        )

    def covers(self, column: Column, name: str) -> bool:
        return matches(self.test, name) and self.applies(column.name, column.versions)

    def __str__(self) -> str:
        return f"{self.test} on {self.envs}" + (f" when {self.when}" if self.when else "")


class ExpectedFile(tomlfile.Table):
    known: list[Entry] = Field(default=[])


def load(path: Path) -> list[Entry]:
    return tomlfile.check(ExpectedFile, tomlfile.read(path), path).known if path.exists() else []


def applicable(entries: list[Entry], env: str, versions: Mapping[str, str]) -> list[Known]:
    return [
        Known(entry.test, entry.status, entry.reason, entry.message)
        for entry in entries
        if entry.applies(env, versions)
    ]


def unused(entries: list[Entry], columns: list[Column]) -> list[str]:
    """Those that match no test, although each environment that they name has run in full."""

    def may_match(entry: Entry, column: Column) -> bool:
        if not column.is_whole:
            return matches(entry.envs, column.name)
        names = (f"{suite}::{test}" for suite, test, _ in column.results())
        return entry.applies(column.name, column.versions) and any(
            matches(entry.test, name) for name in names
        )

    return [str(e) for e in entries if not any(may_match(e, column) for column in columns)]


def satisfied(requirement: Requirement, versions: Mapping[str, str]) -> bool:
    installed = versions.get(canonicalize_name(requirement.name))
    try:
        return installed is not None and requirement.specifier.contains(installed, prereleases=True)
    except InvalidVersion:
        return False
