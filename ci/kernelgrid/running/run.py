"""Runs one environment. `Session._steps` lists what that takes."""

from __future__ import annotations

import functools
import os
import signal
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from dataclasses import replace
from pathlib import Path

from kernelgrid import hardware
from kernelgrid.base.errors import Error, Interrupted
from kernelgrid.base.files import digest, locked, write_all
from kernelgrid.base.wording import shell_word
from kernelgrid.config import expected
from kernelgrid.config.names import folder_name
from kernelgrid.config.project import Project
from kernelgrid.config.selection import UNTOUCHED
from kernelgrid.environments import pins, placeholders
from kernelgrid.environments.compile_caches import compile_caches
from kernelgrid.environments.container_options import INSIDE_VARIABLE, check_image
from kernelgrid.environments.environment import Environment, Here, OnBase, Virtual, secrets_of
from kernelgrid.environments.setup_commands import run_setup
from kernelgrid.environments.shadows import Shadows
from kernelgrid.matrix.merge import column_of
from kernelgrid.model.census import Census
from kernelgrid.model.device import Device
from kernelgrid.model.known_failures import Known
from kernelgrid.model.results import Record
from kernelgrid.model.runs import Run
from kernelgrid.model.test_ids import WHOLE_SUITE, full_name
from kernelgrid.model.words import CannotRun, State
from kernelgrid.protocol import events
from kernelgrid.protocol.ledger import RunLedger, SuiteLedger
from kernelgrid.protocol.plan import Plan
from kernelgrid.running import provenance, scheduling
from kernelgrid.running.environment_lock import EnvironmentLock
from kernelgrid.running.interrupts import Interrupts
from kernelgrid.running.listener import Listener
from kernelgrid.running.planning import make_plan
from kernelgrid.running.request import Request
from kernelgrid.running.supervising import supervise
from kernelgrid.storage import history_folder
from kernelgrid.storage.journal_folder import OpenJournals
from kernelgrid.storage.junit_writer import document
from kernelgrid.storage.run_folder import RunFolder, column_in


class Session:
    """One run of one environment, on Nox's side."""

    def __init__(self, project: Project, request: Request, listener: Listener) -> None:
        self._project = project
        self._request = request
        self._listener = listener
        self._env = project.env(request.env)
        self._environment = _environment(project, request)
        self._folder = RunFolder(project.reports / request.env)
        self._timings = scheduling.recorded(request.durations, request.env)
        self._share = scheduling.share_of(request.shard, project, self._timings)
        self._chosen = request.choose_suites(project.suites_of(request.env))
        self._devices: list[Device] = []
        self._known: list[Known] = []

    def _steps(self) -> list[Callable[[], None]]:
        """Any of them can end the run by raising CannotRun."""
        return [
            self.check_selected,
            self._find_devices,
            self._set_up,
            self._prepare_environment,
            self._take_inventory,
            self._check_inventory,
            self._run_suites,
        ]

    def run(self, prevented_by: CannotRun | None = None) -> Record:
        """The record of this run alone. It is stored whatever happens."""
        folder_lock = self._folder.locked(self._request.shard, self._say_waiting)
        history = history_folder.guarded(self._project.reports, self._request.env)
        with self._venv_lock(), folder_lock, history, Interrupts() as interrupts:
            self._open()
            interruption = "kernelgrid failed"
            try:
                with interrupts.allowed():
                    if prevented_by:
                        raise prevented_by
                    for step in self._steps():
                        step()
            except CannotRun as why:
                self._journals.add(events.Prevented(why.state, why.reason))
            except Interrupted:
                interruption = f"interrupted by {signal.Signals(interrupts.number).name}"
            except Error as error:
                interruption = str(error)
                raise
            finally:
                record = self._close(interruption)
        return record

    def install(self) -> None:
        """Prepare the environment, and run nothing."""
        with self._venv_lock():
            self._set_up()
            self._prepare_environment()

    def _venv_lock(self) -> AbstractContextManager[None]:
        """So that nobody rebuilds an environment that is in use."""
        if self._request.here:
            return nullcontext()
        return self._lock.held(self._say_waiting)

    @functools.cached_property
    def _lock(self) -> EnvironmentLock:
        request = self._request
        source = provenance.source(self._project.root) if request.shard.count > 1 else None
        wanted = digest(self._env.model_dump_json(), source, request.refresh, is_ci())
        path = request.state_folder / "locks" / f"env-{folder_name(request.env)}"
        return EnvironmentLock(path, request.shard, wanted)

    def _say_waiting(self) -> None:
        self._listener.say("waiting for another run of this environment")

    def _open(self) -> None:
        # Now, since a conftest.py may empty reports/.
        self._stored = self._folder.recover_and_read(self._request.shard)
        request, redactor = self._request, secrets_of(self._env)
        arguments = tuple(map(redactor.mask, request.rerun_args))
        self._run = self._first_description()
        planned = [
            name
            for name in self._chosen
            if name not in request.left_out.suites
            and (
                not self._project.suites[name].command
                or self._share.has(full_name(name, WHOLE_SUITE))
            )
        ]
        declared = self._project.suites_of(request.env)
        opened = events.Opened(
            events.FORMAT,
            self._run,
            tuple(planned),
            tuple(declared),
            tuple(request.launcher),
            arguments,
        )
        self._journals = OpenJournals(self._folder.journals(request.shard), opened, redactor)
        self._folder.mark_unfinished(self._run)

    def _first_description(self) -> Run:
        request = self._request
        commit, edits = provenance.source(self._project.root)
        origin = self._project.origins[request.env]
        earlier = (records[0].run.started for records in self._stored.values())
        return Run(
            request.env,
            id=request.run,
            started=provenance.start_time(earlier),
            evidence=self._env.claimed_evidence,
            commit=commit,
            edits=edits,
            template=origin.template,
            axes=origin.axes,
            vendor=self._env.vendor,
            shard=request.shard,
            split=digest(self._share.placed) if request.shard.count > 1 else "",
            is_partial=self._chosen != self._project.suites_of(request.env),
            not_selected=request.left_out.suites,
            scripts=tuple(name for name in self._chosen if self._project.suites[name].command),
            census=dict.fromkeys(self._project.suites, Census()),
        )

    def check_selected(self) -> None:
        left_out = self._request.left_out
        if self._chosen and set(self._chosen) <= set(left_out.suites):
            raise CannotRun(State.NOT_SELECTED, left_out.reason or UNTOUCHED)

    def _find_devices(self) -> None:
        if wanted := self._env.hardware:
            self._devices = hardware.probe(wanted.vendor, wanted.archs, os.environ | self._env.env)
            self._run = replace(
                self._run, chip=self._devices[0].chip, driver=self._devices[0].driver
            )
            self._journals.add(events.Described(self._run))

    def _set_up(self) -> None:
        if self._request.here:
            return
        check_image(self._env, os.environ)
        # What another shard has set up in its own container is not in this one.
        is_done = self._lock.is_prepared and not os.environ.get(INSIDE_VARIABLE)
        if self._env.setup and not is_done:
            lock = self._request.state_folder / "locks/setup"  # they all work in one checkout
            with locked(lock, lambda: self._listener.say("waiting for another run's setup")):
                run_setup(self._env, self._project.root, self._listener.say)

    def _prepare_environment(self) -> None:
        if self._lock.is_prepared:
            self._listener.say("using the environment that another shard has prepared")
            return
        refresh = self._request.refresh
        self._environment.prepare(refresh=refresh, resolve=is_ci(), say=self._listener.say)
        self._lock.let_shards_in()

    def _take_inventory(self) -> None:
        self._inventory = self._environment.inventory()
        env, versions = self._env, self._inventory.versions
        setup = provenance.setup_digest(env, self._inventory, self._project.root, self._devices)
        self._run = replace(
            self._run, versions=versions, sdk=pins.sdk_names(env, versions), setup=setup
        )
        self._known = expected.applicable(self._project.known, self._request.env, versions)
        old_digest = provenance.first_release_digest(env, versions, self._devices)
        self._journals.add(events.Described(self._run, tuple(self._known), old_digest))

    def _check_inventory(self) -> None:
        placeholders.refuse(self._run.versions, self._env.named)
        pins.check_python(self._env, self._run.versions["python"])
        pins.check_pins(self._environment.declarations(), self._inventory, self._env.unchecked)

    def _run_suites(self) -> None:
        if not self._journals.ledger.suites:
            return
        state, name = self._request.state_folder, folder_name(self._request.env)
        with compile_caches(state, name, self._run.setup, self._inventory) as caches:
            variables = {key: path for key, path in caches.items() if key not in self._env.env}
            variables |= self._guard_imports()
            supervise(self._plan(), self._environment, variables, self._journals, self._listener)

    def _guard_imports(self) -> dict[str, str]:
        """The variables that keep the checkout from standing in for an installed package."""
        guard = Shadows(self._env, self._environment.declarations(), self._inventory)
        for notice in guard.notices(self._project.root):
            self._listener.say(notice)
        return guard.variables(self._project.root)

    def _close(self, interruption: str) -> Record:
        ledger = self._journals.close()
        record = self._folder.store(ledger, self._stored, interruption)
        _complete_users_xml(ledger, record)
        if (
            self._request.arguments
            and record.run.state is State.RAN
            and not any(record.suites.values())
        ):
            words = secrets_of(self._env).mask(" ".join(map(shell_word, self._request.arguments)))
            self._listener.say(f"no test was run for these arguments: {words}")
        return record

    def _plan(self) -> Plan:
        earlier = column_in(self._stored)
        return make_plan(
            self._project,
            self._request,
            self._journals,
            share=self._share,
            timings=earlier if earlier and earlier.suites else self._timings,
            devices=self._devices,
            known=self._known,
            write_bytecode=self._environment.is_ours,
        )


def _environment(project: Project, request: Request) -> Environment:
    env = project.env(request.env)
    if request.here:
        return Here(env, project.root)
    kind = OnBase if env.base else Virtual
    return kind(env, project.root, request.envdir / folder_name(request.env))


def _complete_users_xml(ledger: RunLedger, record: Record) -> None:
    """pytest's own --junitxml holds only what its last process saw, or is stale."""
    writers: dict[str, list[SuiteLedger]] = {}
    for name, suite in ledger.suites.items():
        if suite.options.junitxml and record.suites.get(name):
            writers.setdefault(suite.options.junitxml, []).append(suite)
    for path, suites in writers.items():
        is_complete = len(suites) == 1 and suites[0].done and suites[0].done.ran_in_one_process
        if not is_complete:
            column = column_of([record])
            write_all({Path(path): document((column, suite.name) for suite in suites)})


def is_ci() -> bool:
    return os.environ.get("CI", "").lower() not in ("", "0", "false")
