"""A sample of `nox -s audit-own`: each of its kernels, in one dtype and with one seed."""

import pytest
from benchmarks.audit.own_kernels import KERNELS, wrong_state
from benchmarks.audit.setups import SETUPS

# What the failure of each wrong kernel must say.
UNSET = "depends on what unset memory holds"
CACHED = "gets other values in the same buffer"
EXPLANATIONS = {
    "reads past an input": UNSET,
    "unwritten": UNSET,
    "torch.empty": UNSET,
    "writes past its output": "7 elements past the end of a (1, 1) tensor from empty()",
    "writes past an input": "7 elements past the end of its input x",
    "overwrites an input": "modified its input gate",
    "storage offset": "x in the layout",
    "alignment": "x in the layout 'offset'",
    "dense rows": "x in the layout 'pitch'",
    "stride 0": "x in the layout 'expanded'",
    "int32": "x in the layout 'huge-stride'",
    "caches its result": f"when x {CACHED}",
    "caches its weights": f"when weight {CACHED}",
    "accumulator from the last call": "earlier calls",
    "stale tail": "earlier calls",
    "same output buffer": "the next call overwrote output",
    "1 call of 100": "on chance",
    "row count of zero": "rows 0 fails, 1 passes",
    "padding into the variance": "width 3 fails, 2 passes",
    "first batch row": "batch 2 fails, 1 passes",
    "past width 128": "width 129 fails, 128 passes",
    "only at width 1": "width 1 fails, 2 passes",
    "largest width": "width 1024 fails, 1023 passes",
    "large magnitudes": "large values",
    "small magnitudes": "times the error budget",
    "only with a mean": "low values",
    "as a scalar": "gradient of logits",
    "overwrite each other": "value_depth 80 fails, 64 passes",
    "L2 penalty": "gradient of x",
    "contiguous upstream": "grad_output in the layout",
    "second output": "gradient of residual",
}


@pytest.mark.parametrize("kernel", [k for k in KERNELS if k.caught_by], ids=lambda k: k.name)
def test_a_wrong_kernel_is_caught_and_explained(try_id, kernel):
    wrong_state.CACHE.clear()
    wrong_state.RACES.seed(0)
    dtype = "float16" if "only with a mean" in kernel.name else "float32"
    if kernel.caught_by == "soak":
        message = try_id(kernel.as_test(examples=500), f"values-{dtype}")
    else:
        message = try_id(kernel.as_test(), f"{kernel.caught_by}-{dtype}")
    (words,) = (words for name, words in EXPLANATIONS.items() if name in kernel.name)
    assert words in message
    assert "cases=[{" in message


@pytest.mark.parametrize("kernel", [k for k in KERNELS if not k.caught_by], ids=lambda k: k.name)
def test_a_correct_kernel_passes_every_check(try_id, kernel):
    test = kernel.as_test(examples=2, dtypes="bfloat16")
    verdicts = {one.id: try_id(test, one.id) for one in test.pytestmark[0].args[1]}
    assert set(verdicts.values()) == {"passed"}, verdicts


@pytest.mark.parametrize("setup", SETUPS, ids=lambda setup: setup.name)
def test_assert_close_tells_right_from_wrong(setup):
    for kernel in setup.correct.values():
        assert setup.check(kernel, seed=0) <= 1
    for kernel in setup.wrong.values():
        with pytest.raises(AssertionError):
            setup.check(kernel, seed=0)
