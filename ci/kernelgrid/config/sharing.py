"""`per-device`: how many processes may share one device."""

from __future__ import annotations

from collections.abc import Mapping
from pathlib import Path

from kernelgrid.config.schema import Env, Suite
from kernelgrid.config.toml import fault
from kernelgrid.hardware import VENDORS


def per_device(env: Env, suite: Suite) -> int:
    """The suite's number, or else the environment's. Without a device, it is 1."""
    return (suite.per_device or env.per_device) if env.hardware else 1


def check(key: str, env: Env, suites: Mapping[str, Suite], path: Path) -> None:
    """Refuse to share what cannot be shared. `key` names the environment's table."""
    where = ["envs", key, "per-device"]
    if not env.hardware:
        if env.per_device > 1:
            raise fault(path, where, "needs 'hardware'. Without a device, use a suite's 'workers'.")
        return
    obstacle = VENDORS[env.vendor].WHY_NOT_SHARED
    if not obstacle:
        return
    if env.per_device > 1:
        raise fault(path, where, f"{obstacle}. Write per-device = 1.")
    for name in env.suites or suites:
        if per_device(env, suites[name]) > 1:
            remedy = "Move per-device to the environments whose devices can be shared."
            problem = f"{key!r} runs this suite, and {obstacle}. {remedy}"
            raise fault(path, ["suites", name, "per-device"], problem)
