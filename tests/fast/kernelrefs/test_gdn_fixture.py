"""The GDN fixture, read back in Python."""

import struct

import pytest
import torch

from kernelrefs import gdn_fixture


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


def test_a_failed_write_leaves_the_old_file_and_nothing_else(small):
    before = small.read_bytes()
    shape, arrays = gdn_fixture.read(small)
    del arrays["o"]
    with pytest.raises(KeyError):
        gdn_fixture.write(small, shape, arrays)
    assert small.read_bytes() == before
    assert list(small.parent.iterdir()) == [small]


def test_it_writes_through_a_link_with_the_usual_permissions(small):
    link = small.with_name("link.bin")
    link.symlink_to(small)
    usual = small.with_name("usual")
    usual.touch()
    gdn_fixture.main([str(link), "--shape", "1,1,1,1,1,1"])
    assert gdn_fixture.read(small)[0] == (1, 1, 1, 1, 1, 1)
    assert small.stat().st_mode == usual.stat().st_mode
