"""`kernelgrid doctor`: says what hardware this machine has, and what can run on it."""

from __future__ import annotations

import argparse
import os
from collections.abc import Iterator
from pathlib import Path

from kernelgrid import hardware
from kernelgrid.base.errors import Exit
from kernelgrid.commands.project_option import add_config_option, optional_project
from kernelgrid.config.names import folder_name
from kernelgrid.config.project import Project
from kernelgrid.config.schema import Env
from kernelgrid.environments.bases.interpreter import find_base
from kernelgrid.environments.compile_caches import lasting_folder
from kernelgrid.environments.container_options import INSIDE_VARIABLE, check_image
from kernelgrid.environments.containers.engine import find_engine
from kernelgrid.hardware.locks import is_busy, machine_cores
from kernelgrid.hardware.probing import NotFound
from kernelgrid.model.words import CannotRun, State
from kernelgrid.storage.run_folder import RunFolder, column_in
from kernelgrid.views.console import show


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_config_option(parser)


def main(args: argparse.Namespace) -> Exit:
    show("\n".join(examine(optional_project(args))), wrap=False)
    return Exit.OK


def examine(project: Project | None) -> Iterator[str]:
    yield "Hardware"
    yield f"  cpu: {machine_cores()} cores"
    for name, vendor in hardware.VENDORS.items():
        try:
            devices = vendor.find_devices(os.environ)
        except NotFound as why:
            yield f"  {name}: none ({why})"
            continue
        yield f"  {name}: {hardware.describe(devices)}, driver {devices[0].driver or 'unknown'}"
        for device in devices:
            variables = " ".join(f"{k}={v}" for k, v in vendor.select([device.id]).items() if v)
            yield f"    {device.arch}, {'in use' if is_busy(device) else 'free'}: {variables}"
    if project is None:
        yield "No ci/matrix.toml here or above, so no environments."
        return
    yield "Environments"
    for name in project.envs:
        yield from _examine_env(project, name)
    caches = lasting_folder(os.environ) or ".nox/.kernelgrid/caches"
    yield f"Each environment keeps its compile caches under {caches}/."


def _examine_env(project: Project, name: str) -> Iterator[str]:
    env = project.envs[name]
    if need := env.unmet_need(os.environ):
        yield f"  {name}: cannot run here: {need}"
        return
    where = "needs no hardware"
    try:
        if env.hardware:
            devices = hardware.probe(env.hardware.vendor, env.hardware.archs, os.environ | env.env)
            where = f"on {hardware.describe(devices)}"
        ground = list(_examine_ground(env, project.root))
    except CannotRun as why:
        yield f"  {name}: cannot run here ({why.state}): {why.reason}"
        return
    yield f"  {name}: can run here, {where}; evidence: {env.claimed_evidence}"
    yield f"    its folder is .nox/{folder_name(name)}"
    yield from ground
    last = column_in(RunFolder(project.reports / name).read())
    if last and last.state not in (State.RAN, State.NO_DEVICE):
        yield f"    but its last run ended in {last.state}: {last.reason}"


def _examine_ground(env: Env, root: Path) -> Iterator[str]:
    """Say what it runs in, or on. Raises CannotRun if that is not here."""
    check_image(env, os.environ)
    if env.container and not os.environ.get(INSIDE_VARIABLE):
        yield f"    it runs in {env.container.image}, with {find_engine(os.environ)}"
    elif env.base and not env.setup:  # which may make the base
        base = find_base(env.base, root, os.environ | env.env)
        yield f"    its base is {base.python}, Python {base.version}"
