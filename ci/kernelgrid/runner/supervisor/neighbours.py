"""Finds the results that other processes on the same device may have spoilt."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass

from kernelgrid.model.results import Attempt
from kernelgrid.model.words import Status
from kernelgrid.protocol import events
from kernelgrid.protocol.events import Doubt, StepKind
from kernelgrid.protocol.plan import Job

# As torch, JAX, CuPy, CUDA, HIP, HSA and their libraries word it. Not Triton's "out of resource",
# which is about one kernel's registers and shared memory.
_NO_MEMORY = re.compile(
    r"out.?of.?(device.)?memory|(not enough|insufficient)( \w+){0,2} memory"
    r"|(failed to|cannot|can't) allocate|MemoryError|MemoryAllocation|bad_alloc"
    r"|_ALLOC(ATION)?_FAILED|RESOURCE_EXHAUSTED|HSA_STATUS_ERROR_OUT_OF_RESOURCES",
    re.IGNORECASE,
)
_TIME_OR_RATE = re.compile(r"[mnuµμ]?s|(milli|micro|nano)?sec(onds)?|.*/s|.*flops", re.IGNORECASE)
DEATHS = (Status.CRASHED, Status.TIMEOUT)


@dataclass(frozen=True)
class Suspect:
    doubt: Doubt
    deaths: frozenset[str] = frozenset()  # other tests that crashed or hung beside it


@dataclass(frozen=True)
class _Turn:
    """One attempt. Its times are places in the journal."""

    test: str
    attempt: Attempt
    device: int
    start: int
    end: int


def suspects(news: Sequence[events.Event], job: Job, workers: int) -> dict[str, Suspect]:
    """By test, from all the events of one pytest process with that many workers."""
    turns = [turn for turn in _turns(news, job, workers) if turn.device + job.held < workers]
    deaths = [turn for turn in turns if turn.attempt.status in DEATHS]
    found = {}
    for turn in turns:
        # A crash can leave another process's context broken for good, so later failures count too.
        beside = frozenset(
            death.test
            for death in deaths
            if death.device == turn.device and death.start < turn.end and death.test != turn.test
        )
        if doubt := _doubt_about(turn.attempt, is_beside_a_death=bool(beside)):
            found[turn.test] = Suspect(doubt, beside)
    return found


def _turns(news: Sequence[events.Event], job: Job, workers: int) -> list[_Turn]:
    by_log = {job.worker_log(number): number % job.held for number in range(workers)}
    devices = {one.pid: by_log.get(one.log, 0) for one in news if isinstance(one, events.Exited)}
    begun: dict[str, tuple[int, int]] = {}  # the process, and the time
    turns = []
    for now, event in enumerate(news):
        if isinstance(event, events.Busy) and event.step.kind is StepKind.TEST:
            begun.setdefault(event.step.test, (event.pid, now))
        elif isinstance(event, events.Finished) and not event.is_rerun:
            pid, start = begun.pop(event.test, (event.pid, now))
            turns.append(_Turn(event.test, event.attempt, devices.get(pid, 0), start, now))
    return turns


def _doubt_about(attempt: Attempt, *, is_beside_a_death: bool) -> Doubt | None:
    if attempt.status.is_good:
        is_timed = any(_TIME_OR_RATE.fullmatch(figure.unit) for figure in attempt.facts.figures)
        return Doubt.TIMING if is_timed else None
    if lacked_memory(attempt):
        return Doubt.MEMORY
    if attempt.status.is_bad and is_beside_a_death:
        return Doubt.NEIGHBOUR
    return Doubt.DEATH if attempt.status in DEATHS else None


def lacked_memory(attempt: Attempt) -> bool:
    """Of a traceback, only the exceptions count, since its source may merely mention memory."""
    exceptions = re.findall(r"(?m)^E .*", attempt.details)
    return any(map(_NO_MEMORY.search, [attempt.message, *exceptions, attempt.output]))
