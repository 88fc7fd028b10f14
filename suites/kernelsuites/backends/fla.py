"""flash-linear-attention's recurrent delta rule. The chunked one fails in the interpreter."""

import triton
from fla.ops.gated_delta_rule import fused_recurrent_gated_delta_rule

from kernelsuites.backends.recurrent import both_conventions

DEVICE = "cpu" if triton.knobs.runtime.interpret else "cuda"

gated_delta_rule = both_conventions(fused_recurrent_gated_delta_rule)
