"""Other people's plugins and habits, which must neither turn a suite red nor hide a fault."""

import sys

import pytest

pytestmark = pytest.mark.usefixtures("all_plugins")

COVERAGE = "[pytest]\naddopts = --cov=tests --cov-fail-under=90"
KNOWN = '[[known]]\ntest = "{}"\nstatus = "{}"\nreason = "upstream"'
UNCOVERED = "def unused():\n" + "    print()\n" * 9


@pytest.mark.parametrize("workers", [1, 2])
def test_a_coverage_floor_holds_beside_a_known_failure(project, workers):
    project.configure(f'pytest = ["tests"]\nworkers = {workers}')
    project.write("pytest.ini", COVERAGE)
    project.write("ci/expected.toml", KNOWN.format("*test_b", "failed"))
    tests = "def test_a():\n    pass\ndef test_b():\n    assert False\n"
    project.write("tests/test_a.py", tests)
    project.run("--jobs", "2")
    project.write("tests/test_a.py", tests + UNCOVERED)
    project.run("--jobs", "2", code=1)
    assert project.statuses() == {"test_a": "passed", "test_b": "xfailed", "(suite)": "error"}


def test_a_retry_is_not_held_to_the_coverage_floor(project):
    project.configure('pytest = ["tests"]\nworkers = 1\nretries = 1')
    project.write("pytest.ini", COVERAGE)
    project.write(
        "tests/test_a.py",
        UNCOVERED.replace("unused", "test_a")
        + "def test_b():\n    return open('tries', 'a').write('x') < len(open('tries').read())",
    )
    project.run()
    assert project.statuses() == {"test_a": "passed", "test_b": "flaky"}


@pytest.mark.parametrize(
    ("known", "code", "rest"), [(True, 0, {"test_b": "passed"}), (False, 1, {"(suite)": "missing"})]
)
def test_x_after_an_import_error_loses_nothing_unseen(project, known, code, rest):
    project.configure('pytest = ["tests", "-x"]\nworkers = 1')
    project.write("ci/expected.toml", KNOWN.format("*test_a.py", "error") * known)
    project.write("tests/test_a.py", "import no_such_sdk")
    project.write("tests/test_b.py", "def test_b(): pass")
    project.run(code=code)
    assert project.statuses() == {"tests/test_a.py": "xfailed" if known else "error", **rest}


@pytest.mark.parametrize(
    ("end", "code", "rest"),
    [
        ("exit(1)", 0, {}),
        ("1 / 0", 1, {"(suite)": "failed"}),
        ("exit(77)", 1, {"(suite)": "failed"}),
    ],
)
def test_a_known_case_does_not_excuse_a_script_that_dies(project, end, code, rest):
    cases = r"cases = '\[(?P<status>\w+)\] (?P<name>\w+)'"
    project.configure(f'command = ["python", "check.py"]\n{cases}')
    project.write("ci/expected.toml", KNOWN.format("unit::b", "failed"))
    project.write("check.py", f"print('[PASS] a\\n[FAIL] b')\n{end}")
    project.run(code=code)
    assert project.statuses() == {"a": "passed", "b": "xfailed", **rest}


def test_suites_do_not_read_each_others_junit_files(project):
    write = """echo '<testsuite><testcase name="a"/></testsuite>' > a.xml"""
    project.write("write.sh", f"sleep 0.5; {write}")
    project.configure(
        'command = ["sh", "write.sh"]\njunit = "*.xml"',
        more='[suites.idle]\ncommand = ["sleep", "2"]\njunit = "*.xml"',
    )
    project.run("--jobs", "2", code=1)
    assert project.statuses("idle") == {"(suite)": "error"}


def test_habits_of_tests(project):
    project.configure()
    project.write(
        "tests/test_a.py",
        """
        import atexit, logging, os, unittest, pytest
        def test_fake_files(fs): print("under -s")
        def test_patched_os(monkeypatch):
            for name in ("fstat", "write", "getpid"): monkeypatch.setattr(os, name, None)
        def test_changes_folder(tmp_path): os.chdir(tmp_path)
        def test_logs(): logging.error("[FAIL] conv")
        def test_nothing_ran(subtests):
            for dtype in "ab":
                with subtests.test(dtype): pytest.skip("no GPU")
        class Async(unittest.IsolatedAsyncioTestCase):
            async def test_async(self): return False
        """,
    )
    project.run("--", "-s", code=1)
    assert project.statuses() == {
        **dict.fromkeys(["test_fake_files", "test_patched_os", "test_changes_folder"], "passed"),
        **dict.fromkeys(["test_logs", "test_async"], "failed"),
        "test_nothing_ran": "skipped",
    }


def test_a_failure_printed_at_exit_fails_the_suite(project):
    project.configure()
    project.write(
        "tests/test_a.py", "import atexit\ndef test(): atexit.register(print, '[FAIL] x')"
    )
    project.run(code=1)
    assert project.results()["(suite)"]["message"] == "printed at the end: [FAIL] x"


def test_random_parameters_fall_back_to_one_process(project):
    project.configure('pytest = ["tests"]\nworkers = 2')
    project.write(
        "tests/test_a.py",
        "import os, pytest\n@pytest.mark.parametrize('seed', [os.getpid()])\ndef test(seed): pass",
    )
    project.run("--jobs", "2")
    assert list(project.statuses().values()) == ["passed"]


def test_a_conftest_has_its_say_on_a_pass(project):
    project.configure()
    project.write(
        "conftest.py",
        """
        def pytest_report_teststatus(report):
            if report.when == "call": return "inexact", "I", "INEXACT"
        def pytest_sessionfinish(session):
            if "inexact" in session.config.pluginmanager.get_plugin("terminalreporter").stats:
                session.exitstatus = 1
        """,
    )
    project.write("tests/test_a.py", "def test_a(): pass")
    project.run(code=1)
    assert project.statuses() == {"test_a": "passed", "(suite)": "error"}


@pytest.mark.parametrize(
    "setting", ["", "gc.set_threshold(5000)", "gc.set_threshold(1000, 20, 30)"]
)
def test_the_garbage_collector_is_as_under_plain_pytest(project, setting):
    project.configure()
    project.write(
        "tests/test_a.py",
        f"""
        import gc
        {setting}
        def test(): print(gc.isenabled(), gc.get_threshold(), file=open("seen", "a"), flush=True)
        """,
    )
    project.run()
    project.call(sys.executable, "-m", "pytest", code=0)
    ours, plain = project.read("seen").splitlines()
    assert ours == plain
