"""Patterns of test ids."""

import fnmatch

from hypothesis import given, settings
from hypothesis import strategies as st

from kernelgrid.base.text import matches


@settings(derandomize=True, database=None)
@given(st.text("ab*[?", max_size=6), st.text("ab[?", max_size=8))
def test_only_the_star_is_special(pattern, name):
    plain = str.maketrans("[?", "xy")
    expected = fnmatch.fnmatchcase(name.translate(plain), pattern.translate(plain))
    assert matches(pattern, name) == expected
