"""A file as it really arrives, to a tree of XML elements."""

from __future__ import annotations

import codecs
import itertools
import re
from pathlib import Path
from xml.etree.ElementTree import Element, TreeBuilder
from xml.parsers import expat

from kernelgrid.text import without_ansi

MAX_BYTES = 1 << 30
MAX_DEPTH = 100

_FORBIDDEN = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")
_FORBIDDEN_REFERENCE = re.compile(
    r"&#(?:0*(?:[0-8]|1[124-9]|2\d|3[01])|x0*(?:[0-8bcef]|1[\da-f]));", re.I
)


class NotJUnit(Exception):
    pass


def parse(path: Path) -> tuple[Element, str]:
    """The root, and why the file ends early if it does. Unfinished test cases are left out."""
    builder, parser = TreeBuilder(), expat.ParserCreate("utf-8")
    open_elements: list[Element] = []
    roots: list[Element] = []

    def start(tag: str, attributes: dict[str, str]) -> None:
        if len(open_elements) >= MAX_DEPTH:
            raise NotJUnit(f"its elements nest more than {MAX_DEPTH} deep")
        if not roots and tag not in ("testsuite", "testsuites"):
            raise NotJUnit(f"its root is <{tag}>, not <testsuites> or <testsuite>")
        open_elements.append(builder.start(tag, attributes))
        roots[:] = open_elements[:1]

    def end(tag: str) -> None:
        open_elements.pop()
        builder.end(tag)

    def refuse_entity(name: str, *_: object) -> None:
        raise NotJUnit(f"it declares the entity {name!r}, and no entity is ever expanded")

    parser.buffer_text = True
    parser.StartElementHandler, parser.EndElementHandler = start, end
    parser.CharacterDataHandler, parser.EntityDeclHandler = builder.data, refuse_entity
    try:
        parser.Parse(_text(path).encode(errors="replace"), True)
    except expat.ExpatError as error:
        if not roots:
            raise NotJUnit(f"it is not XML ({error})") from None
        for parent, child in itertools.pairwise(open_elements):
            if child.tag == "testcase":
                parent.remove(child)
        return roots[0], f"{path.name} is cut short or damaged ({error})"
    return roots[0], ""


def _text(path: Path) -> str:
    try:
        if path.stat().st_size > MAX_BYTES:
            raise NotJUnit(f"it is larger than {MAX_BYTES >> 30} GiB")
        text = _decode(path.read_bytes()).lstrip("\ufeff \t\r\n")
    except OSError as error:
        raise NotJUnit(f"it cannot be read: {error.strerror}") from None
    # Producers copy what tests print, although XML forbids control characters in any form.
    text = without_ansi(re.sub(r"&#(?:0*27|x0*1[bB]);", "\x1b", text))
    text = _FORBIDDEN_REFERENCE.sub(lambda match: match[0][1:-1], text)
    return _FORBIDDEN.sub(lambda match: ascii(match[0])[1:-1], text)


def _decode(data: bytes) -> str:
    """By the bytes first: a file that was saved again keeps its old declaration."""
    if data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        return data.decode("utf-16", "replace")
    if b"\0" in data[:2]:
        return data.decode("utf-16-be" if data[0] == 0 else "utf-16-le", "replace")
    try:
        return codecs.getincrementaldecoder("utf-8")().decode(data)  # forgives a cut at the end
    except UnicodeDecodeError:
        pass
    declared = re.search(rb"<\?xml[^>]*encoding=[\"']([\w.-]+)", data[:200])
    encoding = declared[1].decode().lower() if declared else "utf-8"
    if encoding.startswith("utf"):  # UTF-8 with a few bad bytes, or not UTF-8 at all
        return data.decode(
            "cp1252" if data.decode(errors="ignore").isascii() else "utf-8", "replace"
        )
    try:
        return data.decode(encoding, "replace")
    except LookupError:
        raise NotJUnit(f"its encoding, {encoding}, is unknown") from None
