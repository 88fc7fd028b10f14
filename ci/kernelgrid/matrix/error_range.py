"""Says how far apart the errors of several failures lie."""

from __future__ import annotations

import math
import re
import statistics
from collections.abc import Sequence

from kernelgrid.junit.numbers import quantity
from kernelgrid.model.facts import BUDGET
from kernelgrid.model.results import Attempt

_NUMBER = r"(?<![\w.,])(\d(?:[\d.,]{0,30}\d)?(?:e[-+]?\d+)?)"
_TIMES_THE_BUDGET = re.compile(rf"{_NUMBER} times the (?:error )?budget")
# As PyTorch, NumPy, GoogleTest, a test's own words and a bare comparison give an error.
_ERRORS = [
    re.compile(pattern, re.IGNORECASE)
    for pattern in (
        rf"absolute difference(?: among violations)?: {_NUMBER}",
        rf" is {_NUMBER}, which exceeds",
        rf"\b(?:max|abs)[a-z]{{0,5}}[ _](?:err(?:or)?|diff(?:erence)?)(?: is| of)?[ :=]+{_NUMBER}",
        rf"\bassert (?:[\w.]{{1,20}}\()?{_NUMBER}\)? <=? ",
    )
]
_ENOUGH_FOR_A_MEDIAN = 3


def error_range(failures: Sequence[Attempt]) -> str:
    """Such as "1.1 to 493,000 times the budget, median 1.2". Empty if the errors do not differ."""
    if len(failures) < 2:
        return ""
    # A test that kept within the budget has failed for some other reason.
    if shares := [share for share in map(_budget_used, failures) if share > 1]:
        return _describe("{} to {} times the budget", shares, len(failures))
    for pattern in _ERRORS:
        if errors := list(filter(None, (_largest(pattern, one.message) for one in failures))):
            return _describe("errors from {} to {}", errors, len(failures))
    return ""


def _budget_used(failure: Attempt) -> float:
    figure = failure.facts.figure(BUDGET)
    return figure.value if figure else _largest(_TIMES_THE_BUDGET, failure.message)


def _largest(pattern: re.Pattern[str], message: str) -> float:
    return max(filter(math.isfinite, map(_value, pattern.findall(message))), default=0.0)


def _value(text: str) -> float:
    try:
        return float(text)  # nearly always, and far quicker
    except ValueError:
        found = quantity(text, ".")
        return found[0] if found else 0.0


def _describe(template: str, errors: list[float], failures: int) -> str:
    least, most = _spelt(min(errors)), _spelt(max(errors))
    if least == most:
        return ""
    text = template.format(least, most)
    if len(errors) < failures:
        text += f" in {len(errors)} of them"
    if len(errors) >= _ENOUGH_FOR_A_MEDIAN:  # which shows whether one case stands alone
        text += f", median {_spelt(statistics.median_low(errors))}"
    return text


def _spelt(value: float) -> str:
    rounded = float(f"{value:.3g}")
    return f"{rounded:,.0f}" if 1000 <= rounded < 1e9 else f"{rounded:g}"
