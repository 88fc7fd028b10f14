"""Reads from a run's record what it says of one test."""

from __future__ import annotations

from collections.abc import Iterable

from kernelgrid.commands.bisect.search import Tally
from kernelgrid.model.results import Record, Result
from kernelgrid.model.test_ids import WHOLE_SUITE, matches
from kernelgrid.model.words import State, Status

_LONGEST_MESSAGE = 300
_PASSES = (Status.PASSED, Status.FLAKY, Status.XPASSED)  # the last, by pytest's own mark


def tally_of(record: Record, suite: str, test: str, *, is_command: bool) -> Tally:
    """One run's verdict. If `test` stands for several cases, it fails when any of them does."""
    run = record.run
    if run.state is not State.RAN:
        what = "it does not install" if run.state is State.INSTALL_FAILED else run.state.words
        return Tally(message=in_brief(f"{what}: {run.reason}"))
    results = record.suites.get(suite, {})
    own = [result for name, result in results.items() if _picks(test, name)]
    # pytest ran nothing else, so any other result is that of the test's file or process.
    others = {name: result for name, result in results.items() if not _picks(test, name)}
    around = list(others.values())
    if is_command:  # which runs all its cases. Its exit counts only if the test has no result
        around = [others[WHOLE_SUITE]] if WHOLE_SUITE in others and not own else []
    if failure := _first_failure(own):
        return Tally(failures=1, message=_why(failure))
    has_run = any(result.status.has_run for result in own)
    if failure := _first_failure(around):
        is_unloaded = not has_run and failure.status not in (Status.CRASHED, Status.TIMEOUT)
        return Tally(failures=1, message=_why(failure), is_unloaded=is_unloaded)
    if flaky := [result for result in own if result.status is Status.FLAKY]:
        return Tally(1, 1, _why(flaky[0]))  # by a plugin's own retries
    if has_run:
        return Tally(passes=1)
    if not_run := [result for result in (*own, *around) if not result.status.has_run]:
        return Tally(message=f"the test is {_why(not_run[0])}")
    return Tally(message="there is no such test")


def in_brief(text: str) -> str:
    line = " ".join(text.split())
    return line if len(line) <= _LONGEST_MESSAGE else f"{line[:_LONGEST_MESSAGE]}..."


def _picks(pattern: str, test: str) -> bool:
    inside = (f"{pattern}::", f"{pattern}[", f"{pattern}/", f"{pattern}.")
    return matches(pattern, test) or test.startswith(inside)


def _first_failure(results: Iterable[Result]) -> Result | None:
    return next((one for one in results if one.status.has_run and one.status not in _PASSES), None)


def _why(result: Result) -> str:
    first_line = result.message.strip().partition("\n")[0]
    is_plain = result.status in (Status.FAILED, Status.ERROR)
    return in_brief(first_line if is_plain else f"{result.status}: {first_line}".removesuffix(": "))
