"""Calls of `assert_close` as users write them, each with kernels that must pass and must fail."""

from benchmarks.audit.setups import discrete, interfaces, products, rows, sums
from benchmarks.audit.setups.common import Setup

__all__ = ["SETUPS", "Setup"]

SETUPS: list[Setup] = [
    setup for topic in (rows, products, sums, discrete, interfaces) for setup in topic.SETUPS
]
