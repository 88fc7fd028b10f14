"""What only aiter has: a second entry point to attention, and a route without CK."""

from __future__ import annotations

import os
import subprocess
import sys

import pytest
import torch
from aiter.jit.utils.chip_info import get_gfx_runtime

from kernelgrid import Unsupported
from kernelsuites import backends
from kernelsuites.attention import VARLEN_ATTENTION
from kernelsuites.engine.cases import Case
from kernelsuites.engine.harness import on_cases_of
from kernelsuites.engine.harness import pytest_generate_tests as pytest_generate_tests
from kernelsuites.engine.trial import Trial

_ASM_CASES = VARLEN_ATTENTION.only(dtypes=[torch.bfloat16])


@on_cases_of(_ASM_CASES)
def test_varlen_attention_asm(case: Case, dtype: torch.dtype) -> None:
    __tracebackhide__ = True
    Trial(VARLEN_ATTENTION, case, dtype).check(backends.kernel("varlen_attention_asm", dtype))


@on_cases_of(_ASM_CASES)
def test_entry_points_agree(case: Case, dtype: torch.dtype) -> None:
    """Compare the entry points bit for bit, since both must reach the same kernel."""
    if not case.options.get("causal", True):
        raise Unsupported("the public entry point promises this route only with a causal mask")
    direct, public = (
        backends.kernel(op, dtype) for op in ("varlen_attention_asm", "varlen_attention")
    )
    trial = Trial(VARLEN_ATTENTION, case, dtype)
    call = trial.staged(direct, trial.calls[0]).call
    outputs = zip(("out", "lse"), call.to(direct.function), call.to(public.function), strict=True)
    for name, one, other in outputs:
        # On the CPU: bfloat16 work on the GPU can hang after one of these kernels.
        torch.testing.assert_close(other.cpu(), one.cpu(), rtol=0, atol=0, msg=f"{name} differs")


@on_cases_of(VARLEN_ATTENTION.only(cases=["d64-ungrouped"], dtypes=[torch.bfloat16]))
def test_lse_layout_without_ck(case: Case, dtype: torch.dtype) -> None:
    """Check attention with ENABLE_CK=0, in a new process, since aiter reads it on import."""
    backends.kernel("varlen_attention", dtype)
    if get_gfx_runtime() == "gfx1250":
        raise Unsupported("gfx1250 is always without CK, and this case has no kernel there")
    command = [sys.executable, "-m", __name__, case.name]
    done = subprocess.run(
        command, env=os.environ | {"ENABLE_CK": "0"}, capture_output=True, text=True
    )
    if done.returncode:
        pytest.fail(f"with ENABLE_CK=0:\n{done.stderr[-1500:]}", pytrace=False)


if __name__ == "__main__":
    (chosen,) = VARLEN_ATTENTION.only(cases=sys.argv[1:]).cases
    kernel = backends.kernel("varlen_attention", torch.bfloat16)
    Trial(VARLEN_ATTENTION, chosen, torch.bfloat16).check(kernel)
