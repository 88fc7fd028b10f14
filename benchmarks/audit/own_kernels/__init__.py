"""Users' own kernels for `kernel_test`: wrong ones to catch, and right ones to leave alone.

Some wrong ones write up to seven elements outside a tensor, so run them only between guard bands.
"""

from benchmarks.audit.own_kernels import (
    right_fused,
    right_memory,
    right_tiled,
    wrong_arithmetic,
    wrong_memory,
    wrong_state,
)
from benchmarks.audit.own_kernels.common import OwnKernel

__all__ = ["KERNELS", "OwnKernel"]

KERNELS: list[OwnKernel] = [
    *wrong_memory.KERNELS,
    *wrong_state.KERNELS,
    *wrong_arithmetic.KERNELS,
    *right_fused.KERNELS,
    *right_tiled.KERNELS,
    *right_memory.KERNELS,
]
