"""What Triton needs of the host: before its first launch on a GPU, it builds a module in C."""

from __future__ import annotations

import os
import shutil
import subprocess
import sysconfig

from kernelgrid.base.text import last_lines
from kernelgrid.hardware.probing import Mismatch


def check_compiler() -> None:
    """Raise unless the compiler that Triton would pick finds Python's header."""
    compiler = os.environ.get("CC") or shutil.which("gcc") or shutil.which("clang")
    if not compiler:
        raise Mismatch("there is none. Install gcc or clang, or name one in CC.")
    headers = sysconfig.get_path("include")
    try:
        # The compiler is asked, since CPATH and the like may supply a header that is not there.
        done = subprocess.run(
            [compiler, "-E", f"-I{headers}", "-x", "c", "-"],
            input="#include <Python.h>\n",
            stdout=subprocess.DEVNULL,
            stderr=subprocess.PIPE,
            errors="replace",
        )
    except OSError as error:
        raise Mismatch(f"{compiler} does not start: {error.strerror}") from None
    if done.returncode:
        package = f"python{sysconfig.get_python_version()}-dev"
        raise Mismatch(
            f"{compiler} cannot include Python.h from {headers}. Install this Python's headers "
            f"({package} on Debian and Ubuntu).\n{last_lines(done.stderr, 3)}".rstrip()
        )
