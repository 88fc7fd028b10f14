"""Conformance suites, one per kernel family, and the backends that they run against."""

from kernelsuites.engine.compare import assert_close

__all__ = ["assert_close"]
