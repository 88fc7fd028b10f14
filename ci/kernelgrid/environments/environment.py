"""Where tests run. Each kind of place can be prepared, say what it has, and start a process."""

from __future__ import annotations

import abc
import functools
import os
import subprocess
import sys
from collections.abc import Callable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import IO

from kernelgrid.base.processes import describe_exit
from kernelgrid.base.redact import Redactor
from kernelgrid.base.text import last_lines
from kernelgrid.base.verbose import explain
from kernelgrid.config.schema import Env
from kernelgrid.environments import pins, placeholders
from kernelgrid.environments.bases.interpreter import Base, find_base
from kernelgrid.environments.bases.overlay import Overlay
from kernelgrid.environments.container_options import INSIDE_VARIABLE
from kernelgrid.environments.declarations import Declarations
from kernelgrid.environments.venv import Venv
from kernelgrid.hardware import VENDORS
from kernelgrid.model.words import CannotRun, Evidence, State
from kernelgrid.protocol.entry import GUARDED_VARIABLE, entry
from kernelgrid.protocol.inventory import Inventory


class Environment(abc.ABC):
    python: Path
    is_ours: bool  # so that we may write bytecode into it

    def __init__(self, env: Env, root: Path) -> None:
        self.env = env
        self.root = root

    @abc.abstractmethod
    def prepare(self, *, refresh: bool, resolve: bool, say: Callable[[str], None]) -> None:
        """Make it ready for use. Raises CannotRun.

        `resolve` picks versions afresh. `refresh` does too, and reuses no build.
        """

    @abc.abstractmethod
    def _inherited(self) -> dict[str, str]:
        """Those of this process's variables that its processes get."""

    def inventory(self) -> Inventory:
        """What is installed."""
        with self.spawn("inventory", subprocess.PIPE) as process:
            output, complaint = process.communicate()
        answers = [line for line in output.splitlines() if line[:1] == "{"]  # start-up may print
        if process.returncode or not answers:
            problem = last_lines(complaint, 5) or describe_exit(process.returncode)
            raise CannotRun(State.INSTALL_FAILED, f"{self.python} does not start: {problem}")
        return Inventory.loads(answers[-1])

    def declarations(self) -> list[Declarations]:
        """What each step of `install` declares."""
        return [Declarations(step, self.root) for step in self.env.install]

    def spawn(
        self, module: str, output: IO[str] | int, variables: Mapping[str, str] | None = None
    ) -> subprocess.Popen[str]:
        """Start a module of the runner, with a pipe to its stdin."""
        explain(f"starting kernelgrid.runner.{module} with {self.python}")
        try:
            return subprocess.Popen(
                [self.python, *entry(module)],
                cwd=self.root,
                env=self._variables() | dict(variables or {}),
                stdin=subprocess.PIPE,
                stdout=output,
                stderr=output,
                errors="replace",
                start_new_session=True,  # so that it outlives a kill of our group, and cleans up
            )
        except OSError as error:  # such as more variables than Linux passes on
            reason = f"{self.python} does not start: {error.strerror}"
            raise CannotRun(State.INSTALL_FAILED, reason) from None

    def _variables(self) -> dict[str, str]:
        env, inherited = self.env, self._inherited()
        inherited.pop("KERNELGRID_SHARD", None)  # a test may run kernelgrid itself
        inherited.pop(GUARDED_VARIABLE, None)
        # Unbuffered, or output is lost in a crash, or is put down to a later test.
        variables = {**inherited, "PYTHONUNBUFFERED": "1", **env.env}
        programs = str(self.python.parent)  # for a script's `python`
        variables["PATH"] = os.pathsep.join([programs, variables.get("PATH", os.defpath)])
        paths = [*(str(self.root / path) for path in env.pythonpath), variables.get("PYTHONPATH")]
        if any(paths):
            variables["PYTHONPATH"] = os.pathsep.join(filter(None, paths))
        variables["KERNELGRID_BACKEND"] = ",".join(env.backend)
        variables["KERNELGRID_TIER"] = env.tier
        variables["KERNELGRID_EVIDENCE"] = str(env.claimed_evidence)
        variables["KERNELGRID_DEVICE"] = env.env.get("KERNELGRID_DEVICE") or self._torch_device()
        return variables

    def _torch_device(self) -> str:
        """Where `kernel_test` puts a kernel's inputs."""
        if self.env.claimed_evidence is Evidence.DEVICE:
            return VENDORS[self.env.vendor].TORCH_DEVICE
        return "cpu"


class Here(Environment):
    """The interpreter that runs kernelgrid, as it is."""

    python = Path(sys.executable)
    is_ours = False

    def prepare(self, *, refresh: bool, resolve: bool, say: Callable[[str], None]) -> None:
        explain(f"installing nothing, since --here uses {self.python}")

    def _inherited(self) -> dict[str, str]:
        return dict(os.environ)


class Virtual(Environment):
    """A virtual environment of its own, with what `install` lists."""

    is_ours = True

    def __init__(self, env: Env, root: Path, folder: Path) -> None:
        super().__init__(env, root)
        self._folder = folder
        self.python = folder / "bin/python"

    def prepare(self, *, refresh: bool, resolve: bool, say: Callable[[str], None]) -> None:
        try:
            self._venv.provide(refresh=refresh, resolve=resolve, say=say)
        except CannotRun as why:
            raise CannotRun(why.state, placeholders.explain(why.reason, self.env.named)) from None

    def inventory(self) -> Inventory:
        """A package that was built from a copy is listed with the user's own folder."""
        found = super().inventory()
        packages = {
            name: replace(one, folder=str(self._venv.original_of(Path(one.folder))))
            for name, one in found.packages.items()
            if one.folder
        }
        return replace(found, packages=found.packages | packages)

    def declarations(self) -> list[Declarations]:
        return self._venv.declarations

    @functools.cached_property
    def _venv(self) -> Venv:
        return Venv(
            self._folder,
            self.root,
            self.env.python,
            self.env.install,
            secrets_of(self.env),
            in_place=self.env.build_in_place,
            overlay=self._overlay(),
        )

    def _overlay(self) -> Overlay | None:
        return None

    def _inherited(self) -> dict[str, str]:
        # The caller's packages would pass for the environment's.
        foreign = ("PYTHONPATH", "PYTHONHOME")
        inherited = {name: value for name, value in os.environ.items() if name not in foreign}
        return inherited | {"VIRTUAL_ENV": str(self._folder)}


class OnBase(Virtual):
    """A virtual environment that has only what an existing interpreter lacks."""

    is_ours = False  # most of its modules are the base's

    @functools.cached_property
    def _base(self) -> Base:
        variables = super()._inherited()
        del variables["VIRTUAL_ENV"]
        if os.environ.get(INSIDE_VARIABLE):  # there it is the image's, and not a caller's
            variables["PYTHONPATH"] = os.environ.get("PYTHONPATH", "")
        variables |= {name: text for name, text in self.env.env.items() if name != "PYTHONPATH"}
        base = find_base(self.env.base, self.root, variables)
        if Path(base.python).parent.resolve().is_relative_to(self._folder.resolve()):
            reason = f"the base {base.name} lies in {self._folder}, which each build empties"
            raise CannotRun(State.INSTALL_FAILED, reason)
        pins.check_python(self.env, base.version)
        return base

    def _overlay(self) -> Overlay:
        steps = (Declarations(step, self.root) for step in self.env.install)
        named = [pin.name for step in steps for pin in (*step.requirements, *step.overrides)]
        return Overlay(self._base, self._folder, named, self.env.unchecked)

    def _variables(self) -> dict[str, str]:
        variables = super()._variables()
        own, _, rest = variables["PATH"].partition(os.pathsep)
        return variables | {"PATH": os.pathsep.join([own, self._base.with_its_programs(rest)])}


def secrets_of(env: Env) -> Redactor:
    """Masks the secrets that this process has, and those that matrix.toml gives to `env`."""
    steps = (
        {**step.env, "index": step.index, "arguments": " ".join([*step.packages, *step.args])}
        for step in env.install
    )
    return Redactor(os.environ, env.env, {"setup": " ".join(env.setup)}, *steps)
