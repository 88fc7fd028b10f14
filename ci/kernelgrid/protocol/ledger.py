"""What the events of a journal add up to: a suite's results, and a run's record."""

from __future__ import annotations

import functools
from collections.abc import Mapping, Sequence
from dataclasses import astuple, replace
from itertools import zip_longest

from kernelgrid.base.files import digest
from kernelgrid.base.wording import join_distinct, shell_word
from kernelgrid.model import repeats
from kernelgrid.model.census import Census
from kernelgrid.model.facts import NO_FACTS, Facts
from kernelgrid.model.known_failures import KnownFailures
from kernelgrid.model.results import Attempt, Record, Result, after_retry, worst
from kernelgrid.model.running_case import with_case
from kernelgrid.model.runs import NO_RUN, Run
from kernelgrid.model.scope import Scope
from kernelgrid.model.shards import Cases
from kernelgrid.model.test_ids import ARGUMENTS, WHOLE_SUITE, row_name
from kernelgrid.model.words import Evidence, State, Status
from kernelgrid.protocol import events
from kernelgrid.protocol.events import Doubt, Event, Finished, StepKind
from kernelgrid.protocol.journal import ENVIRONMENT

_MOST_REMARKS = 5
_UNCONFIRMED = "the machine has the device, but no SDK here could confirm that it sees it"
_ON_A_SHARED_DEVICE = {
    Doubt.MEMORY: "it ran out of memory",
    Doubt.NEIGHBOUR: "it failed beside a test that crashed or hung",
    Doubt.DEATH: "it crashed or hung",
    Doubt.TIMING: "it recorded a time",
}


def outcome(tries: Sequence[Finished]) -> Attempt:
    """What all attempts at one test amount to.

    Only a retry mends a failure: a later round, or a rerun in the same process. Processes of one
    round ran side by side, so the worst of them stands.
    """
    if len(tries) == 1:
        return tries[0].attempt
    shared = [one.attempt for one in tries if one.is_shared and one.attempt.status.is_bad]
    if shared:
        return worst(shared)
    rounds: dict[int, dict[int, list[Attempt]]] = {}
    for one in tries:
        rounds.setdefault(one.round, {}).setdefault(one.pid, []).append(one.attempt)
    of_each_round = [
        worst(functools.reduce(after_retry, reruns) for reruns in processes.values())
        for processes in rounds.values()
    ]
    return functools.reduce(after_retry, of_each_round)


def _with_company(one: Finished) -> Attempt:
    """An attempt at a test that was tried again alone, with a word on which kind it is."""
    company = "alone" if one.round else "on a shared device"
    return replace(one.attempt, message=join_distinct(": ", [company, one.attempt.message]))


def _outcome_alone(tries: Sequence[Finished], event: events.TriedAlone) -> Attempt:
    """For a test that was tried again alone. Only its first round was on a shared device."""
    later = [one for one in tries if one.round]
    is_settled = event.is_excused and any(one.attempt.status.has_run for one in later)
    standing = outcome(later if is_settled else tries)
    before = f"on a shared device, {_ON_A_SHARED_DEVICE[event.doubt]}"
    if standing.status.is_good and (is_settled or standing.status is Status.FLAKY):
        first = outcome([one for one in tries if not one.round])
        return replace(
            standing, message=join_distinct(": ", [f"passed alone; {before}", first.message])
        )
    # Not in the message, which known failures are matched by.
    details = f"This was tried again alone, since {before}.\n\n{standing.details}"
    return replace(standing, details=details.rstrip())


class SuiteLedger:
    """One suite, so far."""

    def __init__(self, name: str, known: KnownFailures) -> None:
        self.name = name
        self.known = known
        self.tries: dict[str, list[Finished]] = {}
        self.failures: dict[str, Attempt] = {}  # what has gone wrong, known failures aside
        self.collected: dict[str, str] = {}  # the case of each test
        self.definitions: Mapping[str, Facts] = {}  # by test function
        self.of_all_shards = Cases()
        self.set_aside: dict[str, list[Attempt]] = {}  # failures in unasked workers
        self.tried_alone: dict[str, events.TriedAlone] = {}
        self.scope: Scope | None = None  # None until pytest has collected; a command never does
        self.census: Census | None = None
        self.paths: dict[str, str] = {}
        self.options = events.Configured()
        self.remarks: dict[str, None] = {}  # an ordered set, since every process makes its own
        self.stopped = ""
        self.done: events.Done | None = None
        self._announced: dict[int, events.Announced] = {}  # the case that each process is in
        self.repeats: list[dict[str, Result]] = []  # what each repeat before the present one gave
        self._shared_faults: set[str] = set()  # tests that were blamed for a shared fixture

    def add(self, event: Event) -> None:
        match event:
            case events.Announced():
                self._announced[event.pid] = event
            case events.Busy():
                self._announced.pop(event.pid, None)
            case Finished():
                self._add_attempt(event)
            case events.Collected(scope=Scope()):
                self.collected = dict(zip_longest(event.tests, event.cases, fillvalue=""))
                self.of_all_shards = event.of_all_shards
                self.scope, self.definitions = event.scope, event.definitions
                self.census = event.census
                self.paths = dict(event.paths)
            case events.Collected() if event.renamed:
                cases = dict(zip(event.tests, event.cases, strict=True)) | self.collected
                tests = (event.renamed.get(test, test) for test in self.collected)
                self.collected = {test: cases[test] for test in tests}
            case events.Observed():
                self._add_evidence(event)
            case events.Restarted():
                self.set_aside = {test: [attempt] for test, attempt in self.failures.items()}
                self.tries, self.failures, self.stopped = {}, {}, ""
                self._announced, self.tried_alone = {}, {}
            case events.Repeated():
                self.repeats.append(self._of_this_repeat(NO_RUN, "no process reported it"))
                self.tries, self.failures, self.set_aside = {}, {}, {}
                self._announced, self.tried_alone = {}, {}
            case events.TriedAlone():
                self.tried_alone[event.test] = event
            case events.Resumed():
                self.stopped = ""
            case events.Configured():
                self.options = event
            case events.Remarked() if len(self.remarks) < _MOST_REMARKS:
                self.remarks[f"{self.name}: {event.text}"] = None
            case events.Stopped():
                self.stopped = self.stopped or event.reason
            case events.Done():
                self.done = event

    def _add_attempt(self, event: Finished) -> None:
        tries = self.tries.setdefault(event.test, [])
        if event.step is StepKind.COLLECT and any(one.attempt == event.attempt for one in tries):
            return  # every process collects, and says the same of a file
        tries.append(event)
        if event.is_shared and event.attempt.status.is_bad:
            self._shared_faults.add(event.test)
        latest = outcome(tries)
        if self.known.is_new_failure(self.name, event.test, latest):
            self.failures[event.test] = latest
        else:
            self.failures.pop(event.test, None)

    def _add_evidence(self, event: events.Observed) -> None:
        for tries in self.tries.values():
            for index, one in enumerate(tries):
                if one.round == event.round:
                    attempt = replace(one.attempt, facts=one.attempt.facts | event.facts)
                    tries[index] = replace(one, attempt=attempt)

    @property
    def unfinished(self) -> list[str]:
        return [test for test in self.collected if test not in self.tries]

    @property
    def ran_nothing(self) -> bool:
        """Whether it has no more to show than a fault of the suite as a whole."""
        if set(self.tries).union(*self.repeats) - {WHOLE_SUITE, ARGUMENTS}:
            return False
        if any(one.status.is_good for repeat in self.repeats for one in repeat.values()):
            return False
        return not any(outcome(tries).status.is_good for tries in self.tries.values())

    def results(self, run: Run = NO_RUN, interruption: str = "") -> dict[str, Result]:
        """A result for everything that was to run: `missing`, where there is no other."""
        reason = self.stopped or ("no process reported it" if self.done else interruption)
        results = self._of_this_repeat(run, reason)
        if self.repeats:
            results = self._with_earlier_repeats(results, run)
        results = {test: self.known.apply(self.name, test, one) for test, one in results.items()}
        if not self.done and (self.repeats or not self.unfinished):
            cut_short = Result(Status.MISSING, f"not finished: {interruption}", run=run)
            results.setdefault(WHOLE_SUITE, cut_short)
        return results

    def located_results(self, run: Run, interruption: str) -> dict[str, Result]:
        """The same, each with what is known of its test's definition."""
        results = self.results(run, interruption)
        for test, result in results.items():
            if definition := self.definitions.get(row_name(test)):
                facts = definition if result.facts is NO_FACTS else definition | result.facts
                results[test] = replace(result, facts=facts)
        return results

    def _with_earlier_repeats(self, last: dict[str, Result], run: Run) -> dict[str, Result]:
        is_whole = bool(self.done and not self.stopped)
        if not is_whole:  # a test that the last repeat did not come to has had its earlier ones
            last = {test: one for test, one in last.items() if test in self.tries}
        every = [*self.repeats, last]
        results = {}
        for test in dict.fromkeys(test for repeat in every for test in repeat):
            found = [repeat[test] for repeat in every if test in repeat]
            if test == WHOLE_SUITE and is_whole:  # which has a result only when it goes wrong
                found = [repeat.get(test, Result(Status.PASSED)) for repeat in every]
            results[test] = replace(self._add_up(test, found), run=run)
        return results

    def _add_up(self, test: str, found: list[Result]) -> Result:
        result = repeats.add_up(found)
        unlisted = [one for one in found if self.known.is_new_failure(self.name, test, one)]
        # A known failure must hide no other. Nor may a shared fixture's fault pass for a flake,
        # as it would if the blame fell on another test each time.
        if unlisted and (result.status.is_bad or test in self._shared_faults):
            return Result.of(worst(unlisted), attempts=result.attempts)
        return result

    def _of_this_repeat(self, run: Run, reason: str) -> dict[str, Result]:
        """Before known failures apply. `reason` is why a test has not run."""
        missing = Result(Status.MISSING, f"not run: {reason}", run=run)
        results = dict.fromkeys(self.collected, missing)
        for running in self._announced.values():
            if running.case and running.test in results:
                message = with_case(f"not finished: {reason}", running.case)
                results[running.test] = replace(missing, message=message)
        for test, tries in self.tries.items():
            alone = self.tried_alone.get(test)
            attempts = list(self.set_aside.get(test, ()))
            for one in tries:
                attempts += [*one.earlier, _with_company(one) if alone else one.attempt]
            standing = _outcome_alone(tries, alone) if alone else outcome(tries)
            results[test] = Result.of(standing, run, attempts)
        return results


class RunLedger:
    """One run, so far."""

    def __init__(self, opened: events.Opened) -> None:
        self.opened = opened
        self.run = opened.run
        self.first_release_setup = ""
        self.suites = {name: SuiteLedger(name, KnownFailures()) for name in opened.planned}

    def add(self, journal: str, event: Event) -> None:
        """`journal` is the name of a suite, or ENVIRONMENT."""
        if journal != ENVIRONMENT:
            self.suites[journal].add(event)
            return
        match event:
            case events.Described():
                self.run = event.run
                self.first_release_setup = event.first_release_setup
                known = KnownFailures(event.known)
                for suite in self.suites.values():
                    suite.known = known
            case events.Checked(is_confirmed=False):
                self.run = replace(self.run, evidence=Evidence.UNVERIFIED, reason=_UNCONFIRMED)
            case events.Prevented():
                self.run = replace(self.run, state=event.state, reason=event.reason)

    @property
    def is_done(self) -> bool:
        return all(suite.done for suite in self.suites.values())

    def record(self, interruption: str) -> Record:
        """`interruption` is the reason to give for whatever has not finished."""
        if self.run.state is not State.RAN:
            return Record(self.run)
        remarks = [remark for suite in self.suites.values() for remark in suite.remarks]
        run = replace(
            self.run,
            command=self._command(),
            reason=join_distinct("; ", [self.run.reason, *remarks]),
            is_partial=self._is_partial(),
            needs_proof=self.opened.run.evidence is Evidence.DEVICE,
            cases=self._cases(),
            census=self._census(),
        )
        if not self.is_done:
            run = replace(run, state=State.INTERRUPTED, reason=interruption)
        suites = {name: one.located_results(run, interruption) for name, one in self.suites.items()}
        return Record(run, suites)

    def _command(self) -> str:
        """With paths from the project's root, so that it works wherever it is typed."""
        if not self.opened.launcher:
            return self.run.command
        paths = {word: path for one in self.suites.values() for word, path in one.paths.items()}
        arguments = [paths.get(word, word) for word in self.opened.arguments]
        return " ".join(map(shell_word, [*self.opened.launcher, "--", *arguments]))

    def _cases(self) -> Cases:
        found = [
            astuple(suite.of_all_shards) for _, suite in sorted(self.suites.items()) if suite.scope
        ]
        if self.run.shard.count == 1 or not all(ids for ids, _, _ in found):
            return Cases()
        return Cases(*map(digest, zip(*found, strict=True)))

    def _census(self) -> dict[str, Census]:
        found = dict(self.run.census)
        for name in found.keys() & self.suites.keys():
            suite = self.suites[name]
            if name in self.run.scripts:  # it has no source to look through, only its rows
                found[name] = Census(is_taken=bool(suite.done))
            elif suite.census:
                found[name] = suite.census
        return found

    def _is_partial(self) -> bool:
        return self.run.is_partial or any(
            suite.scope.is_partial if suite.scope else suite.ran_nothing
            for suite in self.suites.values()
        )
