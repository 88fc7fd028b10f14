"""The wrong answers that a test would also pass, as one of its properties."""

from __future__ import annotations

from collections.abc import Iterable

from kernelgrid.model.facts import Facts
from kernelgrid.model.words import Word

WEAK = "weak"


class Fault(Word):
    ZEROS = "all zeros"
    SCALE = "5% scale error"
    LAST_ROW = "zeroed last row"


def join_faults(faults: Iterable[Fault]) -> str:
    return ", ".join(faults)


def faults_passed(facts: Facts) -> list[Fault]:
    """There are none if a test uses the property's name for something of its own."""
    if WEAK not in facts.properties:
        return []
    try:
        return [Fault(word) for word in facts.properties[WEAK].split(", ")]
    except ValueError:
        return []
