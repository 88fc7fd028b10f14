"""What `report` is given: no file is lost without a word, and no name gives a traceback."""

import pytest

from kernelgrid.base.errors import UsageError
from kernelgrid.config.project import load
from kernelgrid.storage import matrix_json
from kernelgrid.storage.gather import gather
from kernelgrid.storage.sources import histories_among

PASS = '<testsuite><testcase name="a"/></testsuite>'
TOO_LONG = "x" * 300


@pytest.mark.parametrize("is_named", [True, False])
def test_a_link_to_a_file_that_is_gone_is_a_bad_result(tmp_path, is_named):
    (tmp_path / "matrix.toml").write_text('[suites.a]\ncommand = ["true"]\n[envs.cpu]\n')
    folder = tmp_path / "reports/cpu"
    (folder / "folder.xml").mkdir(parents=True)
    (folder / "here.xml").write_text(PASS)
    (folder / "gone.xml").symlink_to(tmp_path / "nowhere.xml")
    project = load(tmp_path / "matrix.toml", tmp_path)
    [failure] = gather([str(folder)] if is_named else [], project).matrix.failures
    assert "gone.xml is not JUnit XML that can be read" in failure.result.message


def test_a_name_that_no_file_can_have_is_like_any_that_is_not_there(tmp_path):
    with pytest.raises(UsageError, match="no such file or folder"):
        gather([TOO_LONG], None)
    with pytest.raises(UsageError, match="cannot be read: File name too long"):
        matrix_json.load(tmp_path / TOO_LONG)
    (tmp_path / "a.xml").write_text(PASS)
    sources = [str(tmp_path / "a.xml"), f"gpu={TOO_LONG}"]
    [failure] = gather(sources, None).matrix.failures
    assert failure.result.message == f"no XML file at {TOO_LONG}"
    assert histories_among(sources) == []
