"""What repeats add up to, and what a quarantine makes of that."""

import pytest

from kernelgrid.model.known_failures import Known, KnownFailures
from kernelgrid.model.repeats import add_up, tally
from kernelgrid.model.results import Attempt
from kernelgrid.model.words import Status
from kernelgrid.protocol import events
from kernelgrid.protocol.ledger import SuiteLedger
from support.records import passed, result

QUARANTINE = Known("unit::*", Status.FLAKY, "a race")


@pytest.mark.parametrize(
    ("repeats", "status", "counts"),
    [
        ("passed passed", "passed", (2, 0)),
        ("passed failed passed", "flaky", (2, 1)),
        ("timeout crashed error passed", "flaky", (1, 3)),
        ("failed crashed failed", "crashed", (0, 3)),
        ("failed skipped", "failed", (0, 1)),
        ("skipped passed", "passed", (1, 0)),
        ("skipped skipped", "skipped", (0, 0)),
        ("passed xfailed", "xfailed", (0, 0)),
        ("xfailed xpassed", "xpassed", (0, 0)),
        ("passed failed missing", "missing", (0, 0)),
    ],
)
def test_repeats_add_up(repeats, status, counts):
    total = add_up(list(map(result, repeats.split())))
    assert (total.status, tally(total)) == (status, counts)
    assert " ".join(one.status for one in total.attempts) == repeats


def test_a_retry_within_a_repeat_counts():
    retried = result("flaky", attempts=(Attempt(Status.FAILED, "a race"), Attempt(Status.PASSED)))
    total = add_up([passed(), retried, passed()])
    assert total.message == "passed 3 and failed 1 of 4 attempts; failed: a race"


def test_a_failure_that_was_excused_is_no_flake():
    alone = result("passed", attempts=(Attempt(Status.FAILED, "no memory"), Attempt(Status.PASSED)))
    total = add_up([alone, passed()])
    assert (total.status, tally(total)) == ("passed", (2, 0))


def test_the_pass_nearest_to_its_budget_stands():
    total = add_up([passed(budget_used=share) for share in (0.2, 0.9, 0.4)])
    assert total.facts.figure("budget_used").value == 0.9


def ledger_of(*repeats, known=(), is_done=True):
    ledger = SuiteLedger("unit", KnownFailures(known))
    ledger.collected = {"a": "", "b": ""}
    for number, repeat in enumerate(repeats):
        for event in [events.Repeated(), *repeat] if number else repeat:
            ledger.add(event)
    if is_done:
        ledger.add(events.Done())
    return {test: one.status for test, one in ledger.results().items()}


def ran(test, status, message="", **fields):
    return events.Finished(test, Attempt(Status(status), message), **fields)


BOTH_PASS = (ran("a", "passed"), ran("b", "passed"))


def test_a_shared_fixture_that_always_fails_is_no_flake_wherever_the_blame_falls():
    first = [ran("a", "passed"), ran("b", "error", is_shared=True)]
    second = [ran("b", "passed"), ran("a", "error", is_shared=True)]
    assert ledger_of(first, second) == {"a": "error", "b": "error"}


def test_a_known_failure_hides_no_other_among_the_repeats():
    known = [Known("unit::a", Status.CRASHED, "aborts")]
    repeats = ([ran("a", status), ran("b", "passed")] for status in ("crashed", "failed"))
    assert ledger_of(*repeats, known=known)["a"] == "failed"


def test_a_repeat_that_loses_a_test_or_is_cut_short_is_not_taken_for_whole():
    assert ledger_of(BOTH_PASS, BOTH_PASS[:1]) == {"a": "passed", "b": "missing"}
    interrupted = ledger_of(BOTH_PASS, BOTH_PASS[:1], is_done=False)
    assert interrupted == {"a": "passed", "b": "passed", "(suite)": "missing"}
    given_up = ledger_of(BOTH_PASS, [ran("(suite)", "error"), events.Stopped("a dead device")])
    assert given_up["(suite)"] == "error"


@pytest.mark.parametrize(
    ("status", "shown", "is_quarantined"),
    [
        *((one, "xfailed", True) for one in ("failed", "error", "crashed", "timeout")),
        *((one, one, True) for one in ("passed", "flaky")),
        *((one, one, False) for one in ("missing", "xpassed", "skipped")),
    ],
)
def test_a_quarantine_accepts_a_pass_and_a_failure(status, shown, is_quarantined):
    known = KnownFailures([Known("unit::a", Status.FAILED, "an older entry"), QUARANTINE])
    applied = known.apply("unit", "a", result(status))
    assert (applied.status, applied.is_quarantined) == (shown, is_quarantined)


def test_a_quarantine_with_a_message_accepts_no_other_failure():
    known = KnownFailures([Known("unit::a", Status.FLAKY, "a race", message="budget")])
    assert known.apply("unit", "a", result("failed", "over its budget")).status == "xfailed"
    assert known.apply("unit", "a", result("failed", "no such name")).status == "failed"
