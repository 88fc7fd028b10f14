"""Patterns of test ids."""

import fnmatch

from hypothesis import given, settings
from hypothesis import strategies as st

from kernelgrid.model import test_ids
from kernelgrid.model.test_ids import Patterns, matches


@settings(derandomize=True, database=None)
@given(st.text("ab*[?", max_size=6), st.text("ab[?", max_size=8))
def test_only_the_star_is_special(pattern, name):
    plain = str.maketrans("[?", "xy")
    expected = fnmatch.fnmatchcase(name.translate(plain), pattern.translate(plain))
    assert matches(pattern, name) == expected


@settings(derandomize=True, database=None)
@given(st.lists(st.text("aab*", max_size=8)), st.text("ab", max_size=10))
def test_many_patterns_find_what_each_would(patterns, name):
    expected = [index for index, pattern in enumerate(patterns) if matches(pattern, name)]
    assert Patterns(patterns).fitting(name) == expected


def test_a_name_is_not_tried_against_every_pattern(monkeypatch):
    tried = []
    monkeypatch.setattr(test_ids, "matches", lambda *pair: tried.append(pair) or matches(*pair))
    patterns = Patterns(f"*::test_op_{number}[*" for number in range(1000))
    assert patterns.fitting("unit::t.py::test_op_777[a]") == [777]
    assert len(tried) < 20
