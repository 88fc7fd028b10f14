import torch
from aiter.jit.utils.chip_info import get_gfx_runtime

e4m3_dtype = torch.float8_e4m3fnuz if get_gfx_runtime() == "gfx942" else torch.float8_e4m3fn
