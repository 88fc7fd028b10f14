"""Joins a suite's arguments for pytest with those of an environment."""

from __future__ import annotations

import itertools
from collections.abc import Sequence

_EXPRESSIONS = ("-m", "-k")


def join(of_suite: Sequence[str], of_env: Sequence[str]) -> list[str]:
    """A test must fit the -m and -k of both, although pytest takes only the last of each.

    Otherwise two suites that differ only in their -m would run the same tests.
    """
    arguments = [*of_suite, *of_env]
    for flag in _EXPRESSIONS:
        first, second = last_expression(flag, of_suite), last_expression(flag, of_env)
        if first and second:
            arguments += [flag, f"({first}) and ({second})"]
    return arguments


def last_expression(flag: str, arguments: Sequence[str]) -> str:
    """The value that pytest would take for -m or -k."""
    expression = ""
    for word, following in itertools.pairwise([*arguments, ""]):
        if word == flag:
            expression = following
        elif word.startswith(flag):
            expression = word.removeprefix(flag).removeprefix("=")
    return expression.strip()
