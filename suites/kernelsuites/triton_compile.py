"""Our Triton kernels, built for the chip that KERNELGRID_TARGET names. Nothing runs."""

from __future__ import annotations

import os

import pytest
import torch

from kernelgrid.model.facts import notebook
from kernelsuites import attention, fused, gdn, sparse, vae
from kernelsuites.backends import triton as backend
from kernelsuites.backends.triton import compiler, launch
from kernelsuites.engine.cases import Draw, Op, dtype_name

# Cases whose constants, and so whose binaries, are those of the production shapes.
_BUILDS = {
    fused.RMSNORM_RESIDUAL: ["32x4096"],
    fused.SWIGLU: ["32x4096"],
    fused.GEGLU: ["32x4096"],
    vae.CONV2D_K1: ["384to384-30x52"],
    vae.CONV2D_K3: ["384to384-30x52"],
    vae.VAE_ATTENTION: ["1560-d384"],
    sparse.BSR_SPMM: ["2x2-dense"],
    sparse.SCREENED_SPMM: ["128-threshold-0.5"],
    sparse.BLOCK_SPARSE_ATTENTION: ["local-512-head32", "local-384-head256"],
    sparse.BLOCK_SPARSE_ATTENTION_BACKWARD: [
        "local-512-head32",
        "local-384-head256",
        "local-2048-head64",
    ],
    attention.VARLEN_ATTENTION: ["d64-sink-8over2-100+200+300", "d128-8over2-100+200+300"],
    **dict.fromkeys([gdn.CUMSUM, gdn.KKT_SOLVE, gdn.PREPARE_H, gdn.FUSED_FWD], ("2x128x4-dk128",)),
}


def target() -> str:
    name = os.environ.get("KERNELGRID_TARGET", "")
    if name not in compiler.CHIPS:
        raise LookupError(
            f"set KERNELGRID_TARGET to one of {', '.join(compiler.CHIPS)}, not {name!r}"
        )
    return name


def _build_test(op: Op) -> object:
    """Make the test that compiles every kernel that `op` launches."""
    cases = {case.name: case for case in op.cases}

    @pytest.mark.parametrize("dtype", op.dtypes, ids=dtype_name)
    @pytest.mark.parametrize("name", _BUILDS[op])
    def test(name: str, dtype: torch.dtype) -> None:
        with launch.recording() as launches:
            op.inputs(Draw(name, dtype), **cases[name].options).to(getattr(backend, op.name))
        builds = [compiler.build(one, _CHIP) for one in launches]
        most = {figure: max(build[figure] for build in builds) for figure in builds[0]}
        notebook().note(**{figure: str(value) for figure, value in most.items()})
        notebook().note(backend=backend.__name__)
        needed = most["shared_memory"]
        if needed > _CHIP.shared_memory:
            limit = f"{target()} has {_CHIP.shared_memory}"
            pytest.fail(f"needs {needed} bytes of shared memory, and {limit}", pytrace=False)

    return test


_CHIP = compiler.CHIPS[target()]
globals().update({f"test_{op.name}": _build_test(op) for op in _BUILDS})
