"""Writes the plan that the runner is given."""

from __future__ import annotations

import os

from kernelgrid.config.project import Project
from kernelgrid.config.schema import Env
from kernelgrid.config.sharing import per_device
from kernelgrid.hardware import VENDORS
from kernelgrid.hardware.locks import machine_cores
from kernelgrid.model.column import Column
from kernelgrid.model.device import Device
from kernelgrid.model.known_failures import Known
from kernelgrid.model.shards import Share
from kernelgrid.model.words import Evidence
from kernelgrid.protocol.journal import ENVIRONMENT
from kernelgrid.protocol.plan import Choice, Plan, SuitePlan
from kernelgrid.running import scheduling
from kernelgrid.running.request import Request
from kernelgrid.storage.journal_folder import OpenJournals


def make_plan(
    project: Project,
    request: Request,
    journals: OpenJournals,
    *,
    share: Share,
    timings: Column,
    devices: list[Device],
    known: list[Known],
    write_bytecode: bool,
) -> Plan:
    """`timings` has the results that tell how long each test takes."""
    env = project.env(request.env)
    names = sorted(journals.ledger.suites, key=lambda name: -scheduling.seconds(timings, name))
    addopts = "" if "PYTEST_ADDOPTS" in env.env else os.environ.get("PYTEST_ADDOPTS", "")
    choice = Choice(
        request.pytest_args, request.only, addopts, str(request.typed_in), request.repeat
    )
    return Plan(
        env=request.env,
        journal=journals.journals[ENVIRONMENT].address,
        locks=str(request.state_folder / "locks"),
        suites=[
            _suite_plan(project, request.env, choice, journals, name, timings) for name in names
        ],
        choice=choice,
        share=share,
        known=known,
        imports=env.after_plugins([*env.imports, *env.plugins]),
        preload=env.after_plugins(env.preload),
        plugins=env.plugins,
        write_bytecode=write_bytecode,
        health=env.health,
        vendor=env.vendor or None,
        devices=devices,
        cores=max(1, machine_cores() // 2) if request.beside_others else machine_cores(),
        jobs=request.jobs,
        claims_device=env.claimed_evidence is Evidence.DEVICE,
        probe=env.probe or "",
    )


def _suite_plan(
    project: Project, env: str, choice: Choice, journals: OpenJournals, name: str, timings: Column
) -> SuitePlan:
    suite = project.suites[name]
    workers = suite.workers if isinstance(suite.workers, int) else None
    why_not_shared = _why_not_shared(project.env(env))
    sharers = 1 if why_not_shared else per_device(project.env(env), suite)
    configured = project.pytest_arguments(env, name)
    arguments = [*(configured or ()), *choice.arguments]
    is_asked = workers or any(word.startswith(("-n", "--numprocesses")) for word in arguments)
    # A failure in workers that nobody asked for is set aside, and repeats are there to count it.
    is_worth_it = choice.repeat == 1 and scheduling.may_have_workers(timings, name)
    is_wanted = is_asked or sharers > 1 or is_worth_it
    if suite.command or choice.is_one_test or not is_wanted:
        workers = 1
    return SuitePlan(
        name=name,
        journal=journals.journals[name].address,
        pytest=configured,
        command=suite.command,
        timeout=suite.timeout,
        workers=workers,
        devices=suite.devices,
        retries=suite.retries,
        fail_on=suite.fail_on,
        cases=suite.cases,
        junit=suite.junit,
        fail_on_thread_error=suite.fail_on_thread_error,
        fail_on_returned_false=suite.fail_on_returned_false,
        per_device=sharers,
        why_not_shared=why_not_shared,
    )


def _why_not_shared(env: Env) -> str:
    if not env.hardware:
        return ""
    if env.tier == "perf":
        return "The perf tier takes timings, so its processes never share a device"
    return VENDORS[env.vendor].WHY_NOT_SHARED
