"""Loads a project: matrix.toml, with its templates filled in, and expected.toml beside it."""

from __future__ import annotations

import os
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from kernelgrid.base import redact
from kernelgrid.base.errors import UsageError
from kernelgrid.base.wording import suggest
from kernelgrid.config import expected, names
from kernelgrid.config import toml as tomlfile
from kernelgrid.config.schema import Env, MatrixFile, Suite
from kernelgrid.config.toml import fault

DEFAULT_PATH = Path("ci/matrix.toml")
_VERSION = "{version}"

RawTables = dict[str, dict[str, Any]]


@dataclass(frozen=True)
class Project:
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
        if name not in self.envs:
            raise UsageError(f"there is no environment {name!r}. {suggest(name, self.envs)}")
        return self.envs[name]

    def suites_of(self, name: str) -> list[str]:
        return list(dict.fromkeys(self.env(name).suites or self.suites))


def find() -> Project | None:
    """The project that the current folder lies in, if there is one."""
    for root in (Path.cwd(), *Path.cwd().parents):
        if (root / DEFAULT_PATH).exists():
            return load(Path(os.path.relpath(root / DEFAULT_PATH)), root)
    return None


def load(path: Path, root: Path) -> Project:
    file = tomlfile.check(MatrixFile, tomlfile.read(path), path)
    if not file.suites:
        raise fault(path, ["suites"], 'there is none. Add [suites.unit] with pytest = ["tests"].')
    _check_suite_names(file, path)

    envs: dict[str, Env] = {}
    templates: dict[str, tuple[str, str]] = {}
    for key in file.envs:
        for name, version, env in _expand(key, file.envs, path):
            if problem := names.spelling_problem(name) or names.clash(name, envs):
                raise fault(path, ["envs", key], problem)
            for suite in env.suites or ():
                if suite not in file.suites:
                    problem = f"there is no suite {suite!r}. {suggest(suite, file.suites)}"
                    raise fault(path, ["envs", key, "suites"], problem)
            envs[name] = env
            if version is not None:
                templates[name] = (key, version)
            _learn_secrets(env)
    if not envs:
        raise fault(path, ["envs"], "there is none. Add a table such as [envs.cpu].")
    beside = path.with_name("expected.toml")
    return Project(root, file.suites, envs, expected.load(beside), beside, templates)


def _learn_secrets(env: Env) -> None:
    for variables in (env.env, *(step.env | {"index": step.index} for step in env.install)):
        redact.learn(variables)


def _check_suite_names(file: MatrixFile, path: Path) -> None:
    for name in file.suites:
        if problem := names.spelling_problem(name):
            raise fault(path, ["suites", name], problem)


def _expand(key: str, tables: RawTables, path: Path) -> Iterator[tuple[str, str | None, Env]]:
    """The environments that one table stands for: none, one, or one per version."""
    table = _inherit(key, tables, path)
    where = ["envs", key]
    for inner, value in table.items():
        if (inner[:1].isdigit() or inner == "x") and isinstance(value, dict):
            problem = f'a name with a dot needs quotes. Write [envs."{key}.{inner}"].'
            raise fault(path, [*where, inner], problem)
    if key.startswith("_"):  # only there to be extended
        tomlfile.check(Env, _fill(table, "1"), path, where)
    elif _VERSION in key:
        versions = tomlfile.check(Env, _fill(table, "1"), path, where).versions
        if not versions:
            raise fault(path, where, f'{_VERSION} needs a list. Add versions = ["1.0"].')
        for version in versions:
            env = tomlfile.check(Env, _fill(table, version), path, where)
            yield _fill(key, version), version, env
    elif "versions" in tables[key] or _fill(table, "") != table:
        problem = f'its name needs {_VERSION}. Write [envs."{key}-{_VERSION}"], with versions.'
        raise fault(path, where, problem)
    else:
        yield key, None, tomlfile.check(Env, table, path, where)


def _inherit(key: str, tables: RawTables, path: Path, heirs: tuple[str, ...] = ()) -> Any:
    table = tables[key]
    parent = table.get("extends")
    if not isinstance(parent, str):
        return table
    where = ["envs", key, "extends"]
    if parent not in tables:
        raise fault(path, where, f"there is no table {parent!r}. {suggest(parent, tables)}")
    if parent in (*heirs, key):
        raise fault(path, where, f"{' -> '.join((*heirs, key, parent))} is a loop. Break it.")
    base = _inherit(parent, tables, path, (*heirs, key))
    tomlfile.check(Env, _fill(base, "1"), path, ["envs", parent])  # blame the right table
    merged = {**base, **table}
    del merged["extends"]  # it may name a template, whose {version} is not ours
    if isinstance(table.get("env"), dict):
        merged["env"] = {**base.get("env", {}), **table["env"]}
    return merged


def _fill(value: Any, version: str) -> Any:
    if isinstance(value, dict):
        return {key: _fill(item, version) for key, item in value.items()}
    if isinstance(value, list):
        return [_fill(item, version) for item in value]
    return value.replace(_VERSION, version) if isinstance(value, str) else value
