"""The GDN fixture, read back in Python and in C."""

import re
import shutil
import struct

import pytest
import torch

from kernelrefs import gdn_fixture
from scratch import REPOSITORY

FIELDS = ["g_cumsum", "a_sol", "h_per_chunk", "h_final", "o"]


@pytest.fixture
def small(tmp_path):
    gdn_fixture.main([str(tmp_path / "small.bin"), "--shape", "2,37,3,8,12,16", "--seed", "5"])
    return tmp_path / "small.bin"


def test_the_default_shape_and_seed(tmp_path):
    gdn_fixture.main([str(tmp_path / "a.bin")])
    data = (tmp_path / "a.bin").read_bytes()
    assert (len(data), struct.unpack_from("<6i", data)) == (2_240_536, (2, 128, 4, 128, 128, 64))
    torch.manual_seed(20260430)
    g, q = torch.randn(2, 128, 4) * 0.1, (torch.randn(2, 128, 4, 128) * 0.5).bfloat16()
    assert data[24:4120] == g.numpy().tobytes()
    assert torch.equal(gdn_fixture.read(tmp_path / "a.bin")[1]["q"], q)


@pytest.mark.parametrize(
    ("change", "words"),
    [
        (lambda data: data[:-1], "truncated: .* takes 33312 bytes, but it has 33311"),
        (lambda data: data + b"\0", "oversized"),
        (lambda data: data[:10], "within its 24-byte header"),
        (lambda data: struct.pack("<i", 2**31 - 1) + data[4:], "truncated"),
        (lambda data: data[:20] + bytes(4) + data[24:], "not a GDN fixture"),
    ],
)
def test_a_file_that_contradicts_its_header_is_refused(small, change, words):
    small.write_bytes(change(small.read_bytes()))
    with pytest.raises(ValueError, match=words):
        gdn_fixture.read(small)


@pytest.mark.parametrize("shape", ["1,2,3", "1,2,3,4,5,0", "a,b,c,d,e,f"])
def test_a_wrong_shape_is_a_usage_error(small, shape, capsys):
    before = small.read_bytes()
    with pytest.raises(SystemExit, match=r"^2$"):
        gdn_fixture.main([str(small), "--shape", shape])
    assert "six positive integers" in capsys.readouterr().err
    assert small.read_bytes() == before


def test_the_manuals_command_suite_runs_a_c_harness(project):
    page = (REPOSITORY / "docs/gdn-fixture.md").read_text()
    project.write("ci/matrix.toml", re.search("```toml\n(.*?)```", page, re.S)[1] + "[envs.cpu]")
    shutil.copy(REPOSITORY / "tests/gdn_harness.c", project.root / "harness.c")
    project.run()
    assert project.statuses("harness") == dict.fromkeys(FIELDS, "passed")


def test_the_c_harness_notices_one_wrong_number(project, small):
    project.call("cc", str(REPOSITORY / "tests/gdn_harness.c"), "-lm", code=0)
    project.call("./a.out", str(small), code=0)
    small.write_bytes(small.read_bytes()[:-2] + b"\xc0\x7f")
    assert "[FAIL] o\n" in project.call("./a.out", str(small), code=1)
