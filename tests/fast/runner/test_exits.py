"""What the end of a pytest process means."""

import pytest

from kernelgrid.protocol.events import Step, StepKind
from kernelgrid.runner.supervisor.exits import Ending, Progress, classify_exit

SEGFAULT, KILLED = -11, -9

# The last step, the code that it announced, the real code, what else is so, and the meaning.
TABLE = [
    ("exit", 0, 0, "", "EXPECTED"),
    ("exit", 5, 5, "", "EXPECTED"),
    ("exit", 1, 1, "saw_failure", "EXPECTED"),
    ("exit", 1, 1, "has_finished_tests", "REFUSAL"),  # a coverage floor
    ("exit", 1, 1, "has_finished_tests is_resumed", "EXPECTED"),
    ("exit", 1, 1, "had_fault", "EXPECTED"),
    ("exit", 1, 1, "had_workers has_tests", "EXPECTED"),  # it is tried again without them
    ("exit", 1, 1, "had_workers has_tests has_finished_tests", "REFUSAL"),
    ("exit", 2, 2, "stopped_early", "EXPECTED"),
    ("exit", 2, 2, "", "REFUSAL"),
    ("exit", 2, 2, "has_broken_files", "EXPECTED"),
    ("exit", 2, 2, "has_broken_files has_collected", "REFUSAL"),
    ("exit", 3, 3, "saw_failure", "REFUSAL"),
    ("exit", 3, 3, "had_fault", "REFUSAL"),
    ("exit", 3, 3, "had_fault has_finished_tests", "EXPECTED"),
    ("exit", 4, 4, "", "REFUSAL"),
    ("exit", 0, 7, "", "CRASH_AT_END"),
    ("exit", 0, SEGFAULT, "", "CRASH_AT_END"),
    ("exit", 0, KILLED, "is_overdue", "TIMEOUT"),
    ("exit", 0, KILLED, "is_worker", "TIMEOUT"),
    ("exit", 0, None, "is_worker", "TIMEOUT"),
    ("finish", 0, 0, "", "EXPECTED"),
    ("finish", 0, 1, "", "REFUSAL"),
    ("finish", 0, SEGFAULT, "", "CRASH_AT_END"),
    ("launch", 0, 0, "", "EXPECTED"),  # --version
    ("launch", 0, 4, "", "REFUSAL"),
    ("launch", 0, KILLED, "", "CRASH"),
    ("start", 0, 0, "", "CRASH"),
    ("start", 0, 4, "", "REFUSAL"),
    ("start", 0, KILLED, "is_overdue", "TIMEOUT"),
    ("collect", 0, 0, "", "CRASH"),
    ("test", 0, 0, "", "CRASH"),  # os._exit(0)
    ("test", 0, 1, "saw_failure", "CRASH"),
    ("test", 0, None, "", "CRASH"),
    ("test", 0, KILLED, "is_overdue", "TIMEOUT"),
    ("idle", 0, SEGFAULT, "", "CRASH"),
    ("retired", 0, 1, "", "EXPECTED"),
]


@pytest.mark.parametrize(("kind", "announced", "code", "facts", "ending"), TABLE)
def test_classify_exit(kind, announced, code, facts, ending):
    flags = dict.fromkeys(facts.split(), True)
    step = Step(StepKind(kind), code=announced, is_worker=flags.pop("is_worker", False))
    is_overdue = flags.pop("is_overdue", False)
    assert classify_exit(step, code, Progress(**flags), is_overdue=is_overdue) is Ending[ending]
