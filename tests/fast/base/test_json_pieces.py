"""The pieces add up to what the encoder gives for the whole."""

import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from kernelgrid.base.batches import batches
from kernelgrid.base.json_pieces import LazyObject, json_pieces

ENCODERS = [json.JSONEncoder(), json.JSONEncoder(separators=(",", ":"), ensure_ascii=False)]
values = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(),
    lambda inner: st.lists(inner) | st.tuples(inner) | st.dictionaries(st.text(), inner),
    max_leaves=10,
)


@settings(derandomize=True, database=None, deadline=None, max_examples=60)
@given(values, st.sampled_from(ENCODERS))
def test_any_value(value, encoder):
    assert "".join(json_pieces(value, encoder)) == encoder.encode(value)


@pytest.mark.parametrize("encoder", ENCODERS)
@pytest.mark.parametrize("size", [0, 1, 199, 200, 201, 400, 1001])
def test_long_lists_and_lazy_objects(encoder, size):
    entries = {f'"{number}': [number, {}] for number in range(size)}
    inner = {"object": LazyObject(iter(entries.items())), "list": iter(entries)}
    lazy = {"list": list(entries), "inner": inner}
    whole = {"list": list(entries), "inner": {"object": entries, "list": list(entries)}}
    assert "".join(json_pieces(lazy, encoder)) == encoder.encode(whole)


def test_a_lazy_object_is_made_only_as_it_is_written():
    numbers = iter(range(10_000))
    pieces = json_pieces(LazyObject((str(n), n) for n in numbers), ENCODERS[0])
    assert (next(pieces) + next(pieces)).startswith('{"0": 0, ')
    assert next(numbers) < 1000


def test_the_last_batch_has_what_is_left():
    assert list(batches("abcde", 2)) == [["a", "b"], ["c", "d"], ["e"]]
    assert list(batches("", 2)) == []
