"""The first job of a run: do the imports work, and does the SDK see the device?"""

from __future__ import annotations

import importlib
import os
import traceback

from kernelgrid.hardware import VENDORS, triton_host
from kernelgrid.hardware.probing import Mismatch
from kernelgrid.hardware.signals import TRITON_INTERPRETER
from kernelgrid.model.words import State
from kernelgrid.protocol.events import Checked, Checking
from kernelgrid.protocol.journal import Journal
from kernelgrid.protocol.plan import Job, Plan
from kernelgrid.runner.spawn.preloading import writing_bytecode

_XDIST = ("xdist.plugin", "xdist.dsession")


def check_environment(job: Job) -> None:
    """Before each step, journal the state that stands if the step never returns."""
    journal = Journal(job.journal)
    try:
        with writing_bytecode(job.plan.write_bytecode):
            _check_imports(job.plan, journal)
            is_confirmed = _confirm_device(job.plan, journal)
            _check_triton(job.plan, journal)
    except Mismatch as mismatch:
        journal.add(Checked(error=str(mismatch)))
    except Exception as error:
        journal.add(Checked(error="".join(traceback.format_exception_only(error)).strip()))
    else:
        journal.add(Checked(is_confirmed=is_confirmed))


def _check_imports(plan: Plan, journal: Journal) -> None:
    modules = [*plan.preload, *plan.imports]
    if any(suite.pytest is not None for suite in plan.suites):
        modules = ["pytest", *modules]
    if plan.health:
        modules.append(plan.health.partition(":")[0])
    for module in modules:
        journal.add(Checking(State.INSTALL_FAILED, f"import {module}"))
        _really_import(module)
    if plan.write_bytecode:
        for module in _XDIST:
            importlib.import_module(module)


def _really_import(name: str) -> None:
    module = importlib.import_module(name)
    folders = list(getattr(module, "__path__", ()))
    if not getattr(module, "__file__", None) and folders == [os.path.abspath(name)]:
        raise ModuleNotFoundError(f"it is not installed; {name}/ here is only a folder")


def _confirm_device(plan: Plan, journal: Journal) -> bool:
    if not plan.vendor:
        return True
    journal.add(Checking(State.MISMATCH, "asking the SDK for the device"))
    return VENDORS[plan.vendor].confirm(plan.devices[0].arch)


def _check_triton(plan: Plan, journal: Journal) -> None:
    """Only where it is named: a GPU build of torch brings Triton to those who never use it."""
    if plan.claims_device and "triton" in plan.imports and not TRITON_INTERPRETER.is_on:
        journal.add(Checking(State.INSTALL_FAILED, "Triton needs a C compiler"))
        triton_host.check_compiler()
