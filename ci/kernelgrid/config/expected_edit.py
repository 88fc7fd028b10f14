"""Rewrites entries of expected.toml, and keeps every comment and every other entry."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

import tomlkit
from tomlkit.exceptions import TOMLKitError
from tomlkit.items import AoT, Item, Key, Table

from kernelgrid.base.errors import UsageError
from kernelgrid.base.files import write_all
from kernelgrid.config import toml as tomlfile
from kernelgrid.config.expected import Entry


def edit(
    path: Path,
    replaced: Mapping[int, Sequence[Entry]],
    added: Sequence[Entry],
    renewed: Mapping[int, Entry] | None = None,
) -> None:
    """Put the entries of `replaced` in place of the one at each index, and append `added`.

    One that is `renewed` gets a new date and reason, and otherwise stays as it was written.
    """
    original = tomlfile.read_text(path) if path.exists() else ""
    preamble, tables = _parse(tomlfile.with_unix_newlines(original), path)
    for index, entry in (renewed or {}).items():
        for key, value in (("until", entry.until), ("reason", entry.reason)):
            if tables[index][key] != value:
                tables[index][key] = value

    pieces = [preamble]
    for index, table in enumerate(tables):
        if index in replaced:
            _replace(pieces, table, replaced[index])
        else:
            pieces.append(_as_written(table))
    for entry in added:
        _end_paragraph(pieces)
        pieces.append(_as_toml([entry]))

    text = "".join(pieces).rstrip("\n") + "\n"
    tomlfile.refuse_unwritable(text, path)
    newline = "\r\n" if "\r" in original else "\n"
    write_all({path.resolve(): text.replace("\n", newline)})


def _parse(text: str, path: Path) -> tuple[str, list[Table]]:
    """Split the file into the text above its first entry, and its entries."""
    try:
        document = tomlkit.parse(text)
    except TOMLKitError as error:
        raise UsageError(f"{path}: not valid TOML: {error}") from None
    known = document.get("known", tomlkit.aot())
    if not isinstance(known, AoT):
        raise UsageError(f"{path}: only [[known]] tables can be edited, not known = [...]")
    preamble = "".join(item.as_string() for key, item in document.body if key is None)
    return preamble, known.body


def _replace(pieces: list[str], table: Table, entries: Sequence[Entry]) -> None:
    """Add `entries` to the new file's `pieces` in place of `table`, below that table's comments.

    tomlkit counts the comments above the next entry as the end of this table. Deleting the table
    from the document would delete them too, so the file is put together table by table.
    """
    body = table.value.body
    end = max(place for place, (key, _) in enumerate(body) if key is not None) + 1
    pieces.extend(_comments(table, body[:end]))
    below = "".join(item.as_string() for _, item in body[end:])
    if entries:
        pieces.extend([_as_toml(entries), below])
    else:
        # A comment may be about a whole group, so it stays, but apart from the next entry.
        _end_paragraph(pieces)
        pieces.append(below.lstrip("\n"))


def _comments(table: Table, lines: Iterable[tuple[Key | None, Item]]) -> list[str]:
    """List the comments beside a table's header and among its `lines`, each as a line."""
    items = [table, *(item for _, item in lines if item.as_string().strip())]
    return [f"{item.trivia.comment}\n" for item in items if item.trivia.comment]


def _end_paragraph(pieces: list[str]) -> None:
    """Make the text so far end with a blank line, unless there is no text yet."""
    ending = ""
    while pieces and not ending.strip():
        ending = pieces.pop() + ending
    if ending.strip():
        pieces.append(ending.rstrip("\n") + "\n\n")


def _as_written(table: Table) -> str:
    """Return a table's text. Its own `as_string` leaves out the header."""
    around = table.trivia
    header = f"{around.indent}[[{table.display_name}]]{around.comment_ws}{around.comment}"
    return header + around.trail + table.as_string()


def _as_toml(entries: Sequence[Entry]) -> str:
    return tomlkit.dumps({"known": [entry.model_dump(exclude_defaults=True) for entry in entries]})
