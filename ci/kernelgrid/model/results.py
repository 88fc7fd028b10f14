"""The vocabulary of outcomes, and the two records that everything else passes around."""

from __future__ import annotations

import math
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace

FORMAT = 1

GOOD = ("passed", "flaky")
NEITHER = ("xfailed", "skipped", "unsupported")
BAD = ("failed", "error", "crashed", "timeout", "xpassed", "missing")
STATES = ("ran", "no-device", "install-failed", "mismatch", "interrupted", "absent")
EVIDENCE = ("device", "simulator", "compile-only", "host", "unverified")
# Worst first. Of two reports on one test, the earlier word here stands.
STATUSES = (
    "crashed",
    "timeout",
    "error",
    "failed",
    "xpassed",
    "missing",
    "flaky",
    "passed",
    *NEITHER,
)

# The id of a result that belongs to no single test, such as a crash at exit.
WHOLE_SUITE = "(suite)"
# A property of such a result: pytest refused the arguments, so it says nothing of the suite.
WRONG_USAGE = "wrong_usage"
# Holds what is wrong with a column's shards. No configured suite can have this name.
SHARDS_SUITE = "(shards)"

NO_PROPERTIES: Mapping[str, str] = {}  # shared, since an empty dict is a third of a result's size


@dataclass(slots=True)
class Result:
    """What one test did in one environment."""

    status: str
    message: str = ""
    details: str = ""
    output: str = ""
    seconds: float = 0.0
    run: str = ""
    properties: Mapping[str, str] = field(default_factory=lambda: NO_PROPERTIES)

    @property
    def good(self) -> bool:
        return self.status in GOOD

    @property
    def bad(self) -> bool:
        return self.status in BAD

    @property
    def severity(self) -> int:
        return -STATUSES.index(self.status)

    def figure(self, name: str) -> float | None:
        """A property, if it is a finite number."""
        try:
            value = float(self.properties[name])
        except (KeyError, ValueError):
            return None
        return value if math.isfinite(value) else None

    def then(self, retry: Result) -> Result:
        """The verdict on a test that gave this result first, and then `retry`."""
        if retry.bad:
            return retry
        if not self.bad:
            return self if self.good else retry
        if not retry.good:
            return self  # a skip does not mend a failure
        message = f"passed on a retry; before that, {self.status}: {self.message}"
        return replace(retry, status="flaky", message=message, details=self.details)


@dataclass
class Column:
    """One environment: what it was, and its results by suite and test id."""

    name: str
    state: str = "ran"
    evidence: str = "unverified"
    reason: str = ""
    run: str = ""
    started: str = ""
    commit: str = ""
    vendor: str = ""
    chip: str = ""
    driver: str = ""
    command: str = ""  # what repeats this run, up to and including pytest's arguments
    setup: str = ""  # a digest: results from different set-ups never share a column
    partial: str = ""  # set if no run in this set-up has taken in every test
    split: str = ""  # a digest of the durations that its shards were balanced by
    shards: dict[str, str] = field(default_factory=dict)  # the run of each, by "I/N"
    sdk: list[str] = field(default_factory=list)  # the versions worth showing
    versions: dict[str, str] = field(default_factory=dict)
    listed: list[str] = field(default_factory=list, compare=False)  # suites that its run wrote
    suites: dict[str, dict[str, Result]] = field(default_factory=dict)

    @property
    def group(self) -> str:
        """Its vendor; without hardware, the first word of its name."""
        return self.vendor or re.split(r"(?<=.)[-_.\d]", self.name)[0].lower()

    @property
    def is_whole(self) -> bool:
        """Whether it has a result for every test of its environment."""
        return self.state == "ran" and not self.partial and SHARDS_SUITE not in self.suites

    def result(self, suite: str, test: str) -> Result | None:
        return self.suites[suite].get(test) if suite in self.suites else None

    def is_earlier(self, result: Result) -> bool:
        """Whether a result has outlasted a later run, which left its test out."""
        return result.run not in ("", self.run, *self.shards.values())

    def results(self) -> Iterator[tuple[str, str, Result]]:
        for suite, tests in self.suites.items():
            for test, result in tests.items():
                yield suite, test, result

    def evidence_of(self, result: Result) -> str:
        """A result can disown the column's device, but never claim one."""
        on_cpu = result.properties.get("device") == "cpu"
        return "host" if on_cpu and self.evidence == "device" else self.evidence


class UniqueIds:
    """Tells apart tests that share a name, so that no result hides another."""

    def __init__(self) -> None:
        self._taken: dict[str, int] = {}

    def __call__(self, name: str) -> str:
        count = self._taken[name] = self._taken.get(name, 0) + 1
        return name if count == 1 else self(f"{name} #{count}")
