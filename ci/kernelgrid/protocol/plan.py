"""What the runner is told: a plan for the supervisor, and a job for each process."""

from __future__ import annotations

import json
import os
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from pathlib import Path

from kernelgrid.model.device import Device
from kernelgrid.model.known_failures import Known, judge
from kernelgrid.model.results import Result
from kernelgrid.model.shards import Shard

Variables = dict[str, str | None]

JOB_VARIABLE = "KERNELGRID_JOB"


@dataclass(frozen=True)
class SuitePlan:
    name: str
    pytest: list[str] | None
    command: list[str] | None
    timeout: float
    workers: int | None  # None: as many as there are slots to spare
    devices: int
    retries: int
    fail_on: str
    cases: str
    junit: str


@dataclass(frozen=True)
class Plan:
    journals: str
    locks: str  # for this project's cores; devices are locked for the whole machine
    suites: list[SuitePlan]  # longest first
    pytest_args: list[str]
    only: list[str]
    shard: Shard
    known: list[Known]
    imports: list[str]
    preload: list[str]
    write_bytecode: bool
    health: str | None
    vendor: str | None
    devices: list[Device]
    cores: int  # this run's share of the machine
    jobs: int | None

    def is_failure(self, suite: str, test: str, result: Result) -> bool:
        """Whether a test went wrong in a way that is not known."""
        return result.bad and judge(self.known, suite, test, result).bad

    def dumps(self) -> str:
        return json.dumps(asdict(self))

    @classmethod
    def loads(cls, text: str) -> Plan:
        data = json.loads(text)
        for key, kind in (("suites", SuitePlan), ("known", Known), ("devices", Device)):
            data[key] = [kind(**item) for item in data[key]]
        return cls(**data | {"shard": Shard(**data["shard"])})


@dataclass(frozen=True)
class Job:
    plan: Plan
    journal: str
    log: str  # receives stdout and stderr
    suite: SuitePlan | None = None  # None: check the environment
    slots: list[Variables] = field(default_factory=list)  # one per worker
    todo: list[str] | None = None  # None: whatever is collected
    broken: list[str] = field(default_factory=list)  # files that must not be imported again
    failures: int = 0  # so far, for the user's --maxfail
    allow_workers: bool = True

    def is_failure(self, test: str, result: Result) -> bool:
        assert self.suite
        return self.plan.is_failure(self.suite.name, test, result)

    def save(self, path: Path) -> None:
        path.write_text(json.dumps(asdict(self)))

    @classmethod
    def load(cls, path: str) -> Job:
        data = json.loads(Path(path).read_text())
        data["plan"] = Plan.loads(json.dumps(data["plan"]))
        data["suite"] = data["suite"] and SuitePlan(**data["suite"])
        return cls(**data)


def environ_with(variables: Mapping[str, str | None]) -> dict[str, str]:
    merged = {**os.environ, **variables}
    return {name: value for name, value in merged.items() if value is not None}
