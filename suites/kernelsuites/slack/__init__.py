"""A pytest plugin that audits the tolerances of unchanged tests. It changes no verdict.

PYTEST_DONT_REWRITE, since it has no asserts, and may be imported before pytest asks for it.
"""

from __future__ import annotations

import pytest

from kernelsuites.slack.auditor import Auditor
from kernelsuites.slack.summary import Summary

_AUDITOR = "kernelsuites.slack.auditor"
_RUNNER = "kernelgrid.runner.plugin.main"


def pytest_load_initial_conftests(early_config: pytest.Config) -> None:
    _start(early_config)  # a conftest.py may import a comparison by name


def pytest_configure(config: pytest.Config) -> None:
    _start(config)  # if it was a conftest.py that asked for the plugin
    # kernelgrid has its own list, and would search this one for `fail-on`.
    if not config.pluginmanager.has_plugin(_RUNNER):
        config.pluginmanager.register(Summary())


def _start(config: pytest.Config) -> None:
    if not config.pluginmanager.has_plugin(_AUDITOR):
        auditor = Auditor()
        config.pluginmanager.register(auditor, _AUDITOR)
        config.add_cleanup(auditor.close)
