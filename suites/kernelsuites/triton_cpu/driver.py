"""A driver for Triton that describes the chip, for libraries that ask which one they are on."""

from __future__ import annotations

from typing import Any, NoReturn

import pytest
import torch
import triton
import triton.testing
from triton.backends.compiler import GPUTarget

from kernelgrid import Unsupported
from kernelsuites.triton_cpu import settings


def install(patch: pytest.MonkeyPatch) -> None:
    driver = _Driver()
    for name in ("_default", "_active"):
        patch.setattr(triton.runtime.driver, name, driver)
    for name in ("do_bench", "do_bench_cudagraph"):
        patch.setattr(triton.testing, name, _refuse_to_time)


def _refuse_to_time(*_args: object, **_kwargs: object) -> NoReturn:
    raise Unsupported("a simulator is never timed")


class _Driver:
    @property
    def utils(self) -> _Driver:
        return self

    def get_current_target(self) -> GPUTarget:
        chip = settings.chip()
        return GPUTarget(chip.backend, chip.arch, chip.warp_size)

    def get_device_properties(self, _device: object) -> dict[str, Any]:
        chip = settings.chip()
        return {
            "arch": chip.arch,
            "max_shared_mem": chip.shared_memory,
            "max_num_regs": 1 << 16,
            "multiprocessor_count": settings.MULTIPROCESSORS,
            "warpSize": chip.warp_size,
        }

    def get_device_capability(self, _device: object = None) -> tuple[int, int]:
        return settings.chip().capability

    def get_current_device(self) -> int:
        return 0

    def get_current_stream(self, _device: object = None) -> int:
        return 0

    def get_active_torch_device(self) -> torch.device:
        return torch.device("cuda", 0)

    def get_device_interface(self) -> Any:
        return torch.cuda

    def get_benchmarker(self) -> Any:
        return _refuse_to_time
