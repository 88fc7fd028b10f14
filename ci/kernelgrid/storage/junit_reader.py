"""Reads a file of JUnit XML, however it was saved."""

from __future__ import annotations

import json
from pathlib import Path

from kernelgrid.junit.parse import NotJUnit
from kernelgrid.junit.read import read
from kernelgrid.model.results import Record

MAX_BYTES = 1 << 30


def read_file(path: Path, env: str) -> list[Record]:
    """Other tools' results go into the column `env`. Raises NotJUnit."""
    from bs4.dammit import EncodingDetector, UnicodeDammit  # late, since it is slow to import

    try:
        if not path.is_file():
            raise NotJUnit("it is not a regular file")
        if path.stat().st_size > MAX_BYTES:
            raise NotJUnit(f"it is larger than {MAX_BYTES >> 30} GiB")
        data = path.read_bytes()
    except OSError as error:
        raise NotJUnit(f"it cannot be read: {error.strerror}") from None
    # By the bytes first, since a file that was saved again keeps its old declaration.
    # Latin-1 is named, or else the answer would depend on which guessers are installed.
    declared = EncodingDetector.find_declared_encoding(data) or "utf-8"
    encodings = [json.detect_encoding(data), declared, "windows-1252"]
    text = UnicodeDammit(data, user_encodings=encodings).unicode_markup
    return read(text or "", path.name, env)
