"""`--max-slowdown` and `--allow-removed`, which say what `report` and `diff` call a regression."""

from __future__ import annotations

import argparse
import math

from kernelgrid.junit.numbers import quantity
from kernelgrid.matrix.changes import Rules
from kernelgrid.model.history import History

_PERCENT = ("%", "\N{FULLWIDTH PERCENT SIGN}", "percent", "pct")
_TIMES = ("x", "\N{MULTIPLICATION SIGN}", "times")


def add_comparing_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--max-slowdown",
        type=slowdown_limit,
        metavar="LIMIT",
        help="such as 10%% or 1.1x; a kernel that is slower by more, beyond noise, is a regression",
    )
    parser.add_argument(
        "--allow-removed",
        action="store_true",
        help="a test that has left the source is no regression",
    )


def rules_of(args: argparse.Namespace, history: History) -> Rules:
    return Rules(args.max_slowdown, args.allow_removed, history)


def slowdown_limit(text: str) -> float:
    """0.1 for "10%" and for "1.1x"."""
    value, unit = quantity(text) or (math.nan, "")
    unit = unit.lower()
    if not 0 <= value < math.inf or unit not in ("", *_PERCENT, *_TIMES):
        raise argparse.ArgumentTypeError(
            f"{text!r} is no limit. Write a percentage such as 10%, or a factor such as 1.1x."
        )
    if unit in _PERCENT:
        return value / 100
    if unit and value >= 1:
        return value - 1
    if unit:
        raise argparse.ArgumentTypeError(
            f"{text!r} would demand a speed-up. To allow {value * 100:g}% more time, "
            f"write {value * 100:g}% or {1 + value:g}x."
        )
    other = f"{value:g}x" if value >= 1 else f"{value * 100:g}%"
    choices = " or ".join(dict.fromkeys([f"{value:g}%", other]))
    raise argparse.ArgumentTypeError(f"{text!r} needs a unit. Write {choices}.")
