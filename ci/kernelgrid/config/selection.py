"""Which of an environment's suites its keys `on` and `paths` select."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass

from kernelgrid.config.job_keys import LABEL
from kernelgrid.config.project import Project

UNTOUCHED = "the change touches none of its paths"

_WILDCARDS = {"**/": "(?:.*/)?", "**": ".*", "*": "[^/]*", "?": "[^/]"}
_PIECE = re.compile(r"\*\*/|\*\*|\[!?[^]!][^]]*\]|.", re.DOTALL)


@dataclass(frozen=True)
class Occasion:
    """Why tests are run. What is not known selects everything."""

    event: str = ""
    labels: Sequence[str] = ()
    changed: Sequence[str] | None = None  # paths from the project's root


@dataclass(frozen=True)
class LeftOut:
    suites: tuple[str, ...] = ()
    reason: str = ""  # only if that is all of the environment's suites


def left_out(project: Project, name: str, occasion: Occasion) -> LeftOut:
    env, suites = project.env(name), tuple(project.suites_of(name))
    triggers = {occasion.event, *(LABEL + label.strip().casefold() for label in occasion.labels)}
    if occasion.event and triggers.isdisjoint(trigger.casefold() for trigger in env.on):
        return LeftOut(suites, f"it runs only on {', '.join(env.on)}")
    if occasion.changed is None:
        return LeftOut()
    if not touches(occasion.changed, env.paths):
        return LeftOut(suites, UNTOUCHED)
    idle = tuple(one for one in suites if not touches(occasion.changed, project.suites[one].paths))
    return LeftOut(idle, "the change touches no path of its suites" if idle == suites else "")


def touches(changed: Sequence[str], patterns: Sequence[str]) -> bool:
    """For each path, the last pattern that matches decides. One that starts with ! excludes."""
    if not patterns:
        return True
    rules = [(not text.startswith("!"), _Pattern(text.removeprefix("!"))) for text in patterns]
    first_includes = rules[0][0]

    def counts(path: str) -> bool:
        for includes, pattern in reversed(rules):
            if pattern.matches(path) or (includes and pattern.lies_in(path)):
                return includes
        return not first_includes

    return any(map(counts, changed))


class _Pattern:
    def __init__(self, text: str) -> None:
        self._text = text.removeprefix("./").rstrip("/")
        pieces = _PIECE.findall("**" if self._text in ("", ".") else self._text)
        self._regex = re.compile(f"{''.join(map(_as_regex, pieces))}(?:/.*)?", re.DOTALL)

    def matches(self, path: str) -> bool:
        """A folder stands for all that is in it."""
        return bool(self._regex.fullmatch(path))

    def lies_in(self, path: str) -> bool:
        """Git names a submodule that has moved, and not the files in it."""
        return self._text.startswith(f"{path}/")


def _as_regex(piece: str) -> str:
    if piece in _WILDCARDS:
        return _WILDCARDS[piece]
    if len(piece) == 1:
        return re.escape(piece)
    members = piece[1:-1].removeprefix("!")
    ranges = [
        f"{re.escape(min(part[0], part[-1]))}-{re.escape(max(part[0], part[-1]))}"
        for part in re.findall(r"(?s).-.|.", members)
    ]
    return f"[{'^/' if piece[1] == '!' else ''}{''.join(ranges)}]"
