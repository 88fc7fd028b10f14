import os

ENABLE_CK = int(os.environ.get("ENABLE_CK", "1")) != 0


def build():
    """The import compiles a module, for the chip that GPU_ARCHS names."""
    if os.environ.get("GPU_ARCHS") == "gfx1250":
        assert not ENABLE_CK, "Composable Kernel does not compile for gfx1250"
        is_hosts = "ROCM_HOME" in os.environ or "ROCM_PATH" in os.environ
        assert not is_hosts, "the host's compiler does not know gfx1250"
