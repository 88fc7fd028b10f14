"""Rewrites Poetry's own way of listing dependencies as requirements."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import Any

from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet
from packaging.version import Version

from kernelgrid.commands.init import survey


def requirements(listed: dict[str, Any]) -> tuple[list[str], list[str]]:
    """Return the entries for `install`, and the names of the packages that could get none."""
    entries, left_out = [], []
    for name, wanted in listed.items():
        choices = wanted if isinstance(wanted, list) else [wanted]
        tables = [one if isinstance(one, dict) else {"version": one} for one in choices]
        if name == "python" or all(one.get("optional") for one in tables):
            continue
        try:
            entries += [_entry(name, one) for one in tables]
        except (ValueError, TypeError):
            left_out.append(name)
    return entries, left_out


def _entry(name: str, wanted: dict[str, Any]) -> str:
    if str(wanted.get("source", "pypi")).lower() != "pypi":
        raise ValueError("on PyPI, a stranger may have this name")
    extras = f"[{','.join(survey.texts(wanted['extras']))}]" if wanted.get("extras") else ""
    if "path" in wanted:
        place = f"./{wanted['path']}{extras}"
        return f"-e {place!r}" if wanted.get("develop") else place
    if "git" in wanted:
        revision = next(
            (f"@{wanted[key]}" for key in ("rev", "tag", "branch") if key in wanted), ""
        )
        folder = f"#subdirectory={wanted['subdirectory']}" if "subdirectory" in wanted else ""
        url = re.sub(r"^(\w+@[^:/]+):", r"ssh://\1/", wanted["git"])
        which = f" @ git+{url}{revision}{folder} "
    elif "url" in wanted:
        which = f" @ {wanted['url']} "
    else:
        which = _specifier(wanted.get("version", "*"))
    markers = " and ".join(_markers(wanted))
    return str(Requirement(f"{name}{extras}{which}{'; ' if markers else ''}{markers}"))


def _markers(wanted: dict[str, Any]) -> Iterator[str]:
    if "markers" in wanted:
        yield f"({wanted['markers']})"
    if "platform" in wanted:
        yield f"sys_platform == '{wanted['platform']}'"
    for one in sorted(SpecifierSet(_specifier(wanted.get("python", "*"))), key=str):
        variable = "python_version" if one.version.count(".") < 2 else "python_full_version"
        yield f"{variable} {one.operator} '{one.version}'"


def _specifier(constraint: str) -> str:
    """A requirement cannot say "or", so such a constraint raises ValueError."""
    if "|" in constraint:
        raise ValueError(constraint)
    clauses = []
    for operator, version in re.findall(r"([\^~<>=!]*)\s*([\w*][^\s,]*)", constraint):
        if operator in ("^", "~"):
            clauses += [f">={version}", f"<{_first_excluded(operator, Version(version).release)}"]
        elif version != "*":
            clauses.append(f"{'==' if operator in ('', '=') else operator}{version}")
    return ",".join(clauses)


def _first_excluded(operator: str, release: tuple[int, ...]) -> str:
    """^ keeps the first number that is not 0, and ~ keeps the first two."""
    last = len(release) - 1
    first_nonzero = next((place for place, number in enumerate(release) if number), last)
    kept = first_nonzero if operator == "^" else min(1, last)
    return ".".join(map(str, [*release[:kept], release[kept] + 1]))
