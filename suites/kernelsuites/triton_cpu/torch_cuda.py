"""`torch.cuda`, for one GPU on which all work is done at once."""

from __future__ import annotations

import contextlib
import os
from collections.abc import Callable
from types import SimpleNamespace
from typing import Any, NoReturn

import pytest
import torch

from kernelgrid import Unsupported
from kernelsuites.triton_cpu import settings
from kernelsuites.triton_cpu.posing import posed

_MEMORY = 16 << 30


def install(patch: pytest.MonkeyPatch) -> None:
    chip = settings.chip()
    answers = {
        "is_available": True,
        "is_initialized": True,
        "is_bf16_supported": True,
        "is_current_stream_capturing": False,
        "device_count": 1,
        "current_device": 0,
        "get_device_name": chip.product,
        "get_device_capability": chip.capability,
        "get_device_properties": _properties(chip),
        "mem_get_info": (_MEMORY, _MEMORY),
        **dict.fromkeys(("current_stream", "default_stream"), _Stream()),
        **dict.fromkeys(("stream", "device_of"), contextlib.nullcontext()),
        **dict.fromkeys(("init", "set_device", "set_stream", "synchronize", "empty_cache")),
        "reset_peak_memory_stats": None,
    }
    poses: dict[str, Callable[..., Any]] = {name: _giving(one) for name, one in answers.items()}
    poses |= dict.fromkeys(("manual_seed", "manual_seed_all"), torch.default_generator.manual_seed)
    poses["get_rng_state"] = lambda device=None: torch.get_rng_state()
    poses["set_rng_state"] = lambda new_state, device=None: torch.set_rng_state(new_state)
    for name in ("memory_allocated", "max_memory_allocated", "graph"):
        poses[name] = _refusing(f"torch.cuda.{name}")
    for name, pose in poses.items():
        patch.setattr(torch.cuda, name, posed(getattr(torch.cuda, name), pose))
    # Classes stay classes, since annotations and `isinstance` use them.
    patch.setattr(torch.cuda, "device", _DeviceContext)
    patch.setattr(torch.cuda, "Stream", _Stream)
    patch.setattr(torch.cuda, "Event", _Event)
    patch.setattr(torch.cuda.CUDAGraph, "__new__", _refusing("torch.cuda.CUDAGraph"))
    patch.setattr(torch.version, "__class__", _version_class(chip))
    os.environ["TORCHDYNAMO_DISABLE"] = "1"  # Dynamo cannot trace an interpreted kernel


def _giving(answer: object) -> Callable[..., Any]:
    return lambda *_args, **_kwargs: answer


def _refusing(name: str) -> Callable[..., NoReturn]:
    def refuse(*_args: object, **_kwargs: object) -> NoReturn:
        raise Unsupported(f"{name} needs a real GPU")

    return refuse


def _properties(chip: settings.Chip) -> SimpleNamespace:
    return SimpleNamespace(
        name=chip.product,
        gcnArchName=chip.arch if chip.backend == "hip" else chip.product,
        major=chip.capability[0],
        minor=chip.capability[1],
        multi_processor_count=settings.MULTIPROCESSORS,
        max_threads_per_multi_processor=2048,
        regs_per_multiprocessor=1 << 16,
        warp_size=chip.warp_size,
        total_memory=_MEMORY,
        L2_cache_size=4 << 20,
        shared_memory_per_block=chip.shared_memory if chip.backend == "hip" else 48 << 10,
        shared_memory_per_block_optin=chip.shared_memory,
        shared_memory_per_multiprocessor=chip.shared_memory,
    )


def _version_class(chip: settings.Chip) -> type:
    """Libraries tell the vendors apart by `torch.version.cuda` and `torch.version.hip`."""
    versions = {"cuda": None, "hip": None, chip.backend: "7.2" if chip.backend == "hip" else "13.0"}
    attributes = {
        name: property(posed(_giving(getattr(torch.version, name)), _giving(version)))
        for name, version in versions.items()
    }
    return type("Version", (type(torch.version),), attributes)


class _DeviceContext(contextlib.nullcontext[None]):
    def __init__(self, device: object) -> None:
        super().__init__()


class _Event:
    def __init__(self, *_args: object, **_kwargs: object) -> None:
        pass

    record = wait = synchronize = _giving(None)
    query = _giving(True)
    elapsed_time = _refusing("torch.cuda.Event.elapsed_time")


class _Stream(contextlib.nullcontext[None]):
    cuda_stream = 0
    device = torch.device("cuda", 0)

    def __init__(self, *_args: object, **_kwargs: object) -> None:
        super().__init__()

    wait_event = wait_stream = synchronize = _giving(None)
    query = _giving(True)
    record_event = _giving(_Event())
