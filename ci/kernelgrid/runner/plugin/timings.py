"""Keeps tests that measure time away from workers, and records pytest-benchmark's times."""

from __future__ import annotations

from collections.abc import Generator
from typing import Any

import pytest

from kernelgrid.model.facts import notebook
from kernelgrid.model.timing import SPREAD, TIME
from kernelgrid.protocol.plan import Job

MARK = "kernelgrid_alone"
ON_EACH = "kernelgrid_on_each"  # in a worker's input: whether --dist=each was given
_BENCHMARK_FIXTURES = {"benchmark", "benchmark_weave"}


class BenchmarkTimes:
    """Gives a test the median and the spread that its `benchmark` fixture has measured."""

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_call(self, item: pytest.Item) -> Generator[None, None, None]:
        yield
        fixture = getattr(item, "funcargs", {}).get("benchmark")
        # There is none if it is switched off, was never called, or is another plugin's fixture.
        stats = getattr(getattr(fixture, "stats", None), "stats", None)
        has_own_time = TIME in notebook().facts.properties or TIME in dict(item.user_properties)
        if has_own_time or not getattr(stats, "data", None):
            return
        notebook().note(**_figures(stats))


def _figures(stats: Any) -> dict[str, str]:
    seconds = {TIME: stats.median} | ({SPREAD: stats.iqr} if stats.rounds > 1 else {})
    return {name: f"{value * 1e6:.5g}" for name, value in seconds.items()}


def is_benchmark(item: pytest.Item) -> bool:
    """Whether it is pytest-benchmark's, which switches itself off in a worker."""
    return not _BENCHMARK_FIXTURES.isdisjoint(getattr(item, "fixturenames", ()))


def set_aside(session: pytest.Session, job: Job) -> list[pytest.Item]:
    """In a worker, take out the tests that can only be timed in a process of their own."""
    given = getattr(session.config, "workerinput", {})
    is_shared = job.shares_devices and given.get("workercount", 1) > job.held
    if given.get(ON_EACH) and not is_shared:
        return []  # one process would not be the same test
    # Without a device, what workers share is the host.
    must_leave = _must_be_alone if is_shared or not job.plan.vendor else is_benchmark
    aside = dict.fromkeys(filter(must_leave, session.items))
    session.items[:] = [item for item in session.items if item not in aside]
    return list(aside)


def _must_be_alone(item: pytest.Item) -> bool:
    if is_benchmark(item) or item.get_closest_marker(MARK):
        return True
    # `kernel_test` also runs under plain pytest, which would not know the mark. So its function
    # has an attribute of that name instead, which tells from the parameters.
    decide = getattr(getattr(item, "function", None), MARK, None)
    return bool(decide and decide(getattr(getattr(item, "callspec", None), "params", {})))
