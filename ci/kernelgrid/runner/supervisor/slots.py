"""Shares out devices and cores. A slot is what one process may use, held by file locks."""

from __future__ import annotations

import os
from pathlib import Path

from kernelgrid.hardware import VENDORS
from kernelgrid.hardware.locks import device_locks, lock_all, machine_cores, unlock
from kernelgrid.protocol.plan import Plan, SuitePlan, Variables
from kernelgrid.runner.spawn.client import Slot

_THREAD_VARIABLES = ("OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS")


def release(slots: list[Slot]) -> None:
    for slot in slots:
        unlock(slot.locks)


class Pool:
    """The slots of this machine, as far as one run may use them."""

    def __init__(self, plan: Plan) -> None:
        self._plan = plan
        self.size = plan.jobs or len(plan.devices) or plan.cores  # slots that this run may hold
        wanted = sum(suite.workers or self.size for suite in plan.suites)
        self._threads = max(1, plan.cores // (len(plan.devices) or min(self.size, wanted)))

    def can_serve(self, suite: SuitePlan) -> bool:
        return not self._plan.vendor or suite.devices <= len(self._plan.devices)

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
            cores = range(max(machine_cores(), self.size))
            return [
                (
                    _threads(self._threads),
                    [Path(plan.locks, f"core-{core}") for core in cores[part]],
                )
                for part in _groups(len(cores), self._threads)
            ]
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
