"""Gives a suite paths of its own, where `addopts` would make suites side by side share one."""

from __future__ import annotations

import os
from collections.abc import Generator
from pathlib import Path
from typing import Any

import pytest

from kernelgrid.protocol.plan import Job


class ScratchPaths:
    """Only for a process that is no worker, since workers get their paths from it."""

    def __init__(self, job: Job) -> None:
        assert job.suite
        self._suite = job.suite.name
        self._folder = f"{job.plan.env}{job.plan.share.shard.suffix}"
        self._has_neighbours = sum(suite.pytest is not None for suite in job.plan.suites) > 1

    @pytest.hookimpl(wrapper=True)
    def pytest_load_initial_conftests(
        self, early_config: pytest.Config
    ) -> Generator[None, Any, Any]:
        early = vars(early_config.known_args_namespace)  # pytest-cov starts this soon
        if self._has_neighbours and early.get("cov_source") and not early.get("cov_append"):
            os.environ["COVERAGE_FILE"] = (
                f"{os.environ.get('COVERAGE_FILE', '.coverage')}.{self._suite}"
            )
        return (yield)

    @pytest.hookimpl(wrapper=True)
    def pytest_cmdline_main(self, config: pytest.Config) -> Generator[None, Any, Any]:
        option = config.option
        if getattr(option, "basetemp", None):  # which pytest empties as it starts
            parent = Path(option.basetemp, self._folder)
            parent.mkdir(parents=True, exist_ok=True)
            option.basetemp = str(parent / self._suite)
        if self._has_neighbours and hasattr(option, "log_file"):
            log = Path(option.log_file or config.getini("log_file") or os.devnull)
            if log.is_file() or not log.exists():
                option.log_file = str(log.with_name(f"{log.stem}.{self._suite}{log.suffix}"))
        return (yield)
