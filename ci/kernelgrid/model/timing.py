"""How long a test says that its kernel took, whichever way it recorded that."""

from __future__ import annotations

import math
import re
from collections.abc import Iterable
from dataclasses import replace
from typing import NamedTuple

from kernelgrid.model.facts import NUMBER, Facts

TIME = "microseconds"
SPREAD = "microseconds_spread"  # the interquartile range of the calls that were timed

_OF_A_TIMING = (TIME, SPREAD, "tflops", "gb_per_s")
_MICROSECONDS_IN = {
    **dict.fromkeys(["ns", "nanosecond", "nanoseconds"], 1e-3),
    **dict.fromkeys(["", "us", "\N{MICRO SIGN}s", "\N{GREEK SMALL LETTER MU}s"], 1.0),
    **dict.fromkeys(["usec", "microsecond", "microseconds"], 1.0),
    **dict.fromkeys(["ms", "msec", "millisecond", "milliseconds"], 1e3),
    **dict.fromkeys(["s", "sec", "second", "seconds"], 1e6),
}
_NUMBER_AND_UNIT = re.compile(rf"\s*({NUMBER.pattern})\s*([^\W\d]*)\s*")
_SHORTEST, _LONGEST = 1e-6, 1e12  # a picosecond, and eleven days
_MOST_SHOWN = 40  # characters of a value that is no time


class Timing(NamedTuple):
    microseconds: float  # above zero
    spread: float | None = None


def timing_of(facts: Facts) -> Timing | None:
    """None if no time was recorded, or if what was recorded is no time."""
    if TIME not in facts.properties:
        return None
    time = _microseconds(facts, TIME)
    if not _SHORTEST <= time <= _LONGEST:
        return None
    spread = _microseconds(facts, SPREAD)
    return Timing(time, spread if 0 <= spread <= _LONGEST else None)


def fault_of(facts: Facts) -> str:
    """Why the recorded time, or its spread, cannot be used; empty if nothing is wrong."""
    timing = timing_of(facts)
    if not timing and TIME in facts.properties:
        return f"its {TIME} is {_as_recorded(facts, TIME)}, which is no time above zero"
    if timing and timing.spread is None and SPREAD in facts.properties:
        return f"its {SPREAD} is {_as_recorded(facts, SPREAD)}, which is no time of zero or more"
    return ""


def with_middle_time(facts: Facts, repeats: Iterable[Facts]) -> Facts:
    """`facts`, but with the timing of the repeat whose time is in the middle."""
    timed = [(timing.microseconds, one) for one in repeats if (timing := timing_of(one))]
    if not timed or not timing_of(facts):
        return facts
    _, middle = sorted(timed, key=lambda pair: pair[0])[(len(timed) - 1) // 2]
    figures = {name: text for name, text in middle.properties.items() if name in _OF_A_TIMING}
    return replace(facts, properties={**facts.properties, **figures})


def in_words(microseconds: float) -> str:
    """Such as "12.3 µs" or "1.5 s"."""
    rounded = float(f"{microseconds:.3g}")
    if rounded >= 1e6:
        return f"{rounded / 1e6:g} s"
    return f"{rounded / 1e3:g} ms" if rounded >= 1e3 else f"{rounded:g} µs"


def _microseconds(facts: Facts, name: str) -> float:
    """NaN for what is no time."""
    match = _NUMBER_AND_UNIT.fullmatch(facts.properties.get(name, ""))
    if not match:
        return math.nan
    return float(match[1]) * _MICROSECONDS_IN.get(match[2] or _unit(facts, name), math.nan)


def _unit(facts: Facts, name: str) -> str:
    return facts.scales[name].unit if name in facts.scales else ""


def _as_recorded(facts: Facts, name: str) -> str:
    return repr(f"{facts.properties[name][:_MOST_SHOWN]} {_unit(facts, name)}".strip())
