"""Matches users' regular expressions, which may backtrack for ever, under a time limit.

Python can stop a match only by a signal, and only on the main thread. So the suites' threads send
their lines here, and the main thread does nothing else.
"""

from __future__ import annotations

import queue
import re
import signal
from collections.abc import Iterable, Sequence
from concurrent.futures import Future
from dataclasses import dataclass, field

from kernelgrid.base.logs import distinct_lines

_SECONDS_A_LINE = 3

Matches = list[re.Match[str] | None]


class TooSlow(Exception):
    """A regular expression did not get through one line."""


@dataclass(frozen=True)
class _Request:
    key: str
    pattern: str
    lines: Sequence[str]
    answer: Future[Matches] = field(default_factory=Future)


class Matcher:
    def __init__(self) -> None:
        self._requests: queue.SimpleQueue[_Request | None] = queue.SimpleQueue()

    def search(self, key: str, pattern: str, lines: Sequence[str]) -> Matches:
        """The match in each line. `key` is the one of matrix.toml that holds the pattern."""
        request = _Request(key, pattern, lines)
        self._requests.put(request)
        return request.answer.result()

    def find_failure(self, fail_on: str, texts: Iterable[str]) -> str | None:
        """The first line that a suite's `fail-on` matches."""
        for lines in distinct_lines(texts) if fail_on else ():
            for match in filter(None, self.search("fail-on", fail_on, lines)):
                return match.string.strip()
        return None

    def serve(self) -> None:
        """Answer requests until `close` is called."""
        signal.signal(signal.SIGVTALRM, _give_up)
        for request in iter(self._requests.get, None):
            try:
                request.answer.set_result(_search_each(request))
            except Exception as error:
                request.answer.set_exception(error)

    def close(self) -> None:
        self._requests.put(None)


def _search_each(request: _Request) -> Matches:
    pattern = re.compile(request.pattern)
    found: Matches = []
    try:
        for line in request.lines:
            signal.setitimer(signal.ITIMER_VIRTUAL, _SECONDS_A_LINE)
            found.append(pattern.search(line))
    except TimeoutError:
        raise TooSlow(
            f"'{request.key}' took more than {_SECONDS_A_LINE} s on one line of output. "
            f"Rewrite it without a repeat inside a repeat, such as (\\w+\\s*)+. The line: {line}"
        ) from None
    finally:
        signal.setitimer(signal.ITIMER_VIRTUAL, 0)
    return found


def _give_up(*_: object) -> None:
    raise TimeoutError
