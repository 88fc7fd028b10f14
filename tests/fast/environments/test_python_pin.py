"""The key `python`, against the interpreter that is really there."""

import pytest

from kernelgrid.config.schema import Env
from kernelgrid.environments.pins import check_python
from kernelgrid.model.words import CannotRun


@pytest.mark.parametrize(
    ("declared", "fitting", "other"),
    [
        ("3.1", "3.1.4", "3.12.1"),
        (">=3.12,<3.15", "3.14.0rc1", "3.11.7"),
        (">=3.12, <3.15", "3.12.0", "3.15.1"),
    ],
)
def test_a_version_or_a_range_is_held_to(declared, fitting, other):
    check_python(Env(python=declared), fitting)
    with pytest.raises(CannotRun, match=f"{declared} is declared, but this is {other}"):
        check_python(Env(python=declared), other)
    for unversioned in ("", "/opt/venv/bin/python", "pypy"):
        check_python(Env(python=unversioned), other)
