"""Conformance suites, one per kernel family, and the backends that they run against."""

from kernelsuites.engine.compare import assert_close
from kernelsuites.engine.precision import precision
from kernelsuites.engine.user.api import kernel_test

__all__ = ["assert_close", "kernel_test", "precision"]
