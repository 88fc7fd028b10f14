"""Switches the plugin on. Nothing here imports Triton until then."""

from __future__ import annotations

import contextlib
import importlib
import os
import sys
from collections.abc import Iterator

import pytest

from kernelsuites.triton_cpu import settings
from kernelsuites.triton_cpu.settings import CannotStart as CannotStart

VERSIONS = ("3.6", "3.7", "3.8", "3.9")

# Each of these modules has `install(patch)`.
_SPEEDUPS = ("bookkeeping", "shortcuts")
_MENDS = (
    *("language", "arithmetic", "reductions", "libdevice", "assembly"),
    *("bounds", "assumptions", "launching", "tuning"),
    *_SPEEDUPS,
)
_POSES = ("driver", "torch_cuda", "torch_devices", "autocasting")

_patches: dict[tuple[str, ...], pytest.MonkeyPatch] = {}


def enable(*, as_gpu: bool = True) -> None:
    """Run Triton's kernels on the CPU from now on. Call it before a kernel is defined.

    With `as_gpu`, the CPU also answers to "cuda". Raises CannotStart, with the cause.
    """
    settings.summary()
    _import_triton()
    _install(_MENDS)
    if as_gpu:
        _install(_POSES)


def enable_if_interpreted(*, as_gpu: bool = True) -> bool:
    """For a backend that runs on a GPU too. Returns whether TRITON_INTERPRET is set."""
    is_interpreted = bool(importlib.import_module("triton").knobs.runtime.interpret)
    if is_interpreted:
        enable(as_gpu=as_gpu)
    return is_interpreted


@contextlib.contextmanager
def stock_interpreter() -> Iterator[None]:
    """Within this block, the interpreter is as Triton ships it."""
    patch = _patches.pop(_MENDS, None)
    if patch:
        patch.undo()
    try:
        yield
    finally:
        if patch:
            _install(_MENDS)


def real_device(device: str) -> str:
    """Return where a tensor that is put on `device` really lies."""
    return "cpu" if _POSES in _patches and device.startswith("cuda") else device


def _install(modules: tuple[str, ...]) -> None:
    if modules not in _patches:
        patch = _patches[modules] = pytest.MonkeyPatch()
        for name in modules:
            importlib.import_module(f"{__package__}.{name}").install(patch)


def _import_triton() -> None:
    was_imported = "triton" in sys.modules
    os.environ["TRITON_INTERPRET"] = "1"
    try:
        triton = importlib.import_module("triton")
        interpreter = importlib.import_module("triton.runtime.interpreter")
        importlib.import_module("torch")
    except ModuleNotFoundError as error:
        raise CannotStart(
            f"kernelsuites.triton_cpu needs triton, torch and numpy: {error}. Install them, or add "
            "them to the environment's `install` in matrix.toml."
        ) from None
    if ".".join(triton.__version__.split(".")[:2]) not in VERSIONS:
        raise CannotStart(
            f"kernelsuites.triton_cpu works with Triton {VERSIONS[0]} to {VERSIONS[-1]}, and this "
            f"is {triton.__version__}. Install one of those, such as triton=={VERSIONS[-1]}.*"
        )
    if was_imported and not isinstance(triton.language.sum, interpreter.InterpretedFunction):
        raise CannotStart(
            "Triton was imported before kernelsuites.triton_cpu could switch its interpreter on. "
            "Set TRITON_INTERPRET=1, or load the plugin earlier, with `pytest -p`."
        )
