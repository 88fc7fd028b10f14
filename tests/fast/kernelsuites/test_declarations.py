"""What a backend is excused from when it declares a factor or undefined rows, and what not."""

import ctypes
import sys
import types

import pytest
import torch

from kernelgrid.model.facts import begin_notebook
from kernelrefs.budget import TooLoose
from kernelrefs.sparse import expand_mask
from kernelsuites import attention, fused, sparse
from kernelsuites.backends import pytorch
from kernelsuites.backends.autograd import backward_of
from kernelsuites.engine.cases import Draw

VARLEN = attention.test_varlen_attention
FORWARD, BACKWARD = sparse.test_block_sparse_attention, sparse.test_block_sparse_attention_backward


@pytest.fixture
def backend(monkeypatch):
    module = types.ModuleType("mine")
    monkeypatch.setitem(sys.modules, "mine", module)
    monkeypatch.setenv("KERNELGRID_BACKEND", "mine")
    yield module
    begin_notebook()


def run(test, name, dtype=torch.float16):
    """Runs one id of a suite's test, and returns the properties of its result."""
    (case,) = test.op.only(cases=[name]).cases
    notebook = begin_notebook()
    test(case, dtype)
    return notebook.facts.properties


def noisy(gate, up):
    right = torch.nn.functional.silu(gate.float()) * up.float()
    signs = 1 - 2 * (torch.arange(right.shape[1]) % 2)
    return (right * (1 + 4e-3 * signs)).to(gate.dtype)


def test_a_factor_widens_one_op_in_one_dtype_and_is_shown(backend):
    backend.swiglu, backend.geglu = noisy, pytorch.geglu
    backend.BUDGET_FACTOR = {("geglu", "float16"): 32, ("swiglu", "bfloat16"): 32}
    with pytest.raises(AssertionError, match="times the error budget"):
        run(fused.test_swiglu, "33x127")
    results = {}
    for factor in (8, 16):
        backend.BUDGET_FACTOR = {("swiglu", "float16"): factor}
        results[factor] = run(fused.test_swiglu, "33x127")
    assert results[8]["budget_factor"] == "8"
    used = [float(result["budget_used"]) for result in results.values()]
    assert used[0] == pytest.approx(2 * used[1], rel=0.01)


@pytest.mark.parametrize("gain", [0, 0.95])
def test_the_largest_factor_still_fails_zeros_and_a_small_gain(backend, gain):
    backend.swiglu = lambda gate, up: gain * pytorch.swiglu(gate, up)
    backend.BUDGET_FACTOR = {("swiglu", "bfloat16"): 32}
    with pytest.raises(AssertionError, match="times the error budget"):
        run(fused.test_swiglu, "33x127", torch.bfloat16)


def test_a_factor_that_would_pass_zeros_is_refused(backend):
    backend.block_sparse_attention_backward = pytorch.block_sparse_attention_backward
    run(BACKWARD, "high-logits", torch.bfloat16)
    backend.BUDGET_FACTOR = {("block_sparse_attention_backward", "bfloat16"): 32}
    with pytest.raises(TooLoose, match="all zeros would pass"):
        run(BACKWARD, "high-logits", torch.bfloat16)


@pytest.mark.parametrize(
    ("name", "value", "message"),
    [
        ("BUDGET_FACTOR", 4, "mine.BUDGET_FACTOR is 4. Give a dict by op and dtype"),
        ("BUDGET_FACTOR", {"swiglu": 4}, "Give a dict by op and dtype"),
        ("BUDGET_FACTOR", {("swiglu", "fp16"): 4}, "Give a dict by op and dtype"),
        ("BUDGET_FACTOR", {("swiglo", "float16"): 4}, "names 'swiglo'"),
        ("BUDGET_FACTOR", {("swiglu", "float16"): 33}, "must be from 1 to 32"),
        ("BUDGET_FACTOR", {("swiglu", "float16"): 0.5}, "must be from 1 to 32"),
        ("BUDGET_FACTOR", {("swiglu", "float16"): float("nan")}, "must be from 1 to 32"),
        ("KEYLESS_ROWS_UNDEFINED", 1, "Give True, or names of ops"),
        ("KEYLESS_ROWS_UNDEFINED", ["varlen"], "names 'varlen'"),
    ],
)
def test_a_wrong_declaration_is_an_error(backend, name, value, message):
    backend.swiglu = pytorch.swiglu
    setattr(backend, name, value)
    with pytest.raises(ValueError, match=message):
        run(fused.test_swiglu, "1x1")


@pytest.mark.parametrize(
    ("test", "own_cases"),
    [
        (VARLEN, ("fewer-keys", "empty-sequences", "no-keys")),
        (FORWARD, ("empty-block-row",)),
        (BACKWARD, ("empty-block-row",)),
    ],
)
def test_rows_without_keys_stand_only_in_cases_of_their_own(test, own_cases):
    op = test.op
    for case, _ in op.only(dtypes=[torch.float16]).cases_in("smoke"):
        call = op.inputs(Draw(f"{op.name} {case.name}", torch.float16), **case.options)
        assert op.keyless.rows(call).any() == case.name.endswith(own_cases), case.name


def nan_without_keys(*inputs, sink, **options):
    """It finds those rows by their lse, and so shares nothing with the suite's own mask."""
    out, lse = pytorch.varlen_attention(*inputs, sink=sink, **options)
    keyless = pytorch.varlen_attention(*inputs, sink=None, **options)[1].isinf()
    return out.masked_fill(keyless[..., None], torch.nan), lse.masked_fill(keyless, 0)


@pytest.mark.parametrize(
    "name",
    [
        "d128-fewer-keys",
        "d64-sink-empty-sequences",
        "d128-noncausal-no-keys",
        "memory-d64-sink-empty-sequences",
    ],
)
def test_rows_without_keys_may_be_declared_undefined(backend, name):
    backend.varlen_attention = nan_without_keys
    with pytest.raises(AssertionError):
        run(VARLEN, name)
    backend.KEYLESS_ROWS_UNDEFINED = True
    assert run(VARLEN, name)["keyless_rows"] == "undefined"


def test_the_first_row_with_a_key_is_still_judged(backend):
    def one_row_too_many(*inputs, **options):
        out, lse = nan_without_keys(*inputs, **options)
        out[70] = torch.nan  # of 90 queries on 20 keys
        return out, lse

    backend.varlen_attention, backend.KEYLESS_ROWS_UNDEFINED = one_row_too_many, True
    with pytest.raises(AssertionError, match="token 70"):
        run(VARLEN, "d128-fewer-keys")


def test_a_store_past_undefined_rows_is_still_shown(backend):
    def stores_too_much(*inputs, **options):
        out, lse = pytorch.varlen_attention(*inputs, **options)
        ctypes.memset(lse.data_ptr() + lse.nbytes, 0, 8)
        return out, lse

    backend.varlen_attention, backend.KEYLESS_ROWS_UNDEFINED = stores_too_much, True
    with pytest.raises(AssertionError, match="2 elements past the end"):
        run(VARLEN, "memory-d128-empty-sequences")


def masking_with(low):
    def attend(q, k, v, block_mask, *, block_size, scale):
        mask = torch.where(expand_mask(block_mask, block_size, len(q)), 0, low)
        return ((q.float() @ k.float().T * scale + mask).softmax(-1) @ v.float()).to(q.dtype)

    return attend


@pytest.mark.parametrize("test", [FORWARD, BACKWARD])
def test_an_average_of_v_may_be_declared_too(backend, test):
    backend.block_sparse_attention = masking_with(-1e30)
    backend.block_sparse_attention_backward = backward_of(masking_with(-1e30))
    with pytest.raises(AssertionError):
        run(test, "empty-block-row")
    backend.KEYLESS_ROWS_UNDEFINED = [test.op.name]
    run(test, "empty-block-row")


def test_undefined_rows_must_not_spoil_the_gradients_of_keys(backend):
    backend.block_sparse_attention_backward = backward_of(masking_with(-torch.inf))
    backend.KEYLESS_ROWS_UNDEFINED = True
    with pytest.raises(AssertionError, match=r"^dk: "):
        run(BACKWARD, "empty-block-row")
