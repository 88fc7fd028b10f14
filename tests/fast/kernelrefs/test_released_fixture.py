"""The GDN fixture that release 1 wrote still opens."""

import torch

from kernelrefs import gdn_fixture
from support.scratch import RELEASED


def test_its_gdn_fixture_has_the_outputs_of_its_inputs():
    shape, arrays = gdn_fixture.read(RELEASED / "gdn.bin")
    assert tuple(shape) == (1, 5, 1, 4, 4, 4)
    sums = torch.cat([chunk.cumsum(1) for chunk in arrays["g"].split(4, dim=1)], dim=1)
    torch.testing.assert_close(arrays["g_cumsum"], sums)
    assert sum(array.nbytes for array in arrays.values()) == 412 - 24
