"""Shares out devices and cores. A slot is held by file locks, for one suite."""

from __future__ import annotations

import math
import os
from pathlib import Path

from kernelgrid.hardware import VENDORS
from kernelgrid.hardware.locks import core_locks, device_locks, lock_all, unlock
from kernelgrid.protocol.plan import Plan, SuitePlan, Variables
from kernelgrid.runner.spawn.client import Slot

_THREAD_VARIABLES = ("OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS")


def release(slots: list[Slot]) -> None:
    for slot in slots:
        unlock(slot.locks)


def variables_of_workers(slots: list[Slot], workers: int) -> list[Variables]:
    """Workers take the slots in turn. Those that share one share its threads too."""
    sharers = math.ceil(workers / len(slots))
    divided = [
        {
            name: str(max(1, int(value) // sharers))
            if value and name in _THREAD_VARIABLES
            else value
            for name, value in slot.variables.items()
        }
        for slot in slots
    ]
    return [divided[number % len(slots)] for number in range(workers)]


class Pool:
    """The slots of this machine, as far as one run may use them."""

    def __init__(self, plan: Plan) -> None:
        self._plan = plan
        self.size = plan.jobs or len(plan.devices) or plan.cores  # slots that this run may hold
        wanted = sum(suite.workers or self.size for suite in plan.suites)
        self._threads = max(1, plan.cores // (len(plan.devices) or min(self.size, wanted)))

    def can_serve(self, suite: SuitePlan) -> bool:
        return not self._plan.vendor or suite.devices <= len(self._plan.devices)

    def most_slots(self, suite: SuitePlan, free: int, waiting: int) -> int:
        """How many of the `free` slots a suite may take, if it is one of `waiting` suites."""
        fair = math.ceil(free / waiting)
        if not suite.workers:
            return fair
        needed = math.ceil(suite.workers / suite.per_device)
        return min(free, suite.workers, max(needed, fair))

    def most_workers(self, suite: SuitePlan, slots: list[Slot], free: int) -> int:
        workers = len(slots) * suite.per_device
        if self._plan.jobs:
            workers = min(workers, free)
        return min(workers, suite.workers or workers)

    def cost(self, slots: list[Slot], workers: int) -> int:
        """How much of `size` a suite takes up. `--jobs` counts processes."""
        return workers if self._plan.jobs else len(slots)

    def take(self, devices: int, most: int) -> list[Slot]:
        """Up to `most` of the slots that are free now. Never waits, so never deadlocks."""
        slots: list[Slot] = []
        for variables, paths in self._candidates(devices):
            if len(slots) >= most:
                break
            if locks := lock_all(paths):
                slots.append(Slot(variables, locks))
        return slots

    def _candidates(self, devices: int) -> list[tuple[Variables, list[Path]]]:
        plan = self._plan
        if not plan.vendor:
            cores = core_locks(Path(plan.locks), plan.share.shard, self.size)
            parts = _groups(len(cores), self._threads)
            return [(_threads(self._threads), cores[part]) for part in parts]
        folder = device_locks()
        return [
            (
                _threads(self._threads * devices)
                | VENDORS[plan.vendor].select([d.id for d in group]),
                [folder / name for device in group for name in device.locks],
            )
            for group in (plan.devices[part] for part in _groups(len(plan.devices), devices))
        ]


def _groups(total: int, size: int) -> list[slice]:
    """Neighbours stay together: Neuron requires it, and GPU links favour it."""
    return [slice(start, start + size) for start in range(0, total - size + 1, size)]


def _threads(count: int) -> Variables:
    if any(name in os.environ for name in _THREAD_VARIABLES):
        return {}  # the user's choice stands
    return dict.fromkeys(_THREAD_VARIABLES, str(count))
