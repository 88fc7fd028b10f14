"""Encodes JSON a piece at a time, so that the whole text is never in memory.

`JSONEncoder.iterencode` does that too, but in Python, which is several times slower.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from json import JSONEncoder

from kernelgrid.base.batches import batches

_BATCH = 200


@dataclass(frozen=True)
class LazyObject:
    """An object whose entries are made only as they are written."""

    entries: Iterable[tuple[str, object]]


def json_pieces(value: object, encoder: JSONEncoder) -> Iterator[str]:
    """Together they are `encoder.encode(value)`. Keys must be strings.

    An iterator stands for a list. Like a LazyObject, it may lie in dicts, but in no list.
    """
    if isinstance(value, dict):
        yield "{"
        for number, (key, inner) in enumerate(value.items()):
            comma = encoder.item_separator if number else ""
            yield comma + encoder.encode(key) + encoder.key_separator
            yield from json_pieces(inner, encoder)
        yield "}"
    elif isinstance(value, LazyObject):
        yield from _joined("{}", map(dict, batches(value.entries, _BATCH)), encoder)
    elif isinstance(value, list | Iterator):
        yield from _joined("[]", batches(value, _BATCH), encoder)
    else:
        yield encoder.encode(value)


def _joined(brackets: str, parts: Iterable[object], encoder: JSONEncoder) -> Iterator[str]:
    yield brackets[0]
    for number, part in enumerate(parts):
        yield (encoder.item_separator if number else "") + encoder.encode(part)[1:-1]
    yield brackets[1]
