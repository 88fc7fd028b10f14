"""Keeps a process on the devices that it has locked, although a conftest.py may pick others."""

from __future__ import annotations

import contextlib
import os
import sys
from collections.abc import Generator, Mapping
from typing import Any

import pytest

from kernelgrid.hardware import VENDORS
from kernelgrid.hardware.device_files import Sightings, has_open, node_pattern, open_sightings
from kernelgrid.hardware.probing import NotFound
from kernelgrid.protocol.events import Remarked
from kernelgrid.protocol.plan import Job, environ_with
from kernelgrid.runner.plugin.recorder import Recorder
from kernelgrid.runner.plugin.shared_fixtures import named_fixtures

_HIDES_ALL = ("", "-1")  # which asks for the CPU, and the evidence then says so


class SlotGuard:
    def __init__(self, job: Job, recorder: Recorder, log: str) -> None:
        assert job.plan.vendor
        self._vendor = VENDORS[job.plan.vendor]
        self._recorder = recorder
        self._nodes = node_pattern(self._vendor.DEVICE_FILES)
        self._slot = {name: os.environ.get(name) for name in self._vendor.select(["0"])}
        self._accepted = self._slot
        self._locks: dict[tuple[str | None, ...], set[str]] = {}
        self._sightings = open_sightings(log)
        self._was_open = False  # on its own slot; a change then only reaches its children
        self._test: pytest.Item | None = None
        # An SDK may read the variable as it is imported, a line after it was set.
        sys.meta_path.insert(0, self)

    def find_spec(self, *_: object, **__: object) -> None:
        """Python calls this before each import, until the tests begin. It finds no module."""
        self._check()

    def pytest_collectstart(self) -> None:
        self._check()

    def pytest_collection_finish(self) -> None:
        if self in sys.meta_path:
            sys.meta_path.remove(self)

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_setup(self, item: pytest.Item) -> None:
        self._test = item
        self._check()
        with contextlib.suppress(OSError):  # a test may have closed anything
            self._was_open = bool(Sightings.read(self._sightings).own)

    @pytest.hookimpl(wrapper=True)
    def pytest_fixture_setup(
        self, fixturedef: Any, request: pytest.FixtureRequest
    ) -> Generator[None, object, object]:
        value = yield
        # A test that asks for such a change by name may be testing how the variable is read.
        if request.scope != "function" or fixturedef.argname not in named_fixtures(self._test):
            self._check()
        return value

    def _check(self) -> None:
        current = {name: os.environ.get(name) for name in self._slot}
        if current == self._accepted:
            return
        self._accepted = current  # also so that the imports below do not come back here
        changes = {name: value for name, value in current.items() if value != self._slot[name]}
        if any(value in _HIDES_ALL for value in changes.values()):
            return
        ours, theirs = self._locks_under(self._slot), self._locks_under(current)
        if theirs and theirs < ours:
            return  # a part of its slot
        self._put_back()
        if theirs != ours:
            self._explain(changes)

    def _put_back(self) -> None:
        self._accepted = self._slot
        for name, value in self._slot.items():
            if value is None:
                os.environ.pop(name, None)
            else:
                os.environ[name] = value

    def _explain(self, changes: Mapping[str, str | None]) -> None:
        what = (
            f"the tests change {', '.join(changes)}, to devices that their process has not locked"
        )
        if self._was_open or not has_open("self", self._nodes):
            self._recorder.add(Remarked(f"{what}, so it was put back"))
        else:
            self._recorder.give_up(
                f"{what}, and have opened one. kernelgrid gives each process its device, so leave "
                "that variable alone if it is set."
            )

    def _locks_under(self, variables: Mapping[str, str | None]) -> set[str]:
        """The hardware that a process with these variables would use."""
        key = tuple(variables.values())
        if key not in self._locks:
            try:
                devices = self._vendor.find_devices(environ_with(variables))
            except NotFound:
                devices = []
            self._locks[key] = {name for device in devices for name in device.locks}
        return self._locks[key]
