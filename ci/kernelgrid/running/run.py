"""Runs one environment: probe the hardware, install, start the runner, store the results."""

from __future__ import annotations

import contextlib
import functools
import os
import shutil
import signal
import subprocess
import sys
import tempfile
from dataclasses import asdict
from datetime import datetime, timezone

from kernelgrid import hardware
from kernelgrid.base.errors import CannotRun, Error, Exit, Interrupted
from kernelgrid.base.text import last_lines
from kernelgrid.config import expected
from kernelgrid.config.names import folder_name
from kernelgrid.config.project import Project
from kernelgrid.environments import inventory as interpreter
from kernelgrid.environments import placeholders as impostors
from kernelgrid.environments.venv import Venv, digest
from kernelgrid.hardware.locks import machine_cores
from kernelgrid.model.device import Device
from kernelgrid.model.known_failures import Known
from kernelgrid.model.results import WHOLE_SUITE, WRONG_USAGE, Column
from kernelgrid.protocol.entry import entry
from kernelgrid.protocol.plan import Plan, SuitePlan
from kernelgrid.running import scheduling as durations
from kernelgrid.running.interrupts import Interrupts
from kernelgrid.running.request import Request
from kernelgrid.storage.run_folder import Store
from kernelgrid.views import github, progress


def exit_code(column: Column) -> Exit:
    results = [result for _, _, result in column.results()]
    ran = [
        r for r in results if r.good or "known" in r.properties or (r.bad and r.status != "missing")
    ]
    # A shard may get nothing but skips. Whether anything passed is for the merge to say.
    if column.state != "ran" or not (ran or column.shards):
        return Exit.NOT_RUN
    if any(WRONG_USAGE in result.properties for result in results):
        return Exit.USAGE
    return Exit.FAILED if any(result.bad for result in results) else Exit.OK


class Run:
    def __init__(self, project: Project, request: Request) -> None:
        self._project = project
        self._request = request
        self._env = project.env(request.env)
        self._record = durations.recorded(request.durations, request.env)
        self._shard = durations.balanced(request.shard, project, self._record)
        self._chosen = request.choose_suites(project.suites_of(request.env))
        self._suites = [
            name
            for name in self._chosen
            if not project.suites[name].command or self._shard.has(name, WHOLE_SUITE)
        ]
        self._store = Store(project.reports / request.env)
        self._state = request.envdir / ".kernelgrid"
        self._say = functools.partial(progress.say, request.env)

    def install(self) -> Venv:
        folder = self._request.envdir / folder_name(self._request.env)
        venv = Venv(folder, self._project.root, self._env.python, self._env.install)
        try:
            venv.provide(refresh=self._request.refresh or is_ci(), say=self._say)
        except CannotRun as why:
            raise CannotRun(why.state, impostors.explain(why.reason, self._env.named)) from None
        return venv

    def run(self) -> Column:
        """The results of this run alone. They are stored whatever happens."""
        request, store = self._request, self._store
        with github.commands_off(), store.locked(self._say), Interrupts() as interrupts:
            narrowed = bool(request.pytest_args or request.only)
            keep = self._project.suites_of(request.env)
            store.begin(self._heading(), self._suites, narrowed=narrowed, keep=keep)
            interruption = "kernelgrid failed"
            try:
                with interrupts.allowed():
                    self._prepare_and_supervise()
            except CannotRun as why:
                store.note(state=why.state, reason=why.reason)
            except Interrupted:
                interruption = f"interrupted by {signal.Signals(interrupts.number).name}"
            except Error as error:
                interruption = str(error)
                raise
            finally:
                column = store.finish(interruption)
        return column

    def _heading(self) -> Column:
        commit = ""
        with contextlib.suppress(OSError):
            describe = ["git", "describe", "--always", "--dirty", "--abbrev=12", "--exclude=*"]
            git = subprocess.run(describe, cwd=self._project.root, capture_output=True, text=True)
            commit = git.stdout.strip()
        request = self._request
        return Column(
            request.env,
            evidence=self._env.claimed_evidence,
            vendor=self._env.vendor,
            partial="true" if self._chosen != self._project.suites_of(request.env) else "",
            shards=dict.fromkeys(self._shard.names, request.run),
            split=digest(self._shard.placed) if self._shard.names else "",
            run=request.run,
            started=datetime.now(timezone.utc).isoformat(timespec="microseconds"),
            commit=commit,
            command=request.command,
        )

    def _prepare_and_supervise(self) -> None:
        env, root = self._env, self._project.root
        devices = []
        if env.hardware:
            devices = hardware.probe(env.hardware.vendor, env.hardware.arch, os.environ | env.env)
            self._store.note(chip=devices[0].chip, driver=devices[0].driver)

        venv = None if self._request.here else self.install()
        python = str(venv.python) if venv else sys.executable
        environ = interpreter.variables(env, root, venv.folder if venv else None)
        versions = interpreter.installed_versions(python, environ)
        known = expected.applicable(self._project.known, self._request.env, versions)
        setup = digest(versions, env.model_dump(), [(d.chip, d.driver) for d in devices[:1]])
        self._store.note(
            versions=versions,
            sdk=interpreter.sdk_names(env, versions),
            setup=setup,
            known=list(map(asdict, known)),
        )
        impostors.refuse(versions, env.named)
        interpreter.check_pins(env, versions)
        environ |= {k: v for k, v in self._caches(setup).items() if k not in env.env}
        if self._suites:
            self._supervise(python, environ, self._plan(devices, known))

    def _caches(self, setup: str) -> dict[str, str]:
        """What another version of an SDK compiled is of no use, and may be picked up by mistake."""
        current = self._state / "caches" / folder_name(self._request.env) / setup
        for old in set(current.parent.glob("*")) - {current}:
            shutil.rmtree(old, ignore_errors=True)
        return hardware.cache_variables(current)

    def _plan(self, devices: list[Device], known: list[Known]) -> Plan:
        env, request = self._env, self._request
        earlier = self._store.stored(self._shard.names) or self._record
        longest_first = sorted(self._suites, key=lambda name: -durations.seconds(earlier, name))
        return Plan(
            journals=str(self._store.journals),
            locks=str(self._state / "locks"),
            suites=[self._suite_plan(name, earlier) for name in longest_first],
            pytest_args=request.pytest_args,
            only=request.only,
            shard=self._shard,
            known=known,
            imports=env.imports,
            preload=env.preload,
            write_bytecode=not request.here,
            health=env.health,
            vendor=env.vendor or None,
            devices=devices,
            cores=max(1, machine_cores() // (2 if request.beside_others else 1)),
            jobs=request.jobs,
        )

    def _suite_plan(self, name: str, earlier: Column) -> SuitePlan:
        suite = self._project.suites[name]
        workers = suite.workers if isinstance(suite.workers, int) else None
        is_one_test = self._request.only and not any("*" in p for p in self._request.only)
        is_short = workers is None and not durations.is_worth_workers(earlier, name)
        if suite.command or is_one_test or is_short:
            workers = 1
        return SuitePlan(name=name, workers=workers, **suite.model_dump(exclude={"workers"}))

    def _supervise(self, python: str, environ: dict[str, str], plan: Plan) -> None:
        echo = bool(plan.pytest_args)  # whoever passes -v or -s wants to see what pytest prints
        display = progress.Display(self._request.env, self._store.ledgers, plan.known, echo)
        with (
            tempfile.TemporaryFile("w+", errors="replace") as log,
            # Its own session, so that it outlives a kill of our group and ends its children.
            subprocess.Popen(
                [python, *entry("supervisor.main")],
                cwd=self._project.root,
                env=environ,
                stdin=subprocess.PIPE,
                stdout=log,
                stderr=log,
                start_new_session=True,
                text=True,
            ) as supervisor,
            contextlib.nullcontext() if display.bars.disable else display.bars,
        ):
            assert supervisor.stdin
            with contextlib.suppress(BrokenPipeError):  # its log says why
                print(plan.dumps(), file=supervisor.stdin, flush=True)
            while supervisor.poll() is None:
                with contextlib.suppress(subprocess.TimeoutExpired):
                    supervisor.wait(0.1)
                display.update()
            display.update()
            if supervisor.returncode:
                log.seek(0)
                said = last_lines(log.read(), 10) or f"exit code {supervisor.returncode}"
                raise Error(f"the runner stopped: {said}")


def is_ci() -> bool:
    return os.environ.get("CI", "").lower() not in ("", "0", "false")
