"""Our Triton kernels: on a GPU, or under TRITON_INTERPRET=1. The worked example of a port."""

from kernelsuites.backends.triton.attention import (
    block_sparse_attention,
    vae_attention,
    varlen_attention,
)
from kernelsuites.backends.triton.attention_backward import block_sparse_attention_backward
from kernelsuites.backends.triton.fused import geglu, mul, rmsnorm_residual, silu, swiglu
from kernelsuites.backends.triton.gdn import (
    gated_delta_rule,
    gdn_cumsum,
    gdn_fused_fwd,
    gdn_kkt_solve,
    gdn_prepare_h,
)
from kernelsuites.backends.triton.launch import IS_INTERPRETED
from kernelsuites.backends.triton.products import (
    bsr_spmm,
    conv2d_k1,
    conv2d_k3,
    screened_spmm,
    spmm,
)

DEVICE = "cpu" if IS_INTERPRETED else "cuda"  # ROCm's torch calls its GPUs that too
REPEATABLE = not IS_INTERPRETED  # no atomics; but repeats would only slow the interpreter down
