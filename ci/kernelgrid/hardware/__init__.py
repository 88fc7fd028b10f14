"""Finds accelerators. What is specific to a vendor lives in that vendor's module."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Protocol

from kernelgrid.hardware import cuda, neuron, rocm
from kernelgrid.hardware.probing import Engine, NotFound
from kernelgrid.hardware.signals import Signal, StandIn
from kernelgrid.model.device import Device
from kernelgrid.model.words import CannotRun, State


class Vendor(Protocol):
    IMPOSTORS: dict[str, tuple[str, str]]  # on PyPI, by name: a pattern for the version, and why
    TORCH_DEVICE: str  # what PyTorch calls its devices
    WHY_NOT_SHARED: str  # why two processes cannot use one device; empty if they can
    DEVICE_FILES: str  # a pattern for the names under /dev that a process opens to use a device
    CACHES_BY_NAME: dict[str, str]  # see caches_by_name
    STAND_INS: list[StandIn]
    UNCOUNTED_STACKS: list[str]  # modules that use the device, and offer no signal

    def signals(self, devices: int) -> list[Signal]:
        """For a process that has that many devices."""

    def find_devices(self, environ: Mapping[str, str]) -> list[Device]:
        """The devices that `environ` allows, without any SDK. Raises NotFound for none."""

    def select(self, ids: Sequence[str]) -> dict[str, str | None]:
        """The variables that leave a process just these devices; None removes one."""

    def container_options(self, engine: Engine) -> list[str]:
        """The options that give a container the devices, and the host's masks on them."""

    def caches(self, folder: Path) -> dict[str, str]:
        """The variables that put compile caches under `folder`."""

    def confirm(self, arch: str) -> bool:
        """Inside the environment: raise unless its SDK computes on the chip; False without one."""


VENDORS: dict[str, Vendor] = {"cuda": cuda, "neuron": neuron, "rocm": rocm}


def probe(vendor: str, archs: Sequence[str], environ: Mapping[str, str]) -> list[Device]:
    """The devices that can fill a column. All are of the first of `archs` that the machine has."""
    wanted = f"looked for a {vendor} device"
    if archs:
        wanted += f" of architecture {' or '.join(archs)}"
    try:
        found = VENDORS[vendor].find_devices(environ)
    except NotFound as why:
        raise CannotRun(State.NO_DEVICE, f"{wanted}, and found none: {why}") from None
    for arch in archs or [found[0].arch]:
        if devices := [device for device in found if _plain(device.arch) == _plain(arch)]:
            return devices
    raise CannotRun(State.NO_DEVICE, f"{wanted}, and found {describe(found)}")


def describe(devices: Sequence[Device]) -> str:
    chips = [device.chip for device in devices]
    return ", ".join(f"{chips.count(chip)} x {chip}" for chip in dict.fromkeys(chips))


def cache_variables(folder: Path) -> dict[str, str]:
    """Every vendor's, since simulators and cross-compilers need no hardware."""
    variables = {
        "TRITON_CACHE_DIR": str(folder / "triton"),
        "TORCHINDUCTOR_CACHE_DIR": str(folder / "inductor"),
        "TORCH_EXTENSIONS_DIR": str(folder / "torch-extensions"),
    }
    for vendor in VENDORS.values():
        variables |= vendor.caches(folder)
    return variables


def caches_by_name() -> dict[str, str]:
    """The variables of the caches that file a binary under its name, and not under its source.

    Each has the package that holds that source, or "" if it could be anywhere.
    """
    caches = {"TORCH_EXTENSIONS_DIR": ""}
    for vendor in VENDORS.values():
        caches |= vendor.CACHES_BY_NAME
    return caches


def _plain(arch: str) -> str:
    """sm_90, sm90 and 9.0 are one chip."""
    return re.sub(r"^sm|[._]", "", arch.lower())
