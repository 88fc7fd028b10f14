"""How our own Triton backend launches its kernels."""

import pytest
import triton

from kernelgrid import Unsupported
from kernelsuites.backends.triton.launch import launch


def refused_for(resource):
    def run(**options):
        raise triton.OutOfResources(98304, 65536, resource)

    return {(1,): run}


def test_too_little_shared_memory_is_unsupported_and_nothing_else_is():
    with pytest.raises(Unsupported, match="98304 bytes of shared memory, and this GPU has 65536"):
        launch(refused_for("shared memory"), (1,))
    with pytest.raises(triton.OutOfResources):
        launch(refused_for("threads"), (1,))
