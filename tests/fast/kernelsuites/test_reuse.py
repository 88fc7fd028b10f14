"""The cache of references: when it is used, and that no state of it changes a verdict."""

import errno
import functools
import importlib
import os
import shutil
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import pytest
import torch

import kernelrefs.fused
from kernelgrid.model.facts import begin_notebook
from kernelrefs.budget import unit_roundoff
from kernelsuites import fused, norm, quant, sparse
from kernelsuites.backends import pytorch
from kernelsuites.engine import reuse, trees
from kernelsuites.engine.calls import Call, Kernel
from kernelsuites.engine.cases import Case
from kernelsuites.engine.shelf import FOLDER_VARIABLE, SIZE_VARIABLE, Shelf
from kernelsuites.engine.staging import same_bits
from kernelsuites.engine.trial import Trial

OP, DTYPE = fused.SWIGLU, torch.bfloat16
CASE = Case("large", shape=(512, 256), tier="full")
KEYS = [digit * 64 for digit in "abcd"]


@pytest.fixture(autouse=True)
def shelf(tmp_path, monkeypatch):
    monkeypatch.setenv(FOLDER_VARIABLE, str(tmp_path / "references"))
    monkeypatch.delenv(SIZE_VARIABLE, raising=False)
    return Shelf.configured()


def check(function=pytorch.swiglu):
    """Return the share of the budget, and whether the cache gave it."""
    notebook = begin_notebook()
    used = reuse.trial_of(OP, CASE, DTYPE).check(Kernel(function))
    return used, notebook.facts.properties.get("reference") == "cached"


def scaled(gate, up):
    return pytorch.swiglu(gate, up) * 1.03


def forge(shelf, change):
    check()
    key = reuse.key_of(OP, CASE, DTYPE)
    entry = shelf.get(key)
    entry["results"]["output"] = change(*entry["results"]["output"])
    shelf.put(key, entry)


def test_a_second_run_reuses_the_first_and_says_so():
    (first, was_cached), (second, is_cached) = check(), check()
    assert (was_cached, is_cached) == (False, True)
    assert second == pytest.approx(first, rel=1e-4)


def test_a_failure_is_worked_out_anew_from_the_same_output(shelf):
    with pytest.raises(AssertionError) as cold:
        check(scaled)
    assert not shelf.folder.exists()
    check()
    kernels = iter([scaled, pytorch.swiglu])
    with pytest.raises(AssertionError) as warm:
        check(lambda *args: next(kernels)(*args))
    assert str(warm.value) == str(cold.value)


def spoilt(kernel, fault):
    """Apply `fault` to a float32 copy of each floating-point output."""

    def change(path, x):
        return fault(x.float().clone()).to(x.dtype) if x.is_floating_point() else x

    return lambda *args, **kwargs: trees.mapped(kernel(*args, **kwargs), change)


def verdict(trial, kernel):
    """Return the share of the budget, or the complaint."""
    begin_notebook()
    try:
        return trial.check(Kernel(kernel))
    except AssertionError as error:
        return str(error)


@pytest.mark.parametrize(
    ("op", "options", "dtype"),
    [
        (fused.SWIGLU, {"special": True}, torch.bfloat16),
        (norm.LAYER_NORM_BACKWARD, {}, torch.float16),
        (sparse.SCREENED_SPMM, {}, torch.float32),
        (replace(quant.QUANTIZE_DYNAMIC, conventions={}), {"codes": torch.int8}, torch.float32),
    ],
    ids=["nan", "gradients", "float32", "scales"],
)
def test_each_verdict_is_the_one_without_a_cache(monkeypatch, op, options, dtype):
    monkeypatch.setattr(reuse, "_LARGE", 0)
    case, right = Case("large", tier="full", **options), getattr(pytorch, op.name)
    unit = unit_roundoff(dtype)
    faults = [
        *(functools.partial(torch.mul, other=1 + n * unit) for n in (0, 0.9, 1.1, 1.4, 2, 4, 30)),
        lambda x: x.index_fill_(-1, torch.tensor(x.shape[-1] - 1), 0),
        lambda x: x.index_fill_(0, torch.tensor(0), torch.nan),
        lambda x: x[1:],
    ]
    reuse.trial_of(op, case, dtype).check(Kernel(right))
    cold, warm = [], []
    for kernel in (spoilt(right, fault) for fault in faults):
        trial = reuse.trial_of(op, case, dtype)
        assert trial._is_reused
        cold.append(verdict(Trial(op, case, dtype), kernel))
        warm.append(verdict(trial, kernel))
    assert warm == [one if isinstance(one, str) else pytest.approx(one, rel=1e-3) for one in cold]
    assert not isinstance(cold[0], str)
    assert all(isinstance(one, str) for one in cold[-4:])


def test_a_wrong_reference_fails_no_right_kernel_and_is_replaced(shelf):
    forge(shelf, lambda exact, baseline: (2 * exact, 2 * baseline))
    assert [check()[1], check()[1]] == [False, True]


@pytest.mark.parametrize("exact_by", [1, 1.03])
def test_an_entry_with_a_wide_budget_passes_no_wrong_kernel(shelf, exact_by):
    forge(shelf, lambda exact, baseline: (exact_by * exact, 1.1 * baseline))
    with pytest.raises(AssertionError, match=r"scaled by 1\.03"):
        check(scaled)


@pytest.mark.parametrize(
    "damage",
    [
        lambda data: b"",
        lambda data: data[: len(data) // 2],
        lambda data: bytes(len(data)),
        lambda data: b"\xff" + data[1:],
        lambda data: data[:-999] + bytes([data[-999] ^ 1]) + data[-998:],
    ],
)
def test_a_damaged_entry_is_replaced(shelf, damage):
    first = check()
    (path,) = shelf.folder.iterdir()
    path.write_bytes(damage(path.read_bytes()))
    assert check() == first
    assert check()[1]


def test_an_entry_is_worthless_under_another_name(shelf):
    shelf.put(KEYS[0], [1])
    (path,) = shelf.folder.iterdir()
    path.rename(path.with_stem(KEYS[1]))
    assert shelf.get(KEYS[1]) is None


def test_a_folder_that_cannot_be_made_does_no_harm(shelf):
    shelf.folder.write_text("a file")
    assert [check()[1], check()[1]] == [False, False]


def test_a_full_disk_is_left_as_it_was(shelf, monkeypatch):
    def refuse(*args):
        raise OSError(errno.ENOSPC, "No space left on device")

    with monkeypatch.context() as patch:
        patch.setattr(os, "replace", refuse)
        check()
    usage = shutil.disk_usage(shelf.folder)
    monkeypatch.setattr(shutil, "disk_usage", lambda _: usage._replace(free=2_000_000))
    check()
    assert list(shelf.folder.iterdir()) == []


def test_the_entry_used_longest_ago_goes_first_and_other_files_stay(shelf):
    small = replace(shelf, most_bytes=2500)
    for age, key in enumerate(KEYS[:2]):
        small.put(key, torch.zeros(250))
        os.utime(small.folder / f"{key}.reference", (age, age))
    (small.folder / "notes.reference").write_text("mine" * 1000)
    small.get(KEYS[0])
    small.put(KEYS[2], torch.zeros(250))
    small.put(KEYS[3], torch.zeros(1000))
    assert {path.stem for path in small.folder.iterdir()} == {KEYS[0], KEYS[2], "notes"}


def test_writers_and_readers_at_once_see_only_whole_entries(shelf):
    small = replace(shelf, most_bytes=1_000_000)

    def put_and_get(number):
        small.put(KEYS[number % 4], torch.full((100_000,), number))
        return small.get(KEYS[number % 4])

    with ThreadPoolExecutor(8) as pool:
        found = [x for x in pool.map(put_and_get, range(64)) if x is not None]
    assert found
    assert all(len(x) == 100_000 and x.min() == x.max() for x in found)


def test_writers_that_count_on_the_same_room_stay_within_the_size(shelf, monkeypatch):
    small, rename = replace(shelf, most_bytes=1500), os.replace

    def finish_beside_another(*paths):
        rename(*paths)
        (small.folder / f"{KEYS[1]}.reference").write_bytes(bytes(1000))

    monkeypatch.setattr(os, "replace", finish_beside_another)
    small.put(KEYS[0], torch.zeros(250))
    assert len(list(small.folder.iterdir())) == 1


def test_a_lowered_size_holds_even_if_nothing_new_fits(shelf):
    shelf.put(KEYS[0], torch.zeros(250))
    replace(shelf, most_bytes=500).put(KEYS[1], torch.zeros(250))
    assert list(shelf.folder.iterdir()) == []


def test_the_size_switches_it_off_or_is_refused(shelf, monkeypatch):
    monkeypatch.setenv(SIZE_VARIABLE, "0")
    check()
    assert not shelf.folder.exists()
    monkeypatch.setenv(SIZE_VARIABLE, "lots")
    with pytest.raises(ValueError, match=f"{SIZE_VARIABLE} is 'lots'"):
        check()


def test_the_key_follows_all_that_the_results_depend_on(monkeypatch):
    def key(op=OP, dtype=DTYPE, name="large", **options):
        return reuse.key_of(op, Case(name, **options), dtype)

    keys = [key(), key(fused.GEGLU), key(dtype=torch.float16), key(name="other")]
    keys += [key(size=2), key(draws=2), key(replace(OP, inputs=functools.partial(OP.inputs)))]
    assert key() == keys[0]
    for module in ("kernelrefs.steps", "kernelsuites.scores", "kernelsuites.engine.cases"):
        assert module in reuse._SOURCES
        monkeypatch.setitem(reuse._SOURCES, module, "edited")
        keys.append(key())
    monkeypatch.setattr(np, "__version__", "99.0.0")
    keys.append(key())
    monkeypatch.setattr(kernelrefs.fused, "silu", torch.nn.functional.silu)
    keys.append(key())
    monkeypatch.setattr(torch, "rsqrt", None)  # which this op does not call
    assert key() == keys[-1]
    assert None not in keys
    assert len(set(keys)) == len(keys)


def test_the_sources_are_read_by_content_and_an_editors_lock_is_passed_over(tmp_path, monkeypatch):
    monkeypatch.setattr(kernelrefs, "__file__", str(tmp_path / "__init__.py"))
    (tmp_path / "steps.py").write_text("STEP = 1")
    before = reuse._sources()
    (tmp_path / ".#steps.py").symlink_to("someone@somewhere.123")
    assert reuse._sources() == before
    (tmp_path / "steps.py").write_text("STEP = 2")
    assert reuse._sources() != before


def test_another_torch_shares_an_entry_only_if_it_computes_alike(monkeypatch):
    check()
    monkeypatch.setattr(torch, "__version__", "9.9.9")
    assert check()[1]
    monkeypatch.setattr(torch, "sigmoid", lambda x: 1 / (1 + (-x).exp()))
    assert not check()[1]


def test_what_a_user_wrote_is_never_cached():
    @functools.wraps(OP.reference)
    def wrapped(gate, up):
        return gate * up

    for op in (replace(OP, reference=wrapped), replace(OP, inputs=lambda draw: Call())):
        assert reuse.key_of(op, CASE, DTYPE) is None
    assert reuse.key_of(OP, Case("large", mean=torch.ones(256)), DTYPE) is None


@pytest.mark.parametrize(
    "suite",
    [
        "fused",
        "sparse",
        "vae",
        "attention",
        "gdn",
        "norm",
        "rope",
        "loss",
        "conv1d",
        "quant",
        "paged",
    ],
)
def test_each_built_in_op_has_a_key_and_its_calls_come_back_whole(shelf, suite):
    tests = vars(importlib.import_module(f"kernelsuites.{suite}")).values()
    for op in (test.op for test in tests if hasattr(test, "op")):
        case, dtype = op.cases_in("smoke")[1]
        call = Trial(op, case, dtype).calls[0]
        key = reuse.key_of(op, case, dtype)
        shelf.put(key, (call.args, call.kwargs))
        args, kwargs = shelf.get(key)
        for x, y in zip(call.leaves.values(), Call(*args, **kwargs).leaves.values(), strict=True):
            assert same_bits(x, y) if isinstance(x, torch.Tensor) else x == y
