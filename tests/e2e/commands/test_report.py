"""`kernelgrid report`, and the files that it writes."""

import re
import shutil

import pytest

from support.records import column
from support.scratch import KERNELGRID


@pytest.fixture
def green(project):
    project.configure(more='[envs.gpu]\nhardware = { vendor = "rocm" }\n[envs.idle]')
    project.write("tests/test_a.py", "def test_a(): pass")
    project.run()
    project.run(env="gpu", code=3)
    return project


def test_an_environment_that_did_not_run_fails_only_if_required(green):
    green.kernelgrid("report", "--require", "cpu")
    for env, said in (("gpu", "no-device"), ("idle", "absent"), ("cpux", "Did you mean 'cpu'?")):
        assert said in green.kernelgrid("report", "--require", env, code=1)


def test_the_xml_alone_rebuilds_the_matrix(green):
    before = green.matrix
    shutil.move(green.root / "reports/junit.xml", green.root / "merged.xml")
    shutil.rmtree(green.root / "reports")
    shutil.rmtree(green.root / "ci")
    green.kernelgrid("report", "merged.xml")
    assert green.matrix == before


def test_a_column_that_left_the_configuration_is_named_not_shown(green):
    green.configure()
    assert "no longer has them: gpu" in green.kernelgrid("report")
    assert list(green.matrix["envs"]) == ["cpu"]


def test_foreign_files_are_unverified_and_a_bad_one_costs_only_itself(project):
    project.write("build/a.xml", '<testsuite name="s"><testcase name="t"/></testsuite>')
    project.write("build/b.xml", "<html/>")
    assert "build/b.xml is not JUnit" in project.kernelgrid("report", "gpu=build/*.xml", code=1)
    assert project.column("gpu")["evidence"] == "unverified"
    assert project.statuses("s", "gpu") == {"t": "passed"}
    assert "no such file" in project.kernelgrid("report", "nowhere", code=2)


def test_names_and_messages_stay_text(project):
    project.write(
        "a.xml",
        '<testsuite name="s"><testcase name="&lt;img&gt;|x">'
        '<failure message="[/red] &lt;script&gt; :smile:"/></testcase></testsuite>',
    )
    assert "[/red] <script> :smile:" in project.kernelgrid("report", "a.xml", code=1)
    page, table = ((project.root / f"reports/{n}").read_text() for n in ("index.html", "matrix.md"))
    assert "<img>" not in page + table
    assert "<script> :smile:" not in page
    assert r"&lt;img&gt;\|x" in table


PASS = '<testsuite name="s"><testcase name="t"/></testsuite>'


@pytest.mark.parametrize(
    ("files", "sources", "columns"),
    [
        (["gpu/a.xml", "gpu/b.xml", "cpu/a.xml"], ["gpu", "cpu"], ["cpu", "gpu"]),
        (["all/gpu/a.xml", "all/cpu/a.xml"], ["all"], ["cpu", "gpu"]),
        (["out/gpu.xml", "out/cpu.xml"], ["out/*.xml"], ["cpu", "gpu"]),
        (["gpu/a.xml", "cpu/a.xml"], ["gpu/a.xml", "cpu/a.xml"], ["cpu", "gpu"]),
        (["gpu/TEST-a.xml", "gpu/junit.xml"], ["gpu/*"], ["gpu"]),
        (["junit.xml"], ["junit.xml"], ["junit"]),
        (["b/1.xml", "b/2.xml", "o/1.xml"], ["gpu=b/*.xml", "cpu=o/"], ["cpu", "gpu"]),
        (["x/gpu/r/a.xml", "x/cpu/r/a.xml"], ["x/gpu", "x/cpu"], ["cpu/r", "gpu/r"]),
        (["reports/a.xml"], [], ["reports"]),
        (["a=b/1.xml"], ["a=b"], ["a=b"]),
    ],
)
def test_foreign_files_name_their_columns(project, files, sources, columns):
    for name in files:
        project.write(name, PASS)
    project.kernelgrid("report", *sources)
    assert list(project.matrix["envs"]) == columns


def test_a_folder_without_results_is_not_green(project):
    project.write("cpu/a.xml", PASS)
    project.write("gpu/log.txt")
    assert "no XML file at gpu" in project.kernelgrid("report", "cpu", "gpu", code=1)
    assert "no XML file at" in project.kernelgrid("report", "cpu", "gpu=gpu/*.xml", code=1)
    assert list(project.matrix["envs"]) == ["cpu", "gpu"]


def test_another_tools_junit_xml_is_read_and_never_overwritten(project):
    project.write("reports/a.xml", PASS)
    project.kernelgrid("report", "cpu=reports")
    theirs = project.write("reports/junit.xml", PASS.replace("/>", "><failure/></testcase>", 1))
    text = theirs.read_text()
    for _ in range(2):
        assert "junit-merged.xml" in project.kernelgrid("report", "cpu=reports", code=1)
    assert theirs.read_text() == text


def test_a_suite_whose_file_is_lost_is_missing(project):
    project.configure(suite='command = ["true"]', more='[suites.other]\ncommand = ["true"]')
    project.run()
    (project.root / "reports/cpu/other.xml").unlink()
    project.kernelgrid("report", "reports/cpu/unit.xml")
    project.kernelgrid("report", code=1)
    assert project.statuses("other") == {"(suite)": "missing"}


def test_ctest_rows_line_up_whatever_the_compiler(project):
    for name in ("nvcc", "hipcc"):
        case = '<testcase name="t" classname="t" status="run"/>'
        project.write(f"{name}.xml", f'<testsuite name="Linux-{name}">{case}</testsuite>')
    project.kernelgrid("report", "*.xml")
    assert list(project.matrix["results"]["ctest"]["t"]) == ["hipcc", "nvcc"]


def test_two_of_our_columns_cannot_be_given_one_name(project):
    project.store(column("a", {"t": "passed"}), column("b", {"t": "passed"}))
    assert "would mix a and b" in project.kernelgrid("report", "x=results.xml", code=2)


def test_entries_that_match_nothing_are_named_once_every_test_has_run(project):
    project.configure(more="[envs.later]")
    project.write("tests/test_a.py", "def test_a(): assert 0\ndef test_b(): pass")
    entry = '[[known]]\ntest = "{}"\nenvs = "{}"\nstatus = "failed"\nreason = "r"\n'
    listed = [("*test_a", "cpu"), ("*test_gone", "cpu"), ("*test_a", "typo"), ("*other", "later")]
    project.write("ci/expected.toml", "".join(entry.format(*one) for one in listed))

    def unused(*arguments):
        return re.findall("matches nothing: (.*)", project.run(*arguments))

    assert unused("--", "-k", "test_b") == ["*test_a on typo"]
    assert unused() == unused("--", "-k", "test_b") == ["*test_gone on cpu", "*test_a on typo"]


def test_the_files_are_written_even_if_nobody_reads_the_output(project):
    project.write("a.xml", PASS)
    with project.start(*KERNELGRID, "report", "a.xml") as process:
        process.stdout.close()
    assert project.statuses("s", "a") == {"t": "passed"}
