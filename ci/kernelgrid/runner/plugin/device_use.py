"""Observes each test of a `device` column, to find out whether it used the device."""

from __future__ import annotations

import contextlib
import pkgutil
import time
from collections.abc import Generator
from dataclasses import replace
from typing import Any

import pytest

from kernelgrid.base.syscalls import real
from kernelgrid.hardware import VENDORS
from kernelgrid.hardware.device_files import Sightings, has_open, node_pattern, open_sightings
from kernelgrid.hardware.evidence import Observations, evidence_from
from kernelgrid.hardware.signals import Counted, Sight, Signal, Work, loaded
from kernelgrid.model.facts import notebook
from kernelgrid.model.words import Evidence, Proof
from kernelgrid.protocol.plan import Job
from kernelgrid.runner.plugin.shared_fixtures import named_fixtures

_clock = time.monotonic  # by name, since tests patch the module


class DeviceUse:
    """A test's turn is its call and its own fixtures. Shared fixtures and teardown are not."""

    def __init__(self, job: Job, log: str) -> None:
        assert job.suite
        assert job.plan.vendor
        self._plan = job.plan
        self._vendor = VENDORS[job.plan.vendor]
        self._signals = self._vendor.signals(job.suite.devices)
        self._probe = Counted(self._read_probe, Proof.LAUNCH)
        self._nodes = node_pattern(self._vendor.DEVICE_FILES)
        self._sightings = open_sightings(log)
        self._fixtures_on_device: set[str] = set()
        self._seen: Observations | None = None  # None between tests
        self._since = 0.0
        self._pid = real.getpid()

    def _read_probe(self) -> float | Sight:
        return float(pkgutil.resolve_name(self._plan.probe)()) if self._plan.probe else Sight.ABSENT

    @pytest.hookimpl(wrapper=True, trylast=True)
    def pytest_runtest_setup(self, item: pytest.Item) -> Generator[None, None, None]:
        self._seen = self._no_observations()
        self._start()
        try:
            yield
        except BaseException:  # there will be no call
            self._finish(item)
            raise
        self._stop(self._seen)

    @pytest.hookimpl(wrapper=True)
    def pytest_fixture_setup(
        self, fixturedef: Any, request: pytest.FixtureRequest
    ) -> Generator[None, object, object]:
        test = self._seen
        if request.scope == "function" or not test:
            return (yield)
        self._stop(test)
        fixture = self._seen = self._no_observations()
        self._start()
        try:
            return (yield)
        finally:
            self._stop(fixture)
            self._look_at_own_files(fixture)
            if evidence_from(fixture).proof:
                self._fixtures_on_device.add(fixturedef.argname)
            self._seen = test
            self._start()

    @pytest.hookimpl(wrapper=True, trylast=True)
    def pytest_runtest_call(self, item: pytest.Item) -> Generator[None, None, None]:
        self._start()  # anew, since a fixture may have imported a stack
        try:
            yield
        finally:
            self._finish(item)

    def _finish(self, item: pytest.Item) -> None:
        seen, self._seen = self._seen or self._no_observations(), None
        self._stop(seen)
        self._look_at_own_files(seen)
        # Work in place on a shared fixture's tensors allocates nothing.
        seen.may_be_hidden |= self._asks_for_a_fixture_on_device(item)
        self._write_down(seen)

    def _no_observations(self) -> Observations:
        return Observations(is_confirmed=self._plan.is_confirmed)

    def _start(self) -> None:
        self._since = _clock()
        for signal in (self._probe, *self._signals):
            with contextlib.suppress(Exception):  # observing never fails a test
                signal.start()

    def _stop(self, seen: Observations) -> None:
        """Add what has happened since `_start` to `seen`."""
        probe = _stopped(self._probe)
        seen.probe = seen.probe if isinstance(seen.probe, Work) else probe
        earlier_work = [
            one for one in seen.signals if isinstance(one, Work) or one is Sight.INTERPRETED
        ]
        seen.signals = [*earlier_work, *map(_stopped, self._signals)]
        for stand_in in self._vendor.STAND_INS:
            if stand_in.is_on and not seen.is_stand_in_loaded:
                seen.stand_in, seen.is_stand_in_loaded = stand_in, bool(loaded(stand_in.module))
        seen.has_uncounted_stack = any(map(loaded, self._vendor.UNCOUNTED_STACKS))
        try:
            self._read_sightings(seen)
        except OSError:  # a test may have closed anything
            seen.may_be_hidden = True

    def _read_sightings(self, seen: Observations) -> None:
        sightings = Sightings.read(self._sightings)
        seen.is_open |= sightings.own >= self._since
        seen.may_be_hidden |= sightings.has_unseen(self._since)
        if real.getpid() == self._pid:  # under pytest-forked, the keeper takes us for a child
            seen.is_open_in_new_child |= sightings.newcomer >= self._since
            seen.is_open_in_old_child |= sightings.has_descendant(self._since)

    def _look_at_own_files(self, seen: Observations) -> None:
        """A quick test falls between two of the keeper's looks. This costs most, so is last."""
        if not seen.is_open and not evidence_from(seen).proof:
            try:
                seen.is_open = has_open("self", self._nodes)
            except OSError:  # a test may have used up all descriptors
                seen.may_be_hidden = True

    def _asks_for_a_fixture_on_device(self, item: pytest.Item) -> bool:
        on_device = self._fixtures_on_device
        return bool(on_device) and not on_device.isdisjoint(named_fixtures(item))

    def _write_down(self, seen: Observations) -> None:
        facts = evidence_from(seen)
        said = notebook().facts
        if facts.evidence is Evidence.HOST and said.properties.get("device", "cpu") != "cpu":
            facts = replace(facts, evidence=Evidence.UNVERIFIED)  # its backend says otherwise
        notebook().facts = said | facts


def _stopped(signal: Signal) -> Work | Sight:
    try:
        return signal.stop()
    except Exception:  # observing never fails a test
        return Sight.BLIND
