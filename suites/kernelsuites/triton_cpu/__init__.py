"""A pytest plugin that runs unchanged Triton libraries, and their tests, on the CPU.

This folder holds all that relies on Triton's private names. docs/triton-cpu.md is its manual.
It may be imported before pytest loads it, and has no assertion to rewrite: PYTEST_DONT_REWRITE.
"""

import pytest

from kernelsuites.triton_cpu.switch import (
    CannotStart,
    enable,
    enable_if_interpreted,
    real_device,
    stock_interpreter,
)
from kernelsuites.triton_cpu.watcher import Watcher

__all__ = ["enable", "enable_if_interpreted", "real_device", "stock_interpreter"]


def pytest_addoption() -> None:
    """Start in the first hook that pytest calls, so before it reads any conftest.py."""
    try:
        enable()
    except CannotStart as error:
        raise pytest.UsageError(str(error)) from None


def pytest_configure(config: pytest.Config) -> None:
    config.pluginmanager.register(Watcher())
