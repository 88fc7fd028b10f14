"""The events of a journal. A change to their fields needs a new FORMAT, and a migration.

No code changes an event, yet they are not frozen: that would double the time that three processes
take to import them, and each test's time to make them.
"""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field

from kernelgrid.model.census import Census
from kernelgrid.model.facts import Facts
from kernelgrid.model.known_failures import Known
from kernelgrid.model.results import Attempt
from kernelgrid.model.runs import Run
from kernelgrid.model.scope import Scope
from kernelgrid.model.shards import Cases
from kernelgrid.model.words import State, Word

FORMAT = 2


class StepKind(Word):
    LAUNCH = "launch"  # the process has not yet said anything
    START = "start"
    COLLECT = "collect"
    TEST = "test"
    IDLE = "idle"  # between steps, where there is no deadline
    FINISH = "finish"
    EXIT = "exit"
    RETIRED = "retired"  # it is leaving on purpose


class Doubt(Word):
    """Why an attempt on a shared device is not taken at its word."""

    MEMORY = "memory"  # it found too little
    NEIGHBOUR = "neighbour"  # it failed beside a test that crashed or hung
    DEATH = "death"  # it crashed or hung itself
    TIMING = "timing"  # it recorded a time


@dataclass
class Step:
    """What one process is doing."""

    kind: StepKind
    test: str = ""  # or the file that it is collecting
    code: int = 0  # at the end: the code that pytest means to exit with
    offset: int = 0  # where the process's log stood
    is_worker: bool = False
    is_shared: bool = False  # it is tearing down a fixture that other tests have used


@dataclass
class Event:
    """Something that happened in a run."""


# In the environment's journal ---------------------------------------------------------------------


@dataclass
class Opened(Event):
    """A run has begun. This is the first line of its journal."""

    format: int
    run: Run
    planned: tuple[str, ...]  # the suites that it is to run
    declared: tuple[str, ...]  # all that its environment has
    launcher: tuple[str, ...] = ()  # the command, up to `--`
    arguments: tuple[str, ...] = ()  # those after it that a rerun needs too


@dataclass
class Described(Event):
    """More is known of the run, such as its chip or what is installed."""

    run: Run
    known: tuple[Known, ...] = ()
    first_release_setup: str = ""  # the digest that the first release gave this same set-up


@dataclass
class Waiting(Event):
    """Another run holds all slots."""

    what: str


@dataclass
class Checking(Event):
    """A step of checking the environment begins. `state` stands if it never returns."""

    state: State
    step: str


@dataclass
class Checked(Event):
    """The check of the environment has come to an end."""

    error: str = ""
    is_confirmed: bool = True


@dataclass
class Prevented(Event):
    """The environment cannot run."""

    state: State
    reason: str


# In a suite's journal -----------------------------------------------------------------------------


@dataclass
class Started(Event):
    """The supervisor has slots for the suite."""


@dataclass
class Configured(Event):
    """pytest's settings that outlast a process."""

    maxfail: int = 0
    junitxml: str = ""
    runs_on_each_worker: bool = False
    has_unasked_workers: bool = False  # by `workers = "auto"` alone
    workers: int = 0


@dataclass
class WorkersRefused(Event):
    """xdist's controller leaves before any test has begun."""

    reason: str


@dataclass
class Restarted(Event):
    """Something went wrong in unasked workers. What one process now finds will stand."""


@dataclass
class Repeated(Event):
    """The chosen tests begin again, as `--repeat` asks. What they have given so far is kept."""


@dataclass
class TriedAlone(Event):
    """A test has had another try, with its device to itself."""

    test: str
    doubt: Doubt
    is_excused: bool  # sharing accounts for its first attempt, which therefore does not count


@dataclass
class Resumed(Event):
    """The failures that made --maxfail stop the suite did not stand."""


@dataclass
class Quoted(Event):
    """A part of a process's log is pytest's own summary."""

    pid: int
    start: int
    end: int


@dataclass
class Observed(Event):
    """Where a command's kernels ran, in one round."""

    facts: Facts
    round: int


@dataclass
class Remarked(Event):
    """Something that the user should hear of."""

    text: str


@dataclass
class Busy(Event):
    """A process begins a step."""

    pid: int
    step: Step


@dataclass
class Announced(Event):
    """A test begins one of its own cases. That holds until its process says something else."""

    pid: int
    test: str
    case: str = ""  # empty: none is running


@dataclass
class Collected(Event):
    """A process knows which tests it will run."""

    tests: tuple[str, ...]
    scope: Scope | None = None  # None where it only resumes or retries
    paths: Mapping[str, str] = field(default_factory=dict)  # arguments, as seen from the root
    cases: tuple[str, ...] = ()  # a digest of the parameters of each test
    of_all_shards: Cases = field(default_factory=Cases)
    renamed: Mapping[str, str] = field(default_factory=dict)  # random cases, by the id they had
    why_one_process: str = ""
    alone: tuple[str, ...] = ()  # those of `tests` that it leaves for a process without neighbours
    definitions: Mapping[str, Facts] = field(default_factory=dict)  # of each test function
    census: Census | None = None


@dataclass
class Finished(Event):
    """An attempt at a test is over."""

    test: str
    attempt: Attempt
    round: int = 0  # 0 for a first try; each time that tests are tried again has its own
    pid: int = 0  # of the pytest process that made the attempt, if one did
    step: StepKind = StepKind.IDLE
    is_rerun: bool = False  # a plugin tries it again at once, so pytest counts no failure
    is_shared: bool = False  # it failed in a fixture's teardown, which a retry cannot repeat
    earlier: tuple[Attempt, ...] = ()  # tries that a command made itself, and has added up


@dataclass
class FilesWritten(Event):
    """A command has written JUnit XML. Nox's side reads it, since that takes a library."""

    paths: tuple[str, ...]
    round: int


@dataclass
class FilesRead(Event):
    """The results in those files are in the journal."""


@dataclass
class Stopped(Event):
    """The user's tests or options have ended the suite early."""

    reason: str


@dataclass
class Exited(Event):
    """A keeper's account of how its child ended."""

    pid: int
    code: int | None  # None: the keeper is gone too
    log: str
    stdout: str = ""  # what pytest had captured
    stderr: str = ""


@dataclass
class Done(Event):
    """The supervisor is finished with the suite."""

    seconds: float = 0.0
    output: str = ""
    ran_in_one_process: bool = False
