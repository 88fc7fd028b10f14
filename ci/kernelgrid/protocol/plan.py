"""What the runner is told: a plan for the supervisor, and a job for each process."""

from __future__ import annotations

import functools
import json
import os
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from kernelgrid.base.plain_data import from_plain, to_plain
from kernelgrid.model.device import Device
from kernelgrid.model.known_failures import Known, KnownFailures
from kernelgrid.model.shards import Share

Variables = dict[str, str | None]  # None removes one

JOB_VARIABLE = "KERNELGRID_JOB"


@dataclass(frozen=True)
class SuitePlan:
    name: str
    journal: str
    pytest: list[str] | None
    command: list[str] | None
    timeout: float
    workers: int | None  # None: as many as there are slots to spare
    devices: int
    retries: int
    fail_on: str
    cases: str
    junit: str
    fail_on_thread_error: bool
    fail_on_returned_false: bool
    per_device: int = 1  # processes that may share one slot
    why_not_shared: str = ""  # why `per_device` cannot be raised, if it cannot


@dataclass(frozen=True)
class Choice:
    """What the user has asked for, beyond the suites' own arguments."""

    arguments: list[str]  # for pytest
    only: list[str]  # patterns for full names
    addopts: str  # the caller's PYTEST_ADDOPTS
    typed_in: str  # the folder that paths among the arguments start from
    repeat: int = 1  # how often each test runs

    @property
    def is_one_test(self) -> bool:
        """Whether tests are picked by name, as a command to rerun one does."""
        return bool(self.only) and not any("*" in pattern for pattern in self.only)


@dataclass(frozen=True)
class Plan:
    env: str
    journal: str  # the environment's
    locks: str  # for this project's cores; devices are locked for the whole machine
    suites: list[SuitePlan]  # longest first
    choice: Choice
    share: Share
    known: list[Known]
    imports: list[str]
    preload: list[str]
    write_bytecode: bool
    health: str | None
    vendor: str | None
    devices: list[Device]
    cores: int  # this run's share of the machine
    jobs: int | None
    claims_device: bool
    probe: str
    plugins: list[str] = field(default_factory=list)  # for pytest
    is_confirmed: bool = True  # the supervisor finds out whether an SDK sees the device

    @functools.cached_property
    def known_failures(self) -> KnownFailures:
        return KnownFailures(self.known)

    @property
    def needs_proof(self) -> bool:
        """Whether tests are observed. On a device that nothing confirms, only a probe counts."""
        return self.claims_device and (self.is_confirmed or bool(self.probe))

    def dumps(self) -> str:
        return json.dumps(self, default=to_plain)

    @classmethod
    def loads(cls, text: str) -> Plan:
        return from_plain(cls, json.loads(text))


@dataclass(frozen=True)
class Job:
    plan: Plan
    log: str  # receives stdout and stderr
    suite: SuitePlan | None = None  # None: check the environment
    slots: list[Variables] = field(default_factory=list)  # one for each worker
    round: int = 0  # 0 for a first try; each time that tests are tried again has its own
    todo: list[str] | None = None  # None: whatever is collected
    cases: dict[str, str] = field(default_factory=dict)  # by id, as they were first collected
    broken: list[str] = field(default_factory=list)  # files that must not be imported again
    failures: int = 0  # so far, for the user's --maxfail
    allow_workers: bool = True
    held: int = 1  # how many of `slots` differ. Worker N has the devices of slot N % held
    is_repeat: bool = False  # its tests were chosen by an earlier process, and now run again

    @property
    def shares_devices(self) -> bool:
        """Whether it may have more workers than slots."""
        return self.allow_workers and len(self.slots) > self.held

    @property
    def journal(self) -> str:
        return self.suite.journal if self.suite else self.plan.journal

    def worker_log(self, slot: int) -> str:
        return f"{self.log}.{slot}"

    def worker_variables(self, slot: int) -> Variables:
        return self.slots[slot % len(self.slots)]

    def save(self, path: Path) -> None:
        path.write_text(json.dumps(self, default=to_plain))

    @classmethod
    def load(cls, path: str) -> Job:
        return from_plain(cls, json.loads(Path(path).read_text()))


def environ_with(variables: Mapping[str, str | None]) -> dict[str, str]:
    """This process's variables, with these changes."""
    merged = {**os.environ, **variables}
    return {name: value for name, value in merged.items() if value is not None}
