"""Adds up all that a file says of one test, keeping each try as an attempt."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from dataclasses import replace
from xml.etree.ElementTree import Element

from kernelgrid.base.text import clip
from kernelgrid.junit import locations
from kernelgrid.junit.case import outcome_of, output_of
from kernelgrid.junit.messages import message_of
from kernelgrid.junit.numbers import seconds, with_figures
from kernelgrid.model.results import Attempt, Result, after_retry, worst
from kernelgrid.model.runs import Run
from kernelgrid.model.words import Status

# Tries before the one that the <testcase> tells of. <rerun> is PyTorch's.
_EARLIER = {"flakyFailure": Status.FAILED, "flakyError": Status.ERROR, "rerun": Status.FAILED}
# Surefire and nextest give the first failure as the verdict, and the tries after it thus.
_LATER = {"rerunFailure": Status.FAILED, "rerunError": Status.ERROR}
_UNRECORDED = "pytest ran it again, and kept no record of why"


def result_of(cases: Sequence[Element], run: Run, mark: str, *, is_pytest: bool) -> Result:
    """From each <testcase> that has the test's id. `mark` is the suite's decimal mark."""
    earlier: list[Attempt] = []
    later: list[Attempt] = []
    outcomes: list[Attempt] = []
    for case in cases:
        outcome, recorded = outcome_of(case, mark), _tries(case, _EARLIER, mark)
        if outcome.facts.properties:
            outcome = replace(outcome, facts=with_figures(outcome.facts, mark))
        outcome = outcome.at(locations.of_foreign(case, outcome, is_pytest=is_pytest))
        if is_pytest and outcome.status.is_good and case is not cases[-1]:
            # pytest-rerunfailures writes each failed try as a pass.
            earlier += recorded or [replace(outcome, status=Status.FAILED, message=_UNRECORDED)]
        else:
            earlier += recorded
            later += _tries(case, _LATER, mark)
            outcomes.append(outcome)
    own = functools.reduce(_merge_duplicate, outcomes)
    if own.status.is_bad:
        return Result.of(own, run, [*earlier, own, *later])
    attempts = earlier + (later or [own])  # a later try that failed was never made good
    return Result.of(functools.reduce(after_retry, attempts), run, attempts)


def _tries(case: Element, statuses: dict[str, Status], mark: str) -> list[Attempt]:
    return [_try(part, statuses[part.tag], mark) for part in case if part.tag in statuses]


def _try(part: Element, status: Status, mark: str) -> Attempt:
    texts = ((part.text or "").strip(), part.findtext("stackTrace", "").strip())
    details, output = clip("\n".join(filter(None, texts))), output_of(part)
    time = seconds(part.get("time", ""), mark)
    return Attempt(status, message_of(part, output), details, output, time)


def _merge_duplicate(first: Attempt, later: Attempt) -> Attempt:
    """The outcome of a test that a file lists twice, though not as a retry."""
    worse = worst([first, later])
    if first.status.is_bad and later.status.is_bad:  # such as a failure, then an error in teardown
        stories = dict.fromkeys(one.details or one.message for one in (first, later))
        return replace(worse, details=clip("\n\n".join(stories)))
    return worse
