"""Resolves `extends`: gives each table under [envs] the keys, axes and steps that it inherits."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from kernelgrid.base.wording import suggest
from kernelgrid.config import axes
from kernelgrid.config import toml as tomlfile
from kernelgrid.config.axes import VERSION, Axes, Combination, Exclusion
from kernelgrid.config.schema import Env
from kernelgrid.config.toml import fault

RawTable = dict[str, Any]

# These say what to make of a table, so its environments do not have them.
_DIRECTIONS = ("extends", "matrix", "exclude", "also-install")


@dataclass(frozen=True)
class Template:
    """A table with all that it inherits. Its texts may still have holes."""

    keys: RawTable = field(default_factory=dict)
    axes: Axes = field(default_factory=dict)
    exclude: list[Exclusion] = field(default_factory=list)
    # Each `also-install` since the last `install`, by the table that has it.
    additions: dict[str, list[Any]] = field(default_factory=dict)
    own: Env = field(default_factory=Env)  # only its own `versions`, `matrix` and `exclude`
    fixed: Combination = field(default_factory=dict)  # inherited axes that it gives one value


class Templates:
    """The tables under [envs] of the file at `path`, each resolved once."""

    def __init__(self, tables: dict[str, RawTable], path: Path) -> None:
        self._tables = tables
        self._path = path
        self._resolved: dict[str, Template] = {}

    def resolve(self, key: str) -> Template:
        # Ancestors come first, so that a fault names the table that has it.
        for name in reversed(self._lineage(key)):
            self._resolved[name] = self._inherit(name)
        return self._resolved[key]

    def _lineage(self, key: str) -> list[str]:
        """List `key`, the table that it extends, and so on, until one is already resolved."""
        lineage: dict[str, None] = {}  # an ordered set
        while key not in self._resolved:
            lineage[key] = None
            parent = self._tables[key].get("extends")
            if not isinstance(parent, str):
                break
            where = ["envs", key, "extends"]
            if parent not in self._tables:
                problem = f"there is no table {parent!r}. {self._instead_of(parent, key)}"
                raise fault(self._path, where, problem)
            if parent in lineage:
                problem = f"{' -> '.join([*lineage, parent])} is a loop. Break it."
                raise fault(self._path, where, problem)
            key = parent
        return list(lineage)

    def _instead_of(self, parent: str, heir: str) -> str:
        """`parent` may be the name of an environment that a table with axes makes."""
        for key in self._tables:
            if key != heir and axes.could_name(key, parent):
                return f'Extend "{key}", and give each of its axes one value.'
        return suggest(parent, self._tables)

    def _inherit(self, key: str) -> Template:
        """Lay a table over its parent. Its keys replace the parent's, but `env` is merged."""
        table = self._tables[key]
        self._refuse_unquoted_dot(key)
        own = tomlfile.check(Env, _only(table, "versions", "matrix", "exclude"), *self._place(key))
        if own.versions and VERSION in own.matrix:
            problem = "is the same axis as `versions`. Remove one of them."
            raise fault(self._path, ["envs", key, "matrix", VERSION], problem)
        parent = table.get("extends")
        base = self._resolved[parent] if isinstance(parent, str) else Template()

        keys = base.keys | table
        if isinstance(table.get("env"), dict):
            keys["env"] = base.keys.get("env", {}) | table["env"]
        tomlfile.check_where_settled(Env, keys, *self._place(key), is_unsettled=axes.has_holes)

        additions = {} if "install" in table else dict(base.additions)
        if "also-install" in table:
            additions[key] = table["also-install"]
        template = Template(
            keys={name: value for name, value in keys.items() if name not in _DIRECTIONS},
            axes=base.axes | own.axes,
            exclude=own.exclude if "exclude" in table else base.exclude,
            additions=additions,
            own=own,
        )
        fixed = {
            axis: values[0]
            for axis, values in own.axes.items()
            if len(values) == 1 and axis in base.axes and axis not in axes.holes(key)
        }
        return _fix(template, fixed) if fixed else template

    def _place(self, key: str) -> tuple[Path, list[str]]:
        return self._path, ["envs", key]

    def _refuse_unquoted_dot(self, key: str) -> None:
        """Catch [envs.cuda-12.8], which TOML reads as a table 8 within cuda-12."""
        for inner, value in self._tables[key].items():
            is_end_of_version = inner[:1].isdigit() or inner == "x"
            if is_end_of_version and isinstance(value, dict):
                problem = f'a name with a dot needs quotes. Write [envs."{key}.{inner}"].'
                raise fault(self._path, ["envs", key, inner], problem)


def _only(table: RawTable, *keys: str) -> RawTable:
    return {key: table[key] for key in keys if key in table}


def _fix(template: Template, fixed: Combination) -> Template:
    """Fill in some axes for good, so that the table's heirs may use those names anew."""
    exclude = [
        {axis: values for axis, values in exclusion.items() if axis not in fixed}
        for exclusion in template.exclude
        if all(fixed[axis] in values for axis, values in exclusion.items() if axis in fixed)
    ]
    return replace(
        template,
        keys=axes.fill(template.keys, fixed),
        axes={axis: values for axis, values in template.axes.items() if axis not in fixed},
        exclude=exclude,
        additions=axes.fill(template.additions, fixed),
        fixed=fixed,
    )
