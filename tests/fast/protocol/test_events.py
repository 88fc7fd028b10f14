"""Events survive the journal, and a test's attempts add up to one outcome."""

import json

import pytest

from kernelgrid.model.facts import Better, Facts, Scale
from kernelgrid.model.known_failures import Known
from kernelgrid.model.results import Attempt
from kernelgrid.model.runs import Run
from kernelgrid.model.scope import Scope
from kernelgrid.model.shards import Shard
from kernelgrid.model.words import Evidence, State, Status
from kernelgrid.protocol import events
from kernelgrid.protocol.events import Finished, Step, StepKind
from kernelgrid.protocol.journal import decode, encode
from kernelgrid.protocol.ledger import outcome

RUN = Run("cpu", "id", state=State.MISMATCH, sdk=("a",), versions={"a": "1"}, shard=Shard(1, 2))
FACTS = Facts({"t": "1"}, {"t": Scale("ms", Better.LOWER)}, Evidence.HOST)
EVENTS = [
    events.Opened(2, RUN, ("a",), ("a", "b"), ("nox",), ("-k", "é")),
    events.Described(RUN, (Known("a::*", Status.FAILED, "why"),), "digest"),
    events.Waiting("a core"),
    events.Checking(State.MISMATCH, "step"),
    events.Checked("error", False),
    events.Prevented(State.NO_DEVICE, "why"),
    events.Started(),
    events.Configured(1, "out.xml", True),
    events.Remarked("two\nlines"),
    events.Busy(7, Step(StepKind.TEST, "t", 1, 2, True, True)),
    events.Announced(7, "t", "{'rows': 3}"),
    events.Collected(("t",), Scope(True, left_out=("u",)), {"a.py": "tests/a.py"}),
    Finished("t", Attempt(Status.FAILED, "m", "d", "o", 0.5, FACTS), 1, 7, StepKind.TEST, True),
    events.FilesWritten(("a.xml",), 1),
    events.FilesRead(),
    events.WorkersRefused("why"),
    events.Restarted(),
    events.Repeated(),
    events.TriedAlone("t", events.Doubt.MEMORY, True),
    events.Resumed(),
    events.Quoted(7, 10, 20),
    events.Observed(FACTS, 1),
    events.Stopped("why"),
    events.Exited(7, None, "log"),
    events.Done(1.5, "output", True),
]


def test_every_kind_of_event_survives_the_journal():
    assert set(map(type, EVENTS)) == set(events.Event.__subclasses__())
    assert repr([decode(json.loads(encode(event))) for event in EVENTS]) == repr(EVENTS)


def attempt(status, round=0, pid=1, **fields):
    return Finished("t", Attempt(Status(status)), round, pid, **fields)


@pytest.mark.parametrize(
    ("tries", "status"),
    [
        ([attempt("failed"), attempt("passed", round=1, pid=2)], "flaky"),
        ([attempt("failed", is_rerun=True), attempt("passed")], "flaky"),
        ([attempt("crashed", pid=0), attempt("passed", round=1)], "flaky"),
        ([attempt("failed"), attempt("passed", pid=2)], "failed"),
        ([attempt("passed"), attempt("failed", pid=2)], "failed"),
        ([attempt("failed"), attempt("skipped", round=1)], "failed"),
        ([attempt("failed"), attempt("passed", round=1), attempt("failed", 1, 2)], "failed"),
        ([attempt("error", is_shared=True), attempt("passed", round=1)], "error"),
    ],
)
def test_only_a_retry_of_the_same_thing_mends_a_failure(tries, status):
    assert outcome(tries).status == status
