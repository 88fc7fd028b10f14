"""Fits the user's options to a run that may take several processes."""

from __future__ import annotations

import os
import sys
from collections.abc import Generator
from typing import Any

import pytest

from kernelgrid.protocol.events import Configured, StepKind
from kernelgrid.protocol.plan import Job
from kernelgrid.runner.plugin.recorder import Recorder
from kernelgrid.runner.plugin.workers import Workers


class Options:
    def __init__(self, job: Job, recorder: Recorder, workers: Workers | None) -> None:
        """`workers` is None in a worker."""
        self._job = job
        self._recorder = recorder
        self._workers = workers
        # Installed plugins come next, and pytest would rewrite them at every start.
        self._users_setting = sys.dont_write_bytecode
        sys.dont_write_bytecode &= not job.plan.write_bytecode

    @pytest.hookimpl(wrapper=True)
    def pytest_load_initial_conftests(self) -> Generator[None, Any, Any]:
        sys.dont_write_bytecode = self._users_setting
        return (yield)

    @pytest.hookimpl(wrapper=True)
    def pytest_cmdline_main(self, config: pytest.Config) -> Generator[None, Any, Any]:
        option = config.option
        option.continue_on_collection_errors = True
        if self._workers:
            self._workers.configure(option)
            xml = getattr(option, "xmlpath", None) or ""
            xml = xml and os.path.abspath(os.path.expanduser(os.path.expandvars(xml)))
            on_each = getattr(option, "dist", "") == "each"
            unasked, count = self._workers.are_unasked, getattr(option, "numprocesses", 0)
            self._recorder.add(Configured(option.maxfail or 0, xml, on_each, unasked, count))
        if self._job.is_repeat:
            option.lf = False  # it would hide the tests that passed last time
        if self._job.round:
            option.maxfail = 0  # each of these tests is owed its further try
        elif option.maxfail:
            option.maxfail = max(1, option.maxfail - self._job.failures)
        code = yield
        self._recorder.begin(StepKind.EXIT, code=0 if self._recorder.is_worker else int(code))
        return code
