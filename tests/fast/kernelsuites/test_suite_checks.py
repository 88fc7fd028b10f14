"""The suites' checks of layouts, memory and state, on backends with bugs that values can miss."""

import ctypes
import sys
import types

import pytest
import torch
from torch.nn.functional import silu

from kernelgrid import Unsupported
from kernelgrid.model.facts import begin_notebook
from kernelsuites import attention, fused, gdn, vae
from kernelsuites.backends import pytorch

MEMORY = "memory-33x127"


@pytest.fixture
def backend(monkeypatch):
    module = types.ModuleType("mine")
    monkeypatch.setitem(sys.modules, "mine", module)
    monkeypatch.setenv("KERNELGRID_BACKEND", "mine")
    yield module
    begin_notebook()


def run(name, test=fused.test_swiglu, dtype=torch.float16):
    """Runs one id of a suite's test, and returns the properties of its result."""
    (case,) = test.op.only(cases=[name]).cases
    notebook = begin_notebook()
    test(case, dtype)
    return notebook.facts.properties


def run_values(test=fused.test_swiglu, op=fused.SWIGLU):
    for case, _ in op.only(dtypes=[torch.float16]).cases_in("smoke"):
        run(case.name, test)


def right(gate, up):
    return silu(gate) * up


def beyond(x, count):
    """The elements that follow a dense tensor in memory, as a kernel's pointer reaches them."""
    cells = (ctypes.c_char * (count * x.element_size())).from_address(x.data_ptr() + x.nbytes)
    return torch.frombuffer(cells, dtype=x.dtype)


def ignores_the_offset(gate, up):
    gate = gate.contiguous()
    return right(gate.as_strided(gate.shape, gate.stride(), 0), up)


def assumes_alignment(gate, up):
    gate = gate.contiguous()
    start = gate.storage_offset() - gate.data_ptr() % 16 // gate.element_size()
    return right(gate.as_strided(gate.shape, gate.stride(), start), up)


def assumes_dense_rows(gate, up):
    gate = gate if gate.stride(1) == 1 else gate.contiguous()
    return right(gate.as_strided(gate.shape, (gate.shape[1], 1)), up)


def takes_one_pitch_for_both(gate, up):
    gate, up = (x if x.stride(1) == 1 else x.contiguous() for x in (gate, up))
    pitch = min(gate.stride(0), up.stride(0))
    return right(*(x.as_strided(x.shape, (pitch, 1)) for x in (gate, up)))


def takes_stride_0_for_dense(gate, up):
    return right(gate.as_strided(gate.shape, (gate.stride(0) or gate.shape[1], gate.stride(1))), up)


def has_int32_offsets(gate, up):
    starts = torch.arange(len(gate), dtype=torch.int32) * gate.stride(0)
    return right(gate.where(starts[:, None] >= 0, 0), up)


def divides_by_the_rows(gate, up):
    width = gate.numel() // len(gate)
    return right(gate, up).reshape(-1, width)


def fails_after_an_empty_launch():
    grids = [1]

    def swiglu(gate, up):
        grids.append(len(gate))
        if not grids[-2]:
            raise RuntimeError("invalid configuration argument")
        return right(gate, up)

    return swiglu


def reuses_its_output():
    buffers = {}

    def swiglu(gate, up):
        out = buffers.setdefault(up.shape, up.new_empty(up.shape))
        return out.copy_(right(gate, up))

    return swiglu


@pytest.mark.parametrize(
    ("kernel", "name", "message"),
    [
        (ignores_the_offset, "layouts", "with the inputs in the layout offset"),
        (assumes_alignment, "layouts", "with the inputs in the layout offset"),
        (assumes_dense_rows, "layouts", "with the inputs in the layout pitch"),
        (takes_one_pitch_for_both, "layouts", "with tensor number 1 in the layout pitch"),
        (takes_stride_0_for_dense, "layouts", "with the inputs in the layout expanded"),
        (takes_stride_0_for_dense, "layouts-singly", "tensor number 1 in the layout expanded"),
        (has_int32_offsets, "layouts", "with the inputs in the layout huge-stride"),
        (divides_by_the_rows, "zero-rows", "with no rows: ZeroDivisionError"),
        (fails_after_an_empty_launch(), "zero-rows", "after a call with no rows"),
        (reuses_its_output(), "state", "the next call overwrote output"),
    ],
)
def test_bugs_that_pass_every_case_of_values(backend, kernel, name, message):
    backend.swiglu = kernel
    run_values()
    with pytest.raises(AssertionError, match=message):
        run(name)


def reads_too_far_times_zero(gate, up):
    return right(gate, up) + 0 * beyond(gate, 1)


def reads_too_far_into_a_maximum(gate, up):
    peak = torch.fmax(gate.max(), beyond(gate, 1))
    return right(gate, up) * (peak - gate.max()).neg().exp()


def writes_past_its_output(gate, up):
    out = torch.empty_like(gate).copy_(right(gate, up))
    beyond(out, 7).zero_()
    return out


def writes_past_an_input(gate, up):
    beyond(up, 7).zero_()
    return right(gate, up)


def leaves_the_tail(gate, up):
    out = torch.empty_like(gate)
    out[:, :-1] = right(gate, up)[:, :-1]
    return out


def adds_into_empty(gate, up):
    return torch.empty_like(gate).add_(right(gate, up))


# What these do to the cases of values depends on the heap, which two of them would corrupt.
@pytest.mark.parametrize(
    ("kernel", "message"),
    [
        (reads_too_far_times_zero, "with NaN round"),
        (reads_too_far_into_a_maximum, "with large numbers round"),
        (writes_past_its_output, r"7 elements past the end of a \(33, 127\) tensor from empty"),
        (writes_past_an_input, "7 elements past the end of its input tensor number 2"),
        (leaves_the_tail, "column 126"),
        (adds_into_empty, "with NaN round"),
    ],
)
def test_bugs_of_memory(backend, kernel, message):
    backend.swiglu = kernel
    with pytest.raises(AssertionError, match=message):
        run(MEMORY)


def test_attention_that_leaves_rows_without_keys_unwritten(backend):
    def varlen_attention(q, *inputs, **options):
        exact, lse = pytorch.varlen_attention(q, *inputs, **options)
        return exact.where(lse[..., None].isfinite(), torch.empty_like(q)), lse

    backend.varlen_attention = varlen_attention
    with pytest.raises(AssertionError, match="with NaN round"):
        run("memory-d128-empty-sequences", attention.test_varlen_attention)


def cached_by(key):
    results = {}
    return lambda gate, up: results.setdefault(key(gate), right(gate, up)).clone()


def keeps_its_accumulator():
    total = torch.zeros(1 << 18)
    return lambda gate, up: total[: up.numel()].view(up.shape).add_(right(gate, up)).to(up.dtype)


@pytest.mark.parametrize(
    "kernel",
    [cached_by(torch.Tensor.size), cached_by(torch.Tensor.data_ptr), keeps_its_accumulator()],
)
def test_bugs_of_state(backend, kernel):
    backend.swiglu = kernel
    with pytest.raises(AssertionError, match=r"after a call with other values.*error budget"):
        run("state")


def test_weights_that_are_cached_by_pointer(backend):
    packed = {}

    def conv2d_k3(x, weight, bias):
        # It holds the tensor too, so that no other can get its address.
        _, repacked = packed.setdefault(weight.data_ptr(), (weight, weight.clone()))
        return pytorch.conv2d_k3(x, repacked, bias)

    backend.conv2d_k3, backend.REPEATABLE = conv2d_k3, True
    run_values(vae.test_conv2d_k3, vae.CONV2D_K3)
    with pytest.raises(AssertionError, match="after a call with other values"):
        run("state", vae.test_conv2d_k3)


@pytest.mark.parametrize("name", ["layouts", "layouts-singly", "state", MEMORY, "zero-rows"])
def test_a_right_kernel_passes_with_nothing_left_out(backend, name):
    backend.swiglu = right
    assert set(run(name)) == {"backend", "device", "budget_used"}


@pytest.mark.parametrize("declared", [True, ["swiglu"], "swiglu"])
def test_a_reused_output_can_be_declared(backend, declared):
    backend.swiglu, backend.REUSES_OUTPUT = reuses_its_output(), declared
    assert run("state")["reuses_output"] == "true"


def test_a_reused_output_excuses_no_other_op_and_no_stale_result(backend):
    backend.swiglu, backend.geglu, backend.REUSES_OUTPUT = reuses_its_output(), right, ["geglu"]
    with pytest.raises(AssertionError, match="overwrote"):
        run("state")
    backend.swiglu, backend.REUSES_OUTPUT = cached_by(torch.Tensor.size), True
    with pytest.raises(AssertionError, match="error budget"):
        run("state")


@pytest.mark.parametrize("declared", [["offset"], {"swiglu": ("contiguous", "offset")}])
def test_layouts_can_be_limited(backend, declared):
    backend.swiglu, backend.LAYOUTS = assumes_dense_rows, declared
    result = run("layouts")
    assert result["layouts"] == "contiguous, offset"
    assert "pitch: the backend's LAYOUTS leave out pitch" in result["not_checked"]
    with pytest.raises(Unsupported, match="leave out strided"):
        run("strided")
    backend.swiglu = assumes_alignment
    with pytest.raises(AssertionError, match="layout offset"):
        run("layouts")


def test_layouts_are_unsupported_if_none_is_taken(backend):
    def refuses(gate, up):
        raise Unsupported("dense tensors only")

    backend.swiglu, backend.geglu, backend.LAYOUTS = refuses, pytorch.geglu, {"geglu": []}
    with pytest.raises(Unsupported, match="dense tensors only"):
        run("layouts")
    with pytest.raises(Unsupported, match="leave out pitch"):
        run("layouts", fused.test_geglu)
    run("33x127", fused.test_geglu)


def test_a_chain_keeps_the_declarations_of_its_stages(backend, monkeypatch):
    monkeypatch.setenv("KERNELGRID_BACKEND", f"mine,{pytorch.__name__}")
    backend.gdn_kkt_solve, backend.REUSES_OUTPUT = pytorch.gdn_kkt_solve, True
    backend.LAYOUTS = ["transposed"]
    result = run("transposed", gdn.test_gdn_chained)
    assert (result["layouts"], result["reuses_output"]) == ("contiguous, transposed", "true")
    with pytest.raises(Unsupported, match="leave out strided"):
        run("strided", gdn.test_gdn_chained)


@pytest.mark.parametrize(
    ("name", "value", "message"),
    [
        ("REUSES_OUTPUT", 1, "mine.REUSES_OUTPUT is 1. Give True, or names of ops"),
        ("REUSES_OUTPUT", {"swiglu": False}, "Give True, or names of ops"),
        ("REUSES_OUTPUT", ["swiglo"], "names 'swiglo', but that module has no such function"),
        ("LAYOUTS", False, "mine.LAYOUTS is False. Give names of layouts"),
        ("LAYOUTS", ["dense"], "mine.LAYOUTS: there is no layout 'dense'. Choose from: contiguous"),
        ("LAYOUTS", {"swiglo": []}, "names 'swiglo'"),
        ("LAYOUTS", {"swiglu": ["dense"]}, r"LAYOUTS\['swiglu'\]: there is no layout"),
    ],
)
def test_a_wrong_declaration_is_an_error(backend, name, value, message):
    backend.swiglu = right
    setattr(backend, name, value)
    with pytest.raises(ValueError, match=message):
        run("1x1")


@pytest.mark.parametrize(("name", "said"), [("DEVICE", "on xla"), ("RUNS_ON", "round the copies")])
def test_memory_that_cannot_be_guarded_is_unsupported(backend, name, said):
    backend.swiglu = right
    setattr(backend, name, "xla")
    with pytest.raises(Unsupported, match=f"guard bands cannot be laid {said}"):
        run(MEMORY)
