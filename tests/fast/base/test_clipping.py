"""Long output is cut in the middle."""

import pytest

from kernelgrid.base.text import OUTPUT_CAP, clip


@pytest.mark.parametrize("filler", ["x", "\0", "\x1b[0m"])
def test_output_keeps_head_and_tail_under_the_cap(filler):
    clipped = clip(f"head{filler * OUTPUT_CAP}tail")
    assert (clipped[:4], clipped[-4:]) == ("head", "tail")
    assert len(clipped) <= OUTPUT_CAP
