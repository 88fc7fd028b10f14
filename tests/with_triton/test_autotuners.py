"""Autotuners run, and `kernel_test` tries their configurations."""

import pytest
import torch
import triton
import triton.language as tl

from kernelgrid.model.facts import notebook
from kernelsuites import kernel_test


def summing(blocks, **options):
    """Make a sum of rows that skips a last partial tile of 64, and cannot compile with 2."""
    configs = [triton.Config({"BLOCK": n}, num_warps=warps) for n in blocks for warps in (2, 4)]

    @triton.autotune(configs, key=["width", "no_such_argument"], **options)
    @triton.jit
    def kernel(x, out, width, BLOCK: tl.constexpr):
        tl.static_assert(BLOCK > 2)
        total = tl.zeros((BLOCK,), tl.float32)
        for start in range(0, width - width % 64 if BLOCK == 64 else width, BLOCK):
            places = start + tl.arange(0, BLOCK)
            total += tl.load(x + tl.program_id(0) * width + places, places < width, 0.0)
        tl.store(out + tl.program_id(0), tl.sum(total))

    def row_sums(x):
        out = x.new_empty(len(x))
        kernel[(len(x),)](x.contiguous(), out, x.shape[1])
        return out

    return kernel, row_sums


def check_values(function, request, **options):
    def inputs(draw):
        return {"x": draw.tensor(draw.size("rows", max=3), draw.size("width"))}

    test = kernel_test(function, lambda x: x.sum(1), inputs, device="cuda", examples=0, **options)
    test(kernel_check="values", kernel_dtype=torch.float32, request=request)


def test_the_first_configuration_that_is_left_and_compiles_is_taken():
    def prune(configs, named_args, **_):
        return [one for one in configs if one.kwargs["BLOCK"] != named_args["width"]]

    kernel, row_sums = summing([2, 8, 16, 32], prune_configs_by={"early_config_prune": prune})
    assert row_sums(torch.ones(1, 8)).item() == 8
    assert kernel.best_config.kwargs == {"BLOCK": 16}
    assert len(kernel.configs) == 8


def test_a_bug_in_one_configuration_is_found_named_and_kept(request):
    _, row_sums = summing([32, 64, 128])
    with pytest.raises(AssertionError, match="BLOCK=64 for kernel, and passes with") as caught:
        check_values(row_sums, request)
    kept = eval(str(caught.value).rpartition("cases=")[2])
    assert kept[0]["_config"] == 1
    check_values(row_sums, request, configs=0)
    with pytest.raises(AssertionError, match="BLOCK=64"):
        check_values(row_sums, request, configs=0, cases=kept)


@pytest.mark.parametrize(
    ("blocks", "most", "checked"), [([32, 2, 128], 16, "2 of 3"), ([32, 64, 128], 2, "2 of 3")]
)
def test_the_result_says_how_many_were_checked(request, blocks, most, checked):
    check_values(summing(blocks)[1], request, configs=most)
    facts = notebook().facts.properties
    assert facts["configs"] == checked
    assert ("does not compile with BLOCK=2" in facts.get("not_checked", "")) == (2 in blocks)


def test_a_stray_load_whose_value_is_discarded_is_caught(request):
    @triton.jit
    def kernel(x, out, width, BLOCK: tl.constexpr):
        places = tl.arange(0, BLOCK)
        row = tl.load(x + tl.program_id(0) * width + places)
        tl.store(out + tl.program_id(0), tl.sum(tl.where(places < width, row, 0.0)))

    def row_sums(x):
        out = x.new_empty(len(x))
        kernel[(len(x),)](x.contiguous(), out, x.shape[1], triton.next_power_of_2(x.shape[1]))
        return out

    with pytest.raises(AssertionError, match=r"loads element 3 of x(.|\n)*width 3 fails, 2 passes"):
        check_values(row_sums, request)
