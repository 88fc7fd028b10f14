"""The `gdn-chunked` suite: the whole delta rule again, for a library that has two kernels of it."""

from __future__ import annotations

from dataclasses import replace

from torch import Tensor

from kernelrefs.gdn import gated_delta_rule
from kernelsuites.engine.harness import conformance
from kernelsuites.engine.harness import pytest_generate_tests as pytest_generate_tests
from kernelsuites.gdn import GATED_DELTA_RULE


def chunked_gated_delta_rule(*inputs: Tensor, decay_first: bool) -> tuple[Tensor, Tensor]:
    """The reference is the same. An op takes its name from here."""
    return gated_delta_rule(*inputs, decay_first=decay_first)


test_chunked_gated_delta_rule = conformance(
    replace(GATED_DELTA_RULE, reference=chunked_gated_delta_rule)
)
