"""Asks the stacks that a process has loaded whether they used the device.

A signal imports nothing and opens no device. It looks only at modules that are loaded already.
"""

from __future__ import annotations

import contextlib
import enum
import os
import sys
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Protocol

from kernelgrid.model.words import Evidence, Proof

_MOST_KERNELS = 20
_NAMED_LAUNCHES = 200  # after that, a timing loop is left in peace


class Sight(enum.Enum):
    """What a signal can say, short of a proof."""

    ABSENT = enum.auto()  # its stack is not loaded
    BLIND = enum.auto()  # its stack is loaded, but has not started the device, or does not count
    IDLE = enum.auto()  # it would have seen work, and saw none
    INTERPRETED = enum.auto()  # a kernel ran, but in an interpreter


@dataclass(frozen=True)
class Work:
    proof: Proof
    kernels: tuple[str, ...] = ()


class Signal(Protocol):
    def start(self) -> None: ...

    def stop(self) -> Work | Sight:
        """What has happened since `start`."""


@dataclass(frozen=True)
class StandIn:
    """A variable that makes a stack run its kernels somewhere else, or not at all."""

    variable: str
    module: str
    evidence: Evidence = Evidence.SIMULATOR

    @property
    def is_on(self) -> bool:
        return os.environ.get(self.variable, "").lower() in ("1", "true", "on", "yes", "y")


TRITON_INTERPRETER = StandIn("TRITON_INTERPRET", "triton")


def loaded(module: str) -> Any:
    """A module that has been imported, or None."""
    return sys.modules.get(module)


class Counted:
    """A signal from a count that rises when the device works."""

    def __init__(self, read: Callable[[], float | Sight], proof: Proof) -> None:
        self._read = read
        self._proof = proof
        self._before: float | Sight | None = None

    def start(self) -> None:
        self._before = None  # in case it cannot be read
        self._before = self._read()

    def stop(self) -> Work | Sight:
        count = self._read()
        if isinstance(count, Sight):
            return count
        if self._before is None:
            return Sight.BLIND
        before = 0 if isinstance(self._before, Sight) else self._before
        if count < before:  # the test has reset it
            return Sight.BLIND
        return Work(self._proof) if count > before else Sight.IDLE


def torch_allocations(devices: int) -> Signal:
    """For CUDA and ROCm builds of torch, on as many devices as the process has."""

    def read() -> int | Sight:
        torch = loaded("torch")
        if not torch:
            return Sight.ABSENT
        # It is empty until torch has started the device, and does not start it.
        tables = [torch.cuda.memory_stats(), *map(torch.cuda.memory_stats, range(1, devices))]
        count: int = sum(table.get("allocation.all.allocated", 0) for table in tables)
        return count if tables[0] and _torch_counts_allocations() else Sight.BLIND

    return Counted(read, Proof.MEMORY)


def _torch_counts_allocations() -> bool:
    names = ("PYTORCH_ALLOC_CONF", "PYTORCH_CUDA_ALLOC_CONF", "PYTORCH_HIP_ALLOC_CONF")
    is_async = any("MallocAsync" in os.environ.get(name, "") for name in names)
    return not is_async and os.environ.get("PYTORCH_NO_CUDA_MEMORY_CACHING", "0") == "0"


def jax_allocations() -> Signal:
    def read() -> int | Sight:
        jax, bridge = loaded("jax"), loaded("jax._src.xla_bridge")
        if not jax:
            return Sight.ABSENT
        if not (bridge and bridge.backends_are_initialized()):  # to ask would open the device
            return Sight.BLIND
        if jax.default_backend() == "cpu":
            return Sight.BLIND
        return sum(device.memory_stats()["num_allocs"] for device in jax.local_devices())

    return Counted(read, Proof.MEMORY)


class InterpretedLaunches:
    """Triton's interpreter keeps a new grid for each launch, even once its variable is unset."""

    def start(self) -> None:
        self._grid = self._last_grid()

    def stop(self) -> Work | Sight:
        return Sight.ABSENT if self._last_grid() is self._grid else Sight.INTERPRETED

    def _last_grid(self) -> object:
        builder = getattr(loaded("triton.runtime.interpreter"), "interpreter_builder", None)
        return getattr(builder, "grid_dim", None)


class TritonLaunches:
    """Triton calls a hook for each compiled kernel that it launches. Its interpreter does not."""

    def __init__(self) -> None:
        self._unhook: Callable[[], object] | None = None
        self._launches = 0
        self._names: dict[str, None] = {}

    def start(self) -> None:
        self._unhook, self._launches, self._names = None, 0, {}
        knobs = getattr(loaded("triton"), "knobs", None)
        # With a hook, Inductor would launch its kernels in another way than it usually does.
        if not knobs or loaded("torch._inductor.runtime.triton_heuristics"):
            return
        hooks = knobs.runtime.launch_enter_hook
        if hasattr(hooks, "add"):
            hooks.add(self._note)
            self._unhook = lambda: hooks.remove(self._note)
        elif hooks is None:  # Triton 3.4 has room for one
            knobs.runtime.launch_enter_hook = self._note
            self._unhook = lambda: setattr(knobs.runtime, "launch_enter_hook", None)

    def stop(self) -> Work | Sight:
        if not self._unhook:
            return Sight.ABSENT
        self._unhook()
        if self._launches:
            return Work(Proof.LAUNCH, tuple(self._names)[:_MOST_KERNELS])
        return Sight.IDLE

    def _note(self, metadata: Any) -> None:
        self._launches += 1
        if self._launches <= _NAMED_LAUNCHES:
            with contextlib.suppress(Exception):  # a name is not worth a failed launch
                described = metadata if isinstance(metadata, dict) else metadata.get()
                self._names[str(described["name"])] = None
