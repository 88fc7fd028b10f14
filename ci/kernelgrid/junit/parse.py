"""Parses XML as tools really write it, into a tree of elements."""

from __future__ import annotations

import itertools
import re
from collections.abc import Iterator
from xml.etree.ElementTree import Element, TreeBuilder
from xml.parsers import expat

MAX_DEPTH = 100
_PIECE = 1 << 20

_COLOUR = re.compile(r"\x1b\[[0-9;:?]*[A-Za-z]")  # no wider, or one that is cut would eat markup
_FORBIDDEN = [chr(code) for code in (*range(32), 0xFFFE, 0xFFFF) if chr(code) not in "\t\n\r"]
_FORBIDDEN_REFERENCE = re.compile(
    r"&#(?:0*(?:[0-8]|1[124-9]|2\d|3[01])|x0*(?:[0-8bcef]|1[\da-f])"  # control characters
    r"|5529[6-9]|55[3-9]\d\d|56\d{3}|57[0-2]\d\d|573[0-3]\d|5734[0-3]"  # halves of UTF-16 pairs
    r"|x0*d[89a-f][\da-f]{2}"  # the same, in hexadecimal
    r"|6553[45]|x0*fff[ef]);",  # U+FFFE and U+FFFF
    re.IGNORECASE,
)


class NotJUnit(Exception):
    """A file cannot be read as JUnit XML, for the reason given."""


class OtherXML(NotJUnit):
    """It is XML of another kind, such as a coverage report."""


def parse(text: str) -> tuple[Element, str]:
    """The root, and why the file ends early if it does. Unfinished test cases are left out."""
    builder, parser = TreeBuilder(), expat.ParserCreate("utf-8")
    top = builder.start("", {})  # so that the tree can be looked at as it grows
    # No Python runs per element, which makes a large file several times quicker.
    parser.buffer_text = True
    parser.StartElementHandler, parser.EndElementHandler = builder.start, builder.end
    parser.CharacterDataHandler, parser.EntityDeclHandler = builder.data, _refuse_entity
    text = _without_forbidden_characters(text.lstrip("\ufeff \t\r\n"))
    damage = ""
    try:
        for start in range(0, len(text), _PIECE):
            parser.Parse(text[start : start + _PIECE].encode(errors="replace"), False)
            _check(top, _last_children(top))
        parser.Parse(b"", True)
    except expat.ExpatError as error:
        if not len(top):
            raise NotJUnit(f"it is not XML ({error})") from None
        damage = str(error)
        builder.start("", {})  # it lands in the innermost element that is still open
        unfinished = list(itertools.islice(_last_children(top), MAX_DEPTH + 1))
        for parent, child in itertools.pairwise(unfinished):
            if child.tag in ("testcase", ""):
                del parent[-1]
    _check(top, _levels(top))
    return top[0], damage


def _refuse_entity(name: str, *_: object) -> None:
    raise NotJUnit(f"it declares the entity {name!r}, and no entity is ever expanded")


def _check(top: Element, levels: Iterator[object]) -> None:
    if len(top) and top[0].tag not in ("testsuite", "testsuites"):
        raise OtherXML(f"its root is <{top[0].tag}>, not <testsuites> or <testsuite>")
    if list(itertools.islice(levels, MAX_DEPTH, MAX_DEPTH + 1)):
        raise NotJUnit(f"its elements nest more than {MAX_DEPTH} deep")


def _last_children(element: Element) -> Iterator[Element]:
    while len(element):
        element = element[-1]
        yield element


def _levels(top: Element) -> Iterator[list[Element]]:
    level = list(top)
    while level:
        yield level
        level = [child for element in level if len(element) for child in element]


def _without_forbidden_characters(text: str) -> str:
    """Producers copy what tests print, although XML forbids control characters in any form."""
    text = _COLOUR.sub("", re.sub(r"&#(?:0*27|x0*1[bB]);", "\x1b", text))
    text = _FORBIDDEN_REFERENCE.sub(lambda match: match[0][1:-1], text)
    for character in _FORBIDDEN:  # far quicker than one regular expression
        if character in text:
            text = text.replace(character, ascii(character)[1:-1])
    return text
