"""Where an environment's compile caches are, and when old ones go."""

from __future__ import annotations

import contextlib
import fcntl
import os
import re
import shutil
from collections.abc import Iterator, Mapping
from pathlib import Path

from kernelgrid import hardware
from kernelgrid.base.errors import WriteError
from kernelgrid.base.files import digest, try_lock, writing
from kernelgrid.base.verbose import explain
from kernelgrid.environments.toolchain import toolchain_digest
from kernelgrid.protocol.inventory import Inventory

FOLDER_VARIABLE = "KERNELGRID_CACHE_DIR"
_KEPT_SETUPS = 3  # so that branches with other pins do not empty each other's
_MARK = ".kernelgrid-cache"  # tells our folders from others', and is locked while one is in use


def lasting_folder(environ: Mapping[str, str]) -> Path | None:
    """The folder in which the user wants caches to outlast the checkout."""
    folder = environ.get(FOLDER_VARIABLE)
    return Path(os.path.abspath(os.path.expanduser(folder))) if folder else None


@contextlib.contextmanager
def compile_caches(
    state_folder: Path, name: str, setup: str, inventory: Inventory
) -> Iterator[dict[str, str]]:
    """Yield the variables that place the caches of the environment `name`, for this set-up.

    What another version of an SDK compiled is of no use, and may be picked up by mistake.
    """
    local = state_folder / "caches" / name / setup
    for old in filter(Path.is_dir, set(local.parent.glob("*")) - {local}):
        # A shard on another chip or driver may be using them.
        _remove_if_idle(old, f"emptying the compile caches in {old}, since the set-up has changed")
    variables = hardware.cache_variables(local)
    if not (top := lasting_folder(os.environ)):
        with _in_use(local):
            yield variables
        return
    # It may be restored on a machine with other compilers.
    lasting = top / name / digest(setup, toolchain_digest(os.environ))
    with _in_use(local), _in_use(lasting):
        _remove_old(lasting.parent)
        for variable, path in hardware.cache_variables(lasting).items():
            if _may_outlast_a_commit(variable, inventory):
                variables[variable] = path
        yield variables


def _may_outlast_a_commit(variable: str, inventory: Inventory) -> bool:
    """A cache that goes by name would serve the last commit's binary for the project's source."""
    source = hardware.caches_by_name().get(variable)
    if source is None:
        return True
    return source in inventory.packages and not inventory.packages[source].folder


@contextlib.contextmanager
def _in_use(folder: Path) -> Iterator[None]:
    mark = folder / _MARK
    while True:
        with writing(folder):
            folder.mkdir(parents=True, exist_ok=True)
            file = mark.open("a+")
        with file:
            with contextlib.suppress(BlockingIOError):
                fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
                _remove_stale_locks(folder)
            fcntl.flock(file, fcntl.LOCK_SH)
            if os.fstat(file.fileno()).st_nlink:  # or else another job has just removed it
                os.utime(file.fileno())
                yield
                return


def _remove_stale_locks(folder: Path) -> None:
    """A compiler that was killed leaves its lock file, for which the next would wait forever."""
    for parent, _, files in os.walk(folder):
        for name in files:
            if re.fullmatch(r"lock|lock_[\w-]+|.*\.lock", name):
                with contextlib.suppress(OSError):
                    os.unlink(os.path.join(parent, name))


def _remove_old(parent: Path) -> None:
    used = {}
    for mark in parent.glob(f"*/{_MARK}"):
        with contextlib.suppress(FileNotFoundError):  # another job is removing it
            used[mark] = mark.stat().st_mtime_ns
    for mark in sorted(used, key=used.__getitem__)[:-_KEPT_SETUPS]:
        why = f"removing the compile caches in {mark.parent}, which were used longest ago"
        _remove_if_idle(mark.parent, why)


def _remove_if_idle(folder: Path, explanation: str) -> None:
    with contextlib.suppress(WriteError):  # another run is removing it
        if (lock := try_lock(folder / _MARK)) is not None:
            explain(explanation)
            shutil.rmtree(folder, ignore_errors=True)
            os.close(lock)
