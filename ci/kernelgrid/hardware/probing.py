"""What the vendors' modules share."""

from __future__ import annotations

import importlib
import importlib.util
import os
import re
import shutil
import subprocess
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from kernelgrid.base.text import last_lines

_TOOL_TIMEOUT = 30  # nvidia-smi takes seconds per GPU when the driver is not kept loaded


class NotFound(Exception):
    """There is no usable device, for the reason given."""


class Mismatch(Exception):
    """The SDK does not see the device that the machine has."""


@dataclass(frozen=True)
class Engine:
    """What decides a container's device options."""

    is_podman: bool  # or else Docker
    nodes: Sequence[str]  # the names in the host's /dev; empty where the host cannot be asked
    own_options: str  # the user's, which may choose devices themselves


def system_path(path: str, environ: Mapping[str, str]) -> Path:
    return Path(environ.get("KERNELGRID_SYSROOT", "/"), path)


def read(path: Path) -> str:
    """A sysfs file, or "": in a container, a file can be listed and yet unreadable."""
    try:
        return path.read_text(errors="replace").strip()
    except OSError:
        return ""


def numbered(folder: Path, prefix: str = "") -> list[tuple[int, Path]]:
    """The entries `prefix`N of a folder, in the order of N."""
    found = ((re.fullmatch(rf"{prefix}(\d+)", path.name), path) for path in folder.glob("*"))
    return sorted((int(match[1]), path) for match, path in found if match)


def ask(tool: str, *arguments: str, environ: Mapping[str, str], also_in: str = "") -> str:
    """What a vendor's tool prints. Raises NotFound if it is absent or fails."""
    folders = os.pathsep.join(filter(None, [environ.get("PATH", os.defpath), also_in]))
    program = shutil.which(tool, path=folders)
    if not program:
        raise NotFound(f"{tool} is not on the PATH")
    try:
        done = subprocess.run(
            [program, *arguments],
            env=environ,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            errors="replace",
            timeout=_TOOL_TIMEOUT,
        )
    except (OSError, subprocess.TimeoutExpired) as error:
        raise NotFound(f"{tool} did not answer: {error}") from None
    if done.returncode:
        complaint = last_lines(done.stdout + done.stderr, 3)
        raise NotFound(f"{tool} exited with {done.returncode}: {complaint}")
    return done.stdout


def sdk(module: str) -> Any:
    """A module of the environment under test, or None if it is not installed."""
    return importlib.import_module(module) if importlib.util.find_spec(module) else None


def check_torch_gpu(torch: Any, platform: str) -> None:
    """CUDA and ROCm builds both answer to `torch.cuda`; `platform` is "cuda" or "hip"."""
    if not getattr(torch.version, platform, None):
        raise Mismatch(f"torch {torch.__version__} is not a {platform.upper()} build")
    if not torch.cuda.is_available():
        raise Mismatch(f"torch {torch.__version__} sees no GPU; the driver may be too old for it")


def check_small_op(torch: Any, device: object) -> None:
    """Raise unless torch computes there. A build without code for the chip still sees it."""
    try:
        x = torch.tensor([1.0, 2.0, 3.0]).to(device)
        answer = (x * x + x).cpu().tolist()
    except Exception as error:
        raise Mismatch(f"torch {torch.__version__} cannot compute on the device: {error}") from None
    if answer != [2.0, 6.0, 12.0]:
        raise Mismatch(f"torch {torch.__version__} computes {answer} on the device, for [2, 6, 12]")


def check_arch(seen: str, expected: str) -> None:
    if seen != expected:
        raise Mismatch(f"the SDK sees {seen}, not {expected}")
