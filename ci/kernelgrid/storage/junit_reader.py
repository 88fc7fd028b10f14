"""Reads a file of JUnit XML, however it was saved."""

from __future__ import annotations

import contextlib
import json
import re
from dataclasses import replace
from datetime import datetime, timezone
from pathlib import Path

from pydantic import TypeAdapter

from kernelgrid.junit.parse import NotJUnit
from kernelgrid.junit.read import read
from kernelgrid.model.results import Dated, Record
from kernelgrid.storage.own_files import is_merged_xml

MAX_BYTES = 1 << 30

_HEAD = 1 << 14  # characters
# Tools whose output is reproducible write 1970.
_TIMESTAMP = re.compile(r"""<testsuites?\s[^<>]*?\btimestamp=["'](2[0-9]{3}-[^"']*)""")
_TIME = TypeAdapter(datetime)


def read_file(path: Path, env: str) -> list[Record]:
    """Other tools' results go into the column `env`. Raises NotJUnit."""
    try:
        if not path.is_file():
            raise NotJUnit("it is not a regular file")
        if path.stat().st_size > MAX_BYTES:
            raise NotJUnit(f"it is larger than {MAX_BYTES >> 30} GiB")
        text, changed = _decoded(path.read_bytes()), path.stat().st_mtime
    except OSError as error:
        raise NotJUnit(f"it cannot be read: {error.strerror}") from None
    records = read(text, path.name, env)
    if any(record.run.id for record in records) or is_merged_xml(path):
        return records
    dated = _dated(text, changed)
    return [replace(record, dated=dated) for record in records]


def _decoded(data: bytes) -> str:
    """By the bytes first, since a file that was saved again keeps its old declaration."""
    with contextlib.suppress(UnicodeDecodeError):
        return data.decode(json.detect_encoding(data))
    from bs4.dammit import EncodingDetector, UnicodeDammit  # late, since it is slow to import

    # Latin-1 is named, or else the answer would depend on which guessers are installed.
    declared = EncodingDetector.find_declared_encoding(data) or "utf-8"
    return UnicodeDammit(data, user_encodings=[declared, "windows-1252"]).unicode_markup or ""


def _dated(text: str, changed: float) -> Dated:
    """A time without a zone is taken for UTC, so that all machines agree on it."""
    found = _TIMESTAMP.search(text, 0, _HEAD)
    try:
        time, is_stated = _TIME.validate_python(found[1] if found else ""), True
    except ValueError:
        time, is_stated = datetime.fromtimestamp(changed, timezone.utc), False
    in_utc = time.replace(tzinfo=time.tzinfo or timezone.utc).astimezone(timezone.utc)
    return Dated(in_utc.isoformat(timespec="microseconds"), is_stated)
