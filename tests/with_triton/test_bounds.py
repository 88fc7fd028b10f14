"""Each access is held to the argument that its pointer came from."""

import inspect

import pytest
import torch
import triton
import triton.language as tl


@triton.jit
def access(x, start, count, KIND: tl.constexpr):
    lanes = tl.arange(0, 8)
    places, mask = x + start + lanes, lanes < count
    if KIND == "load":
        tl.load(places, mask)  # its value is discarded
    elif KIND == "store":
        tl.store(places, 1, mask)
    elif KIND == "add":
        tl.atomic_add(places, 1, mask)
    else:
        tl.atomic_cas(x + start + count - 1, 0, 1)


@pytest.mark.parametrize("kind", ["load", "store", "add", "cas"])
def test_one_element_too_far_is_refused_before_it_is_touched(kind):
    memory = torch.zeros(16, dtype=torch.int32)
    with pytest.raises(IndexError, match=r"element 5 of x, which is past its end: .* \(5,\)"):
        access[(1,)](memory[4:9], 0, 6, kind)
    with pytest.raises(IndexError, match="element -1 of x, which is before its start"):
        access[(1,)](memory[4:9], -1, 1, kind)
    assert not memory.any()
    access[(1,)](memory[4:9], 0, 5, kind)


@triton.jit
def fetch(places):
    return tl.load(places)


def test_the_message_names_the_kernel_the_line_and_the_program():
    @triton.jit
    def outer(x):
        fetch(x + tl.program_id(0) * 4 + tl.arange(0, 4))

    line = inspect.getsourcelines(fetch.fn)[1] + 2
    with pytest.raises(IndexError) as caught:
        outer[(3,)](torch.zeros(9))
    assert str(caught.value) == (
        f"outer (in fetch, test_bounds.py, line {line}) loads element 9 of x, which is past its "
        "end: it has shape (9,). That is in program (2, 0, 0); elements outside in this access: 3."
    )


def test_an_overrun_into_another_argument_is_seen():
    @triton.jit
    def kernel(q, k):
        tl.load(q + tl.arange(0, 8))

    with pytest.raises(IndexError, match="element 4 of q"):
        kernel[(1,)](*torch.zeros(2, 4))


def test_a_view_owns_only_its_own_elements(monkeypatch):
    half = torch.zeros(3, 8)[:, :4]
    access[(1,)](half, 8, 4, "load")
    with pytest.raises(IndexError, match=r"element 12 of x, which is in a gap .* strides \(8, 1\)"):
        access[(1,)](half, 8, 5, "load")
    with pytest.raises(IndexError, match="element 1 of x"):
        access[(1,)](torch.zeros(9)[:1].expand(4), 0, 4, "load")
    with pytest.raises(IndexError, match="element 0 of x"):
        access[(1,)](torch.zeros(0), 0, 1, "load")
    access[(1,)](torch.zeros(8).unfold(0, 4, 2), 0, 8, "load")

    monkeypatch.setenv("KERNELGRID_TRITON_BOUNDS", "storage")
    access[(1,)](half, 16, 8, "load")
    with pytest.raises(IndexError, match="element 24 of x"):
        access[(1,)](half, 17, 8, "load")
    monkeypatch.setenv("KERNELGRID_TRITON_BOUNDS", "off")
    access[(1,)](half[0], 0, 8, "load")


def test_an_offset_that_wraps_in_int32_does_not_crash():
    @triton.jit
    def kernel(x, stride):
        tl.load(x + 2 * stride)

    with pytest.raises(IndexError, match=f"element {-(2**31)} of x"):
        kernel[(1,)](torch.zeros(4), 1 << 30)


def test_a_pointer_stays_checked_through_a_cast_and_a_choice():
    @triton.jit
    def kernel(pair, count):
        lanes = tl.arange(0, 4)
        places = tl.where(lanes % 2 == 0, pair[0], pair[1]).to(tl.pointer_type(tl.int32))
        tl.load(places + lanes // 2, lanes < count)

    pair = torch.zeros(8, dtype=torch.int8), torch.zeros(7, dtype=torch.int8)
    kernel[(1,)](pair, 3)
    with pytest.raises(IndexError, match=r"element 4 of pair\[1\]"):
        kernel[(1,)](pair, 4)


def test_a_pointer_from_a_table_is_trusted():
    @triton.jit
    def kernel(table):
        tl.store(tl.load(table).to(tl.pointer_type(tl.float32)), 7)

    target = torch.zeros(1)
    kernel[(1,)](torch.tensor([target.data_ptr()]))
    assert target.item() == 7


def test_descriptors_are_checked():
    @triton.jit
    def kernel(x, rows):
        tl.make_tensor_descriptor(x, [rows, 8], [8, 1], [4, 8]).load([0, 0])

    kernel[(1,)](torch.zeros(3, 8), 3)
    with pytest.raises(IndexError, match="element 24 of x"):
        kernel[(1,)](torch.zeros(3, 8), 4)


@pytest.mark.skipif(triton.__version__ >= "3.9", reason="3.9 has no block pointers")
@pytest.mark.filterwarnings("ignore:.*make_block_ptr")
def test_block_pointers_are_checked():
    @triton.jit
    def kernel(x, size):
        tl.load(tl.make_block_ptr(x, (size,), (1,), (0,), (8,), (0,)), boundary_check=(0,))

    kernel[(1,)](torch.zeros(5), 5)
    with pytest.raises(IndexError, match="element 5 of x"):
        kernel[(1,)](torch.zeros(5), 6)
