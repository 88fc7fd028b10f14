"""Keeps tests that measure time away from workers that share a device."""

from __future__ import annotations

import pytest

from kernelgrid.protocol.plan import Job

MARK = "kernelgrid_alone"
_BENCHMARK_FIXTURES = {"benchmark", "benchmark_weave"}


def is_benchmark(item: pytest.Item) -> bool:
    """Whether it is pytest-benchmark's, which switches itself off in a worker."""
    return not _BENCHMARK_FIXTURES.isdisjoint(getattr(item, "fixturenames", ()))


def set_aside(session: pytest.Session, job: Job) -> list[pytest.Item]:
    """In a worker that shares its device, take out the tests that must have it to themselves."""
    workers = getattr(session.config, "workerinput", {}).get("workercount", 1)
    if not job.shares_devices or workers <= job.held:
        return []
    aside = dict.fromkeys(filter(_must_be_alone, session.items))
    session.items[:] = [item for item in session.items if item not in aside]
    return list(aside)


def _must_be_alone(item: pytest.Item) -> bool:
    if is_benchmark(item) or item.get_closest_marker(MARK):
        return True
    # `kernel_test` also runs under plain pytest, which would not know the mark. So its function
    # has an attribute of that name instead, which tells from the parameters.
    decide = getattr(getattr(item, "function", None), MARK, None)
    return bool(decide and decide(getattr(getattr(item, "callspec", None), "params", {})))
