"""`kernelgrid expect` leaves an expected.toml under which the same run passes."""

import tomllib

import pytest

TESTS = """
import os, pytest

@pytest.mark.parametrize("case", "abc")
def test_some(case): assert case not in os.environ["BROKEN"]

@pytest.mark.parametrize("case", "ab")
def test_all(case): assert "*" not in os.environ["BROKEN"]

def test_crash():
    if "!" in os.environ["BROKEN"]: os.abort()
"""
LISTED = '''\
# Top.

# Above the first.
[[known]] # Beside it.
test = "*test_some*" # A "#" here.
status = "failed"
reason = """one
[[known]]
# two"""

# Above the second.
[[known]]
test   =   '*test_crash'
status = "crashed"
reason = "aborts"
'''


@pytest.fixture
def project(project):
    project.configure()
    project.write("tests/test_a.py", TESTS)
    return project


def entries(project):
    known = tomllib.loads(project.read("ci/expected.toml")).get("known", [])
    return [(e["test"].rpartition("::")[2], e.get("envs"), e["status"]) for e in known]


def test_entries_are_added_and_removed(project):
    assert "Run one first" in project.kernelgrid("expect", code=2)
    project.run(code=1, BROKEN="a*!")
    assert "--reason" in project.kernelgrid("expect", code=2)
    assert "does not hold" in project.kernelgrid("expect", "--reason=r", "--when=pytest<1", code=2)
    project.kernelgrid("expect", "--reason", 'say "why"\\', "--test", "*crash", "--when=pytest>1")
    assert entries(project) == [("test_crash", "cpu", "crashed")]
    project.kernelgrid("expect", "--reason", "wrong")
    assert entries(project)[1:] == [
        ("test_some[a]", "cpu", "failed"),
        ("test_all[*", "cpu", "failed"),
    ]
    assert "Nothing to change" in project.kernelgrid("expect")
    project.run(BROKEN="a*!")
    assert project.results()["test_crash"]["message"] == 'say "why"\\'

    project.run(code=1, BROKEN="")
    project.kernelgrid("expect")
    assert entries(project) == []
    project.run(BROKEN="")


def test_a_pattern_that_picks_no_test_is_refused(project):
    project.run(code=1, BROKEN="a")
    part = project.kernelgrid("expect", "--reason=r", "--test=test_some", code=2)
    assert "matches no test" in part
    assert "'*test_some*'" in part
    assert "test_a.py::test_" in project.kernelgrid("expect", "--test=*typo*", code=2)
    assert "Nothing to change" in project.kernelgrid("expect", "--test=*test_crash")

    gone = '[[known]]\ntest = "*test_gone"\nstatus = "failed"\nreason = "r"\nuntil = 2020-01-01\n'
    project.write("ci/expected.toml", gone)
    project.kernelgrid("expect", "--prune", "--test=*test_gone")
    assert entries(project) == []


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_narrowing_keeps_comments_other_entries_and_what_has_not_run(project, newline):
    project.configure(more="[envs.gpu]")
    path = project.root / "ci/expected.toml"
    path.write_text(LISTED, newline=newline)
    project.run(code=1, BROKEN="b!")
    project.kernelgrid("expect")
    assert entries(project) == [
        ("test_some[b]", "cpu", "failed"),
        ("*test_some*", "gpu", "failed"),
        ("*test_crash", None, "crashed"),
    ]
    text = path.read_bytes().decode()
    assert text.count("\n") == text.count(newline)
    for kept in ("# Top.", "# Above the first.", "# Beside it.", '# A "#" here.'):
        assert kept in text
    assert text.endswith(LISTED[LISTED.index("\n# Above the second") :].replace("\n", newline))
    project.run(BROKEN="b!")


def test_a_file_that_it_cannot_edit_is_left_alone(project):
    text = 'known = [{ test = "*test_crash", status = "crashed", reason = "r" }]\n'
    project.write("ci/expected.toml", text)
    project.run(code=1, BROKEN="")
    assert "only [[known]] tables" in project.kernelgrid("expect", code=2)
    assert project.read("ci/expected.toml") == text


def test_an_id_with_a_star_is_not_listed_at_the_cost_of_others(project):
    project.write("tests/test_a.py", TESTS.replace('"abc"', '"*bc"'))
    project.run(code=1, BROKEN="*")
    assert "which passes" in project.kernelgrid("expect", "--reason", "r", code=2)
