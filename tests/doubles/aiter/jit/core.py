import os

from aiter.jit.utils.chip_info import get_gfx_runtime

ENABLE_CK = int(os.environ.get("ENABLE_CK", "1")) != 0


def build():
    """As the first call of each HIP kernel does, and the import."""
    if get_gfx_runtime() == "gfx1250":
        assert not ENABLE_CK, "Composable Kernel does not compile for gfx1250"
        is_hosts = "ROCM_HOME" in os.environ or "ROCM_PATH" in os.environ
        assert not is_hosts, "the host's compiler does not know gfx1250"
