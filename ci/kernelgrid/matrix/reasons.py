"""Puts the reason that a message gives on one line, and tells which reasons are alike."""

from __future__ import annotations

import re

from kernelgrid.model.running_case import split_case

_LONGEST = 300
# GoogleTest's first line. Its log has ": Failure" after it.
_PLACE = re.compile(r"(?:unknown file|(?:\S+|(?:/|[A-Z]:\\)[^:]+)\.\w+:\d+)(?:: Failure)?")
_TRACE = "Google Test trace:"  # which names the case, not the reason
# Lines after which the reason comes last: Python's, and that of Triton's compiler.
_BEFORE_SOURCE = re.compile(r"(?:Traceback \(most recent call last\)|\bat \d+:\d+):$")

_LEADING_PLACE = re.compile(r"^\S+\.\w+:\d+(?::\d+)?: ")
# pytest leaves this out, or not, by the quotes in the rest of the message.
_BEFORE_ASSERT = re.compile(r"^AssertionError: (?=assert )")
_BUDGET_DETAIL = re.compile(r"\b\w+: \S+ times the error budget.*")
_LIST = re.compile(r"#(?:, #)+")
_ADDRESS = re.compile(r"0x[0-9a-fA-F]+")
_NUMBERS = re.compile(
    # "HIP error 2" is not "HIP error 719", but "max error 2" is much like "max error 3".
    r"(?P<size>\b(?:max|mean|abs|rel)\w*[ .]error\W{1,3})?"
    r"(?:(?P<code>(?:\b|(?<=cuda)|(?<=hip))(?:error(?:_t)?|errno|code|status|signal)[ :=#(]{1,3}"
    r"-?(?:0x[0-9a-f]{1,8}|\d+)\b(?![.,]\d| of\b))"
    r"|0x[0-9a-f]+"
    r"|-?\b\d(?:[\d.]|,\d)*(?:e[-+]?\d+)?(?: ?(?:[kmgt]i?b|bytes|[mun]?s))?\b"
    r"|-?\b(?:nan|inf)\b)",
    re.IGNORECASE,
)


def reason_of(message: str) -> str:
    """A message's first line; and if that only leads up to the reason, the reason too."""
    fault, _ = split_case(message)
    first, _, rest = fault.lstrip().partition("\n")
    first = first.rstrip()[:_LONGEST]
    if not rest or not (first.endswith(":") or _PLACE.fullmatch(first)):
        return first
    lines = [line.strip() for line in rest.partition(_TRACE)[0].splitlines() if line.strip()]
    if not lines:
        return first
    if _BEFORE_SOURCE.search(first):
        return _shortened(f"{first} {lines[-1]}")
    if first.endswith(":"):
        end = next((i for i, line in enumerate(lines) if not line.endswith(":")), len(lines))
        return _shortened(" ".join([first, *lines[: end + 1]]))
    if lines[0] == "Failed" and len(lines) > 1:  # what FAIL() says before the test's own words
        del lines[0]
    return _shortened(" ".join(lines))


def _shortened(line: str) -> str:
    """Both ends, since what a test adds to an assertion comes last."""
    half = _LONGEST // 2
    return line if len(line) <= _LONGEST else f"{line[:half]} ... {line[-half:]}"


def shape_of(reason: str) -> str:
    """A reason without what varies from case to case: places, and numbers that are no codes."""
    reason = _BEFORE_ASSERT.sub("", _LEADING_PLACE.sub("", reason))
    reason = _BUDGET_DETAIL.sub("error budget", reason)
    return _LIST.sub("#", _NUMBERS.sub(_unless_a_code, reason))


def _unless_a_code(number: re.Match[str]) -> str:
    return number[0] if number["code"] and not number["size"] else "#"


def without_addresses(reason: str) -> str:
    return _ADDRESS.sub("#", reason)
