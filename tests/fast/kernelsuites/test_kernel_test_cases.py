"""Which cases kernel_test tries, and how it shrinks one that fails."""

import ast
import re

import pytest
import torch

from kernelsuites import kernel_test
from support.kernel_tests import MATRIX, double, facts, seen_by_the_kernel


def ids(test):
    return [one.id for one in test.pytestmark[0].args[1]]


def test_there_is_an_id_for_each_kind_of_check_and_dtype():
    assert ids(kernel_test(double, double, MATRIX))[:4] == [
        *("values-float32", "values-float16", "values-bfloat16", "layouts-float32")
    ]
    options = {"grad": "x", "dtypes": [torch.half], "timed": [{"rows": 8, "width": 64}]}
    assert ids(kernel_test(double, double, MATRIX, layouts=["contiguous"], **options)) == [
        *("values-float16", "gradients-float16", "memory-float16", "state-float16"),
        "timing-rows=8-width=64-float16",
    ]


def test_the_ends_of_each_axis_and_all_kinds_of_values_are_always_tried(try_id):
    def inputs(draw):
        rows, width = (
            draw.size("rows", max=3000),
            draw.size("width", min=6, max=5000, multiple_of=4),
        )
        return {"x": draw.tensor(rows, width)}

    seen = seen_by_the_kernel(try_id, inputs, examples=0)
    rows, widths = ({x.shape[axis] for x in seen} for axis in (0, 1))
    assert {1, 2, 128, 129, 3000} <= rows
    assert (min(widths), max(widths), {width % 4 for width in widths}) == (8, 5000, {0})
    assert max(x.numel() for x in seen) <= 1 << 16
    means, deviations = ([float(f(x)) for x in seen] for f in (torch.mean, torch.std))
    assert min(means) < -100
    assert max(means) > 2
    assert min(deviations) < 0.01
    assert max(deviations) > 50


def test_each_choice_is_tried_with_the_axes_that_it_brings(try_id):
    def inputs(draw):
        is_wide = draw.choice("mode", ["narrow", "wide"]) == "wide"
        return {"x": draw.tensor(2, draw.size("width", max=999) if is_wide else 3)}

    assert {3, 1, 999} <= {x.shape[1] for x in seen_by_the_kernel(try_id, inputs, examples=0)}


def test_a_seed_gives_the_same_cases_and_another_gives_others(try_id, monkeypatch):
    def inputs(draw):
        x = draw.tensor(draw.size("n"))
        return {"x": x[torch.randperm(len(x))]}

    def run():
        return [x.tolist() for x in seen_by_the_kernel(try_id, inputs)]

    first = run()
    assert run() == first
    assert first[0] == pytest.approx([0.10296768])  # on every machine
    monkeypatch.setenv("KERNELGRID_SEED", "2026-12-26")
    assert run() != first
    monkeypatch.setenv("KERNELGRID_EXAMPLES", "90")
    assert len(run()) > len(first) + 60


def test_a_case_whose_reference_needs_too_much_memory_is_reported_and_not_run(try_id, request):
    def outer(x):
        return (x[:, None] * x).sum(-1)

    test = kernel_test(outer, outer, lambda d: {"x": d.tensor(d.size("n", max=10**6))}, examples=0)
    assert try_id(test, "values-float32") == "passed"
    assert "{'n': 1000000} needs a tensor of over" in facts(request)["not_checked"]


@pytest.mark.parametrize(
    ("is_wrong", "name", "words"),
    [
        (lambda x, act: x.shape[1] > 128, "values", "width 129 fails, 128 passes."),
        (lambda x, act: act is torch.cos, "values", "act '#1' fails, '#0' passes."),
        (lambda x, act: x.abs().max() > 30, "values", "It fails with large values"),
        (lambda x, act: x.stride(1) == 2, "layouts", "x in the layout 'strided'"),
    ],
)
def test_the_printed_case_fails_first_when_it_is_pasted(try_id, is_wrong, name, words):
    def inputs(draw):
        x = draw.tensor(draw.size("rows"), draw.size("width"))
        return {"x": x, "act": draw.choice("act", [torch.sin, torch.cos])}

    def kernel(x, act):
        verdicts.append(bool(is_wrong(x, act)))
        return act(x) + verdicts[-1]

    verdicts = []
    message = try_id(kernel_test(kernel, lambda x, act: act(x), inputs), f"{name}-float32")
    assert words in message
    assert not verdicts[0]
    cases = ast.literal_eval(re.search(r"cases=(.*)", message)[1])
    assert cases[0]["rows"] == 1

    verdicts.clear()
    test = kernel_test(kernel, lambda x, act: act(x), inputs, cases=cases)
    assert words in try_id(test, f"{name}-float32")
    assert verdicts[0]


def test_a_kept_case_may_be_larger_than_the_generated_ones(try_id):
    seen = seen_by_the_kernel(try_id, MATRIX, cases=[{"width": 70_000}], examples=0)
    assert seen[0].shape[1] == 70_000


def test_short_axes_get_different_sizes_in_the_typical_case(try_id):
    def inputs(draw):
        sizes = draw.size("batch", max=4), draw.size("heads", max=4), draw.size("tokens", max=8)
        return {"x": draw.tensor(*sizes)}

    seen = seen_by_the_kernel(try_id, inputs, cases=[{}], examples=0)
    assert seen[0].shape == (3, 2, 5)


def test_a_size_is_not_blamed_for_the_luck_of_a_draw(try_id):
    def inputs(draw):
        rows = draw.size("rows")
        return {"x": draw.tensor(rows), "skip": draw.integers(rows, high=2)}

    for rare in (0, 1):  # whichever the first row does not draw
        kernel = lambda x, skip, rare=rare: x + (skip == rare)  # noqa: E731
        message = try_id(kernel_test(kernel, lambda x, skip: x + 0, inputs), "values-float32")
        assert "cases=[{'rows': 1" in message
        assert "passes" not in message
