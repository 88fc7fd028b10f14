"""What every call pays for as it starts."""

import subprocess
import sys

import pytest


@pytest.mark.parametrize(
    ("module", "needless"),
    [
        ("sessions", {"rich", "junitparser", "kernelgrid.matrix", "kernelgrid.protocol"}),
        ("commands.run", {"bs4", "tomlkit"}),
        ("runner.supervisor.main", {"pytest"}),
    ],
)
def test_a_way_in_imports_nothing_slow_that_it_may_not_need(module, needless):
    code = f"import sys, kernelgrid.{module}; print(*sys.modules)"
    imported = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not needless.intersection(imported)
