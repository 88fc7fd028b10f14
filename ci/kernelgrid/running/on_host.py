"""The host's side of a run in a container: kernelgrid starts itself there, and reads the result."""

from __future__ import annotations

import os
import re
import shutil
import tempfile
from dataclasses import replace
from pathlib import Path
from typing import NoReturn

from kernelgrid import hardware
from kernelgrid.base import verbose
from kernelgrid.base.files import writing
from kernelgrid.base.processes import describe_exit
from kernelgrid.config.names import folder_name
from kernelgrid.config.project import Project
from kernelgrid.environments.compile_caches import lasting_folder
from kernelgrid.environments.container_options import container_options
from kernelgrid.environments.containers import mounts, passed, toolkit
from kernelgrid.environments.containers.engine import ContainerEngine, Ending
from kernelgrid.environments.declarations import Declarations
from kernelgrid.environments.environment import secrets_of
from kernelgrid.hardware.probing import system_path
from kernelgrid.matrix.merge import whole_records
from kernelgrid.model.results import Record
from kernelgrid.model.words import CannotRun, State
from kernelgrid.running import errand
from kernelgrid.running.errand import Errand, Task
from kernelgrid.running.interrupts import Interrupts
from kernelgrid.running.listener import Listener
from kernelgrid.running.request import Request
from kernelgrid.running.run import Session
from kernelgrid.storage.run_folder import RunFolder

_INSIDE = "kernelgrid.commands.in_container"


class ContainerSession:
    """Does what a Session does, by way of one in the environment's image."""

    def __init__(self, project: Project, request: Request, listener: Listener) -> None:
        self._project = project
        self._request = replace(
            request, durations=request.durations and request.durations.absolute()
        )
        self._listener = listener
        self._env = project.env(request.env)
        assert self._env.container
        self._container = self._env.container
        self._session = Session(project, request, listener)  # it checks the request at once
        self._folder = RunFolder(project.reports / request.env)
        self._home = request.state_folder / "containers"  # what must outlast a container

    def run(self) -> Record:
        try:
            self._session.check_selected()
            if wanted := self._env.hardware:  # before tens of gigabytes are pulled
                hardware.probe(wanted.vendor, wanted.archs, os.environ | self._env.env)
            ending = self._send(Task.RUN)
            return self._stored_record() or self._fail(ending)
        except CannotRun as why:
            return self._session.run(prevented_by=why)

    def install(self) -> None:
        ending = self._send(Task.INSTALL)
        if ending.code:
            self._fail(ending)

    def _fail(self, ending: Ending) -> NoReturn:
        reason = f"the container of {self._container.image} {describe_exit(ending.code)}"
        raise CannotRun(State.INSTALL_FAILED, f"{reason}: {ending.complaint}".removesuffix(": "))

    def _stored_record(self) -> Record | None:
        self._folder.recover_if_idle()
        parts = (part for parts in self._folder.read().values() for part in parts)
        ours = (one for one in whole_records(parts) if one.run.id == self._request.run)
        return next(ours, None)

    def _send(self, task: Task) -> Ending:
        variables = passed.passed_variables(self._env, os.environ)
        engine = ContainerEngine(self._project.root, os.environ | variables, secrets_of(self._env))
        self._listener.say(f"starting {self._container.image} with {Path(engine.program).name}")
        with Interrupts() as interrupts:
            folder = self._new_folder()
            try:
                with interrupts.allowed():
                    ending = self._start(engine, variables, task, folder)
                if errand.is_answered(folder):
                    errand.raise_its_error(folder)
            finally:
                self._clean_up(engine, variables, folder)
        return ending

    def _clean_up(self, engine: ContainerEngine, variables: dict[str, str], folder: Path) -> None:
        """A container that was killed has left root's files, which only another can hand back."""
        if any(path.lstat().st_uid != folder.stat().st_uid for path in folder.iterdir()):
            second = self._new_folder()
            self._start(engine, variables, Task.HAND_BACK, second)
            shutil.rmtree(second, ignore_errors=True)
        shutil.rmtree(folder, ignore_errors=True)

    def _new_folder(self) -> Path:
        """Make the host's folders now, or an engine would refuse them, or make them root's."""
        for folder in (self._home, self._folder.path, *_lasting_caches(self._request)):
            with writing(folder):
                folder.mkdir(parents=True, exist_ok=True)
        with writing(self._home):
            return Path(tempfile.mkdtemp(prefix="run-", dir=self._home))

    def _start(
        self, engine: ContainerEngine, variables: dict[str, str], task: Task, folder: Path
    ) -> Ending:
        written = written_by(self._project, self._request)
        Errand(task, self._project, self._request, written, verbose.is_on()).send(folder)
        writable = [*written, self._request.envdir]  # an environment's own folder comes and goes
        options = [
            f"--workdir={self._project.root}",
            *mounts.mount_options(writable, self._read(variables), self._container.options),
            *(f"--env={name}" for name in sorted(variables)),  # by name: `ps` shows no secret
            f"--env=UV_CACHE_DIR={self._home / 'uv'}",
            f"--env=UV_PYTHON_INSTALL_DIR={self._home / 'pythons'}",
            *self._access(engine),
            *container_options(
                self._env,
                is_podman=engine.is_podman,
                nodes=sorted(path.name for path in system_path("dev", os.environ).glob("*")),
                locks=variables["KERNELGRID_LOCK_DIR"],
            ),
        ]
        command = toolkit.start_command(folder, _INSIDE, no_index="PIP_NO_INDEX" in variables)
        return engine.run(options, self._container.image, command)

    def _access(self, engine: ContainerEngine) -> list[str]:
        """The options with which the container may write to the host's folders."""
        options = ["--security-opt=label=disable"] if engine.is_podman else []  # SELinux
        if not any(re.match(r"--user(ns)?\b|-u", word) for word in self._container.options):
            options.append("--user=0:0")
        return options

    def _read(self, variables: dict[str, str]) -> list[Path]:
        """List the host's files that the run only reads."""
        root = self._project.root
        steps = [Declarations(step, root) for step in self._env.install]
        indexes = [index for step in steps for index in (step.step.index, *step.indexes)]
        return [
            *toolkit.host_files(),
            *passed.local_places([*indexes, *passed.places_in(variables)], root),
            *(path for step in steps for path in (*step.files, *step.links)),
            *(root / path for path in self._env.pythonpath),
            *filter(None, [self._request.durations]),
        ]


def written_by(project: Project, request: Request) -> list[Path]:
    """List the folders that a run may write to."""
    steps = (Declarations(step, project.root) for step in project.env(request.env).install)
    return [
        *mounts.checkout_of(project.root),
        project.reports,
        request.state_folder,
        request.envdir / folder_name(request.env),
        *_lasting_caches(request),
        *(folder for step in steps for folder in step.folders.values()),
    ]


def _lasting_caches(request: Request) -> list[Path]:
    top = lasting_folder(os.environ)
    return [top / folder_name(request.env)] if top else []
