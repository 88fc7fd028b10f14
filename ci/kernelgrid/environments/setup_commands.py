"""Runs an environment's `setup`."""

from __future__ import annotations

import os
import shutil
from collections.abc import Callable
from pathlib import Path

from kernelgrid.base.processes import describe_exit
from kernelgrid.base.text import MESSAGE_CAP, clip, last_lines
from kernelgrid.base.verbose import explain
from kernelgrid.config.schema import Env
from kernelgrid.environments.environment import secrets_of
from kernelgrid.environments.uv_process import run_with_its_children
from kernelgrid.model.words import CannotRun, State


def run_setup(env: Env, root: Path, say: Callable[[str], None]) -> None:
    """Run each command in a shell of its own. The first that fails raises CannotRun."""
    bash = shutil.which("bash")
    shell = [bash, "-e", "-o", "pipefail"] if bash else ["/bin/sh", "-e"]
    variables, redactor = os.environ | env.env, secrets_of(env)
    for command in env.setup:
        shown = redactor.mask(command.strip())
        say(f"setting up: {shown}")
        code, output = run_with_its_children([*shell, "-c", command], root, variables)
        explain(redactor.mask(output))
        if code:
            tail = clip(last_lines(redactor.mask(output), 20), MESSAGE_CAP, redactor)
            reason = f"a command of 'setup' {describe_exit(code)}: {shown}\n{tail}"
            raise CannotRun(State.INSTALL_FAILED, reason.strip())
