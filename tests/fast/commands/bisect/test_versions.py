import pytest
from packaging.version import Version

from kernelgrid.commands.bisect.search import Finding
from kernelgrid.commands.bisect.versions import failing_range, line_of
from kernelgrid.config import expected

BUILDS = "1.0.0+cpu 1.0.0+cu12 1.1+cpu 1.1+cu12 1.2+cpu 1.2+cu12"


@pytest.mark.parametrize(
    ("offered", "old", "new", "label", "line"),
    [
        ("2.10.0 2.9.1 2.2.0", "2.2", "v2.10", None, "2.2.0 2.9.1 2.10.0"),
        ("1.1", "1.0", "1.2", None, "1.0 1.1 1.2"),
        (BUILDS, "1.0", "1.2", None, "1.0.0+cu12 1.1+cu12 1.2+cu12"),
        (BUILDS, "1.0", "1.2", "cpu", "1.0.0+cpu 1.1+cpu 1.2+cpu"),
        (BUILDS, "1.0+cpu", "1.2", "cu12", "1.0.0+cpu 1.1+cpu 1.2+cpu"),
        ("1.0+b1 1.0+b2 1.0+b3", "1.0+b1", "1.0+b3", None, "1.0+b1 1.0+b2 1.0+b3"),
        ("1.0+ab 1.1+cd 1.2+ef", "1.0", "1.2", "ef", "1.0+ab 1.1+cd 1.2+ef"),
    ],
)
def test_the_line_of_releases(offered, old, new, label, line):
    found = line_of(set(map(Version, offered.split())), Version(old), Version(new), label)
    assert " ".join(map(str, found)) == line


@pytest.mark.parametrize("is_break", [True, False])
def test_a_pasted_range_holds_for_just_the_failing_releases(tmp_path, is_break):
    line = ["1.0", "1.0.post1", "2.0.dev1", "2.0rc1", "2.0", "2.1+a", "2.1+b", "2.2+cpu", "1!0.1"]
    for change in range(1, len(line)):
        when = failing_range("a-b", line, Finding(is_break, line[change - 1], [line[change]]))
        file = tmp_path / "expected.toml"
        file.write_text(f'[[known]]\ntest = "*"\nstatus = "failed"\nreason = "x"\nwhen = "{when}"')
        (entry,) = expected.load(file)
        holds = [version for version in line if entry.applies("cpu", {"a-b": version})]
        assert holds == (line[change:] if is_break else line[:change]), when


def test_a_range_leaves_out_what_could_not_be_tried():
    line = ["1", "2", "3"]
    assert failing_range("a", line, Finding(True, "1", ["2", "3"])) == "a>=3"
    assert failing_range("a", line, Finding(False, "1", ["2", "3"])) == "a<=1"
