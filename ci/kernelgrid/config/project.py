"""Loads a project: matrix.toml, with its templates filled in, and expected.toml beside it."""

from __future__ import annotations

import os
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from kernelgrid.base.errors import UsageError
from kernelgrid.base.wording import suggest
from kernelgrid.config import expected, names, sharing
from kernelgrid.config import toml as tomlfile
from kernelgrid.config.schema import Env, MatrixFile, Suite
from kernelgrid.config.toml import fault

DEFAULT_PATH = Path("ci/matrix.toml")
_VERSION = "{version}"

RawTable = dict[str, Any]
RawTables = dict[str, RawTable]


@dataclass(frozen=True)
class Project:
    """A project's checked configuration. `expected` is the file that `known` comes from."""

    root: Path
    suites: dict[str, Suite]
    envs: dict[str, Env]
    known: list[expected.Entry]
    expected: Path
    # For each environment that came from a {version} table: the table's key, and the version.
    templates: dict[str, tuple[str, str]] = field(default_factory=dict)

    @property
    def reports(self) -> Path:
        return self.root / "reports"

    def env(self, name: str) -> Env:
        """Look up an environment by a name that the user gave."""
        if name not in self.envs:
            raise UsageError(f"there is no environment {name!r}. {suggest(name, self.envs)}")
        return self.envs[name]

    def suites_of(self, name: str) -> list[str]:
        """List the suites that an environment runs, each once."""
        return list(dict.fromkeys(self.env(name).suites or self.suites))


def find() -> Project | None:
    """Load the project that the current folder lies in, if there is one."""
    for root in (Path.cwd(), *Path.cwd().parents):
        if (root / DEFAULT_PATH).exists():
            return load(Path(os.path.relpath(root / DEFAULT_PATH)), root)
    return None


def load(path: Path, root: Path) -> Project:
    """Read the matrix.toml at `path`, and expected.toml beside it. A fault raises UsageError."""
    file = tomlfile.check(MatrixFile, tomlfile.read(path), path)
    if not file.suites:
        raise fault(path, ["suites"], 'there is none. Add [suites.unit] with pytest = ["tests"].')
    _check_suite_names(file, path)

    envs: dict[str, Env] = {}
    templates: dict[str, tuple[str, str]] = {}
    sessions = names.SessionNames()
    inherited: RawTables = {}
    for key in file.envs:
        _inherit(key, file.envs, inherited, path)
        for name, version, env in _expand(key, file.envs[key], inherited[key], path):
            problem = names.spelling_problem(name) or sessions.clash(name)
            if problem:
                raise fault(path, ["envs", key], problem)
            _check_chosen_suites(key, env, file, path)
            sharing.check(key, env, file.suites, path)
            sessions.add(name)
            envs[name] = env
            if version is not None:
                templates[name] = (key, version)
    if not envs:
        raise fault(path, ["envs"], "there is none. Add a table such as [envs.cpu].")
    beside = path.with_name("expected.toml")
    return Project(root, file.suites, envs, expected.load(beside), beside, templates)


def _check_suite_names(file: MatrixFile, path: Path) -> None:
    for name in file.suites:
        problem = names.spelling_problem(name)
        if problem:
            raise fault(path, ["suites", name], problem)


def _check_chosen_suites(key: str, env: Env, file: MatrixFile, path: Path) -> None:
    for suite in env.suites or ():
        if suite not in file.suites:
            problem = f"there is no suite {suite!r}. {suggest(suite, file.suites)}"
            raise fault(path, ["envs", key, "suites"], problem)


def _expand(
    key: str, own: RawTable, table: RawTable, path: Path
) -> Iterator[tuple[str, str | None, Env]]:
    """Yield the name, version and keys of each environment that one table stands for.

    `own` is the table as it is written, and `table` also has the keys that it inherits.
    """
    where = ["envs", key]
    _refuse_unquoted_dot(key, table, path)
    if key.startswith("_"):  # only there to be extended
        _check_template(key, table, path)
    elif _VERSION in key:
        versions = _check_template(key, table, path).versions
        if not versions:
            raise fault(path, where, f'{_VERSION} needs a list. Add versions = ["1.0"].')
        for version in versions:
            env = tomlfile.check(Env, _fill(table, version), path, where)
            yield _fill(key, version), version, env
    elif "versions" in own or _mentions_version(table):
        problem = f'its name needs {_VERSION}. Write [envs."{key}-{_VERSION}"], with versions.'
        raise fault(path, where, problem)
    else:
        yield key, None, tomlfile.check(Env, table, path, where)


def _refuse_unquoted_dot(key: str, table: RawTable, path: Path) -> None:
    """Catch [envs.cuda-12.8], which TOML reads as a table 8 within cuda-12."""
    for inner, value in table.items():
        is_end_of_version = inner[:1].isdigit() or inner == "x"
        if is_end_of_version and isinstance(value, dict):
            problem = f'a name with a dot needs quotes. Write [envs."{key}.{inner}"].'
            raise fault(path, ["envs", key, inner], problem)


def _check_template(key: str, table: RawTable, path: Path) -> Env:
    """Check a table that may hold {version}, with a stand-in for it."""
    return tomlfile.check(Env, _fill(table, "1"), path, ["envs", key])


def _inherit(key: str, tables: RawTables, inherited: RawTables, path: Path) -> None:
    """Add to `inherited` the table `key` and its ancestors, each with the keys that it inherits."""
    for name in reversed(_lineage(key, tables, inherited, path)):
        table = tables[name]
        parent = table.get("extends")
        if isinstance(parent, str):
            _check_template(parent, inherited[parent], path)  # so that its fault names it
            table = _merge(inherited[parent], table)
        inherited[name] = table


def _lineage(key: str, tables: RawTables, inherited: RawTables, path: Path) -> list[str]:
    """List `key`, the table that it extends, and so on, until one is already in `inherited`."""
    lineage: dict[str, None] = {}  # an ordered set
    while key not in inherited:
        lineage[key] = None
        parent = tables[key].get("extends")
        if not isinstance(parent, str):
            break
        where = ["envs", key, "extends"]
        if parent not in tables:
            raise fault(path, where, f"there is no table {parent!r}. {suggest(parent, tables)}")
        if parent in lineage:
            raise fault(path, where, f"{' -> '.join([*lineage, parent])} is a loop. Break it.")
        key = parent
    return list(lineage)


def _merge(base: RawTable, table: RawTable) -> RawTable:
    """Lay `table` over `base`. Its keys replace the base's, but `env` is merged."""
    merged = {**base, **table}
    del merged["extends"]  # it may name a template, whose {version} is not ours
    if isinstance(table.get("env"), dict):
        merged["env"] = {**base.get("env", {}), **table["env"]}
    return merged


def _mentions_version(table: RawTable) -> bool:
    return bool(_fill(table, "") != table)


def _fill(value: Any, version: str) -> Any:
    """Put `version` in place of {version}, in every text within `value`."""
    if isinstance(value, dict):
        return {key: _fill(item, version) for key, item in value.items()}
    if isinstance(value, list):
        return [_fill(item, version) for item in value]
    if isinstance(value, str):
        return value.replace(_VERSION, version)
    return value
