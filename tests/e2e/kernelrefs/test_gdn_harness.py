"""The GDN fixture, read back in C."""

import re
import shutil

import pytest

from kernelrefs import gdn_fixture
from support.scratch import REPOSITORY

FIELDS = ["g_cumsum", "a_sol", "h_per_chunk", "h_final", "o"]


@pytest.fixture
def small(tmp_path):
    gdn_fixture.main([str(tmp_path / "small.bin"), "--shape", "2,37,3,8,12,16", "--seed", "5"])
    return tmp_path / "small.bin"


def test_the_manuals_command_suite_runs_a_c_harness(project):
    page = (REPOSITORY / "docs/gdn-fixture.md").read_text()
    project.write("ci/matrix.toml", re.search("```toml\n(.*?)```", page, re.S)[1] + "[envs.cpu]")
    shutil.copy(REPOSITORY / "tests/support/gdn_harness.c", project.root / "harness.c")
    project.run()
    assert project.statuses("harness") == dict.fromkeys(FIELDS, "passed")


def test_the_c_harness_notices_one_wrong_number(project, small):
    project.call("cc", str(REPOSITORY / "tests/support/gdn_harness.c"), "-lm", code=0)
    project.call("./a.out", str(small), code=0)
    small.write_bytes(small.read_bytes()[:-2] + b"\xc0\x7f")
    assert "[FAIL] o\n" in project.call("./a.out", str(small), code=1)
