"""Reads a <testsuite> that kernelgrid wrote back into the records of its runs."""

from __future__ import annotations

import sys
from collections.abc import Mapping
from dataclasses import replace
from xml.etree.ElementTree import Element

from kernelgrid.base.text import printable
from kernelgrid.junit.bare_passes import BarePasses
from kernelgrid.junit.case import outcome_of, verdict_of
from kernelgrid.junit.locations import stated
from kernelgrid.junit.parse import NotJUnit
from kernelgrid.junit.properties import PREFIX, STATE_SUITE, decode_heading, decode_result
from kernelgrid.model.results import Attempt, Record, Result, worst
from kernelgrid.model.runs import Run, unrecorded_run
from kernelgrid.model.test_ids import SHARDS_SUITE
from kernelgrid.model.words import Status


def records_of(element: Element, properties: Mapping[str, str]) -> list[Record]:
    """The first is the last run's."""
    try:
        return _records(element, properties)
    except (ValueError, TypeError, LookupError, AttributeError, RecursionError) as error:
        raise NotJUnit(f"one of its {PREFIX}* properties is damaged: {error}") from None


def _records(element: Element, properties: Mapping[str, str]) -> list[Record]:
    heading = decode_heading(properties)
    runs, last_run = list(heading.runs), heading.runs[0]
    by_id = {run.id: run for run in reversed(runs)}
    results: dict[str, dict[str, Result]] = {last_run.id: {}}  # by the run's id
    tests: list[str] = []
    bare = BarePasses(last_run)
    for case in element.findall("testcase") if heading.suite != STATE_SUITE else ():
        result = bare.result_of(case)
        if not result or heading.suite == SHARDS_SUITE:
            outcome = _outcome(case)
            run_id = outcome.facts.properties.get(f"{PREFIX}run", last_run.id)
            if run_id not in by_id:
                by_id[run_id] = unrecorded_run(run_id, last_run)
                runs.append(by_id[run_id])
            if _is_derived(heading.suite, outcome, properties):
                continue
            result = decode_result(outcome, by_id[run_id], stated(case))
        test = sys.intern(printable(case.get("name", "")))  # one text serves every column
        tests.append(test)
        own = results.setdefault(result.run.id, {})
        # A tool that joins suites by their names can leave a test in one twice.
        own[test] = worst([own[test], result]) if test in own else result

    def record(run: Run) -> Record:
        has_results = heading.suite != STATE_SUITE and run is by_id[run.id] and run.id in results
        suites = {heading.suite: results[run.id]} if has_results else {}
        if run is not last_run:
            return Record(run, suites)
        order = {heading.suite: tuple(tests)} if len(results) > 1 else {}
        return Record(run, suites, tuple(heading.listed), order)

    return list(map(record, runs))


def _is_derived(suite: str, outcome: Attempt, properties: Mapping[str, str]) -> bool:
    """Whether a merge finds this fault again. In the first release's, only a lost shard."""
    has_all_runs = f"{PREFIX}runs" in properties
    return suite == SHARDS_SUITE and (has_all_runs or outcome.status is Status.MISSING)


def _outcome(case: Element) -> Attempt:
    """With the exact status, which the `type` of a <failure> or the like has."""
    outcome, verdict = outcome_of(case), verdict_of(case)
    if verdict is None:
        return outcome
    status = outcome.status
    if verdict.get("type") in tuple(Status):
        named = Status(verdict.get("type"))
        if not named.is_good and named.is_bad == (verdict.tag != "skipped"):
            status = named
    return replace(outcome, status=status, message=printable(verdict.get("message", "")))
