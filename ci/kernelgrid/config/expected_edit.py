"""Rewrites entries of expected.toml, and leaves every comment and every other line alone."""

from __future__ import annotations

import json
import re
import tomllib
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from kernelgrid.base.errors import UsageError
from kernelgrid.base.files import write_all
from kernelgrid.config import toml as tomlfile
from kernelgrid.config.expected import Entry


def edit(path: Path, replaced: Mapping[int, Sequence[Entry]], added: Sequence[Entry]) -> None:
    """`replaced` gives the entries that take the place of the one at each index."""
    old = tomlfile.read_text(path) if path.exists() else ""
    new, index = "", -1
    for statement in _statements(old):
        if is_header := statement.lstrip().startswith("[["):
            index += 1
        if index < 0 and tomllib.loads(statement):
            raise UsageError(f"{path}: only [[known]] tables can be edited, not known = [...]")
        if index not in replaced or not tomllib.loads(statement):
            if statement.strip() or not new.endswith("\n\n") or index not in replaced:
                new += statement
            continue
        new += _comment_of(statement)
        if is_header:
            new += "\n".join(map(_table, replaced[index]))
    new = "\n".join(filter(str.strip, [new.rstrip("\n") + "\n", *map(_table, added)]))
    has_crlf = path.exists() and b"\r" in path.read_bytes()
    write_all({path.resolve(): new.replace("\n", "\r\n") if has_crlf else new})


def _statements(text: str) -> Iterator[str]:
    """Lines; but a string that spans several stays in one piece."""
    pending = ""
    for line in re.findall(r".*\n|.+", text):
        pending += line
        if _parse(pending) is not None:
            yield pending
            pending = ""


def _comment_of(statement: str) -> str:
    """The comment at its end: from the first # before which it is already complete."""
    starts = (match.start() for match in re.finditer("#", statement))
    start = next((at for at in starts if _parse(statement[:at])), None)
    return "" if start is None else statement[start:].rstrip("\n") + "\n"


def _parse(text: str) -> dict[str, object] | None:
    try:
        return tomllib.loads(text)
    except tomllib.TOMLDecodeError:
        return None


def _table(entry: Entry) -> str:
    # A JSON string is a TOML string, but for DEL.
    lines = (
        f"{key} = {json.dumps(value, ensure_ascii=False)}\n".replace("\x7f", "\\u007f")
        for key, value in entry.model_dump(exclude_defaults=True).items()
    )
    return f"[[known]]\n{''.join(lines)}"
