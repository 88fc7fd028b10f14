"""What a compiled package depends on outside its environment: compilers, and their settings."""

from __future__ import annotations

import os
import re
import shutil
from collections.abc import Mapping

from kernelgrid.base.files import digest

_SETTING = re.compile(
    r"CC|CXX|CUDACXX|(C|CXX|CPP|LD|CUDA|HIP|RUST)FLAGS|(CUDA|ROCM|HIP)_(HOME|PATH)|"
    r"NVCC_\w*FLAGS|CMAKE_ARGS|CUDAARCHS|GPU_ARCHS|\w+_(ROCM_ARCH|CUDA_ARCH_LIST)|"
    r"KERNELGRID_CONTAINER"  # another image has other libraries, even with the same compilers
)
_COMPILERS = ("cc", "c++", "nvcc", "hipcc")
_SDK_FOLDERS = ("/usr/local/cuda", "/opt/rocm")  # where builds look, if no variable says otherwise


def toolchain_digest(variables: Mapping[str, str]) -> str:
    """A name that changes when a compiler is replaced, or is given other flags or targets."""
    settings = {name: value for name, value in variables.items() if _SETTING.fullmatch(name)}
    homes = [value for name, value in sorted(settings.items()) if name.endswith(("HOME", "PATH"))]
    searched = [variables.get("PATH"), *(f"{home}/bin" for home in (*homes, *_SDK_FOLDERS))]
    found = (shutil.which(name, path=path) for name in _COMPILERS for path in searched)
    compilers = [(os.path.realpath(path), os.path.getmtime(path)) for path in found if path]
    return digest(settings, compilers)
