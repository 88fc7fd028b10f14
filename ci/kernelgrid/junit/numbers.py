"""Reads numbers as other tools spell them: in their machine's locale, and with units."""

from __future__ import annotations

import math
import re
from collections.abc import Iterable
from dataclasses import replace

from kernelgrid.model.facts import NAMED_SCALES, Facts, Scale

_SECONDS_IN = {
    **dict.fromkeys(["s", "sec", "secs", "second", "seconds"], 1.0),
    **dict.fromkeys(["us", "\N{MICRO SIGN}s", "\N{GREEK SMALL LETTER MU}s"], 1e-6),
    "ns": 1e-9,
    "ms": 1e-3,
    "min": 60.0,
}
_UNITS = {*_SECONDS_IN, "%", "bytes", "KiB", "MiB", "GiB", "MB/s", "GB/s", "GFLOPS", "TFLOPS"}
_LONGEST = 100  # characters; ReFrame writes every digit of a float

_QUANTITY = re.compile(
    r"(?P<sign>[-+]?)(?P<digits>[0-9.,](?:[0-9.,'\u2019\s]*[0-9.,])?)"
    r"(?P<exponent>[eE][-+]?[0-9]+)?\s*(?P<unit>[^0-9]*)"
)
# By decimal mark: the whole part, whose digits may be in groups, and the fraction.
_DIGITS = {
    ".": re.compile(r"([0-9]*|[1-9][0-9]{0,2}(?:[,'\u2019\s][0-9]{3})+)(?:\.([0-9]*))?"),
    ",": re.compile(r"([0-9]*|[1-9][0-9]{0,2}(?:[.'\u2019\s][0-9]{3})+)(?:,([0-9]*))?"),
}
_CLOCK = re.compile(r"(?:([0-9]{1,4}):)?([0-9]{1,4}):([0-9]{2}(?:[.,][0-9]+)?)")


def quantity(text: str, mark: str = "") -> tuple[float, str] | None:
    """A number and its unit. If either decimal mark would do, as in "1,234", `mark` decides."""
    readings = {one: found for one in _DIGITS if (found := _read(text, one))}
    if len(readings) < 2:
        return next(iter(readings.values()), None)
    return readings.get(mark or ("" if "," in text else "."))


def _read(text: str, mark: str) -> tuple[float, str] | None:
    match = _QUANTITY.fullmatch(text.strip()) if len(text) <= _LONGEST else None
    digits = match and _DIGITS[mark].fullmatch(match["digits"])
    if not match or not digits or not (digits[1] or digits[2]):
        return None
    whole = re.sub("[^0-9]", "", digits[1])
    return float(f"{match['sign']}{whole}.{digits[2] or 0}{match['exponent'] or ''}"), match["unit"]


def decimal_mark(times: Iterable[str]) -> str:
    """The decimal mark that a suite's times show; empty if they do not."""
    for time in times:
        if "." in time and _read(time, "."):
            return "."
        if "," in time and _read(time, ",") and not _read(time, "."):
            return ","
    return ""


def seconds(text: str, mark: str = "") -> float:
    """A duration; 0 for anything else."""
    try:
        value = float(text or 0)
    except ValueError:
        value = _spelt_seconds(text, mark)
    return plausible(value)


def plausible(value: float) -> float:
    """0 for what can be neither a duration nor a number of tests."""
    return value if 0 < value < 1e12 else 0.0


def _spelt_seconds(text: str, mark: str) -> float:
    if clock := _CLOCK.fullmatch(text.strip()):
        return 3600 * int(clock[1] or 0) + 60 * int(clock[2]) + float(clock[3].replace(",", "."))
    # Most tools write three decimals, and few tests take a whole number of seconds over 1,000.
    value, unit = quantity(text, mark) or quantity(text, ",") or (0.0, "")
    return value * _SECONDS_IN.get(unit.lower() or "s", 0.0)


def count(text: str) -> int:
    """A number of tests; 0 for anything else."""
    value, _ = quantity(text, ".") or (0.0, "")
    return math.ceil(plausible(value))


def with_figures(facts: Facts, mark: str) -> Facts:
    """Rewrite each property that is surely a number, such as "1,234.5 ms", as a figure."""
    properties, scales = dict(facts.properties), dict(facts.scales)
    for name, text in facts.texts.items():
        found = quantity(text, mark)
        if not found or not math.isfinite(found[0]):
            continue
        value, unit = found
        if name in NAMED_SCALES:
            if factor := _factor(unit, NAMED_SCALES[name].unit):
                properties[name] = f"{value * factor:.12g}"
        # Without a unit, "0,1" may be two devices and "128,256" a shape.
        elif unit in _UNITS or (not unit and "," in text and ("." in text or mark == ",")):
            properties[name], scales[name] = f"{value:.12g}", Scale(unit)
    return replace(facts, properties=properties, scales=scales)


def _factor(unit: str, wanted: str) -> float | None:
    """What turns a number in `unit` into one in the unit that a named figure has."""
    if unit.lower() in ("", wanted.lower()):
        return 1.0
    if unit in _SECONDS_IN and wanted in _SECONDS_IN:
        return _SECONDS_IN[unit] / _SECONDS_IN[wanted]
    return 0.01 if unit == "%" and not wanted else None
