"""Failures that pytest does not count: logged ones, those in threads, and returned ones."""

TESTS = """
    import logging, threading, kernelgrid, pytest

    def in_a_thread(work):
        thread = threading.Thread(target=work)
        thread.start()
        thread.join()

    def test_logs(): logging.getLogger("k").error("[FAIL] %s", "conv")
    def test_logs_by_itself():
        logger = logging.getLogger("own")
        logger.propagate = False
        logger.addHandler(logging.NullHandler())
        logger.error("[FAIL] pool")
    def test_prints_and_gives_up():
        print("[FAIL] gemm")
        raise kernelgrid.Unsupported("on second thoughts")

    def test_thread_asserts():
        def check(): assert 1 == 2
        in_a_thread(check)
    def test_thread_raises(): in_a_thread(lambda: 1 / 0)
    @pytest.mark.filterwarnings("ignore::pytest.PytestUnhandledThreadExceptionWarning")
    def test_thread_is_meant_to(): in_a_thread(lambda: 1 / 0)

    def test_pair(): return False, 3.1
    def test_list(): return [True, False]
    def test_table(): return {"passed": False, "error": 3.1}
    def test_good_pair(): return True, 0.0
    def test_number(): return 1
"""


def failed(project):
    return {test for test, status in project.statuses().items() if status != "passed"}


def test_each_fails_its_test_unless_its_key_is_off(project):
    project.write(
        "pytest.ini", "[pytest]\nlog_format = %(asctime)s %(message)s\naddopts = -W ignore"
    )
    project.write("tests/test_a.py", TESTS)
    printed = {"test_logs", "test_logs_by_itself", "test_prints_and_gives_up"}
    threads = {"test_thread_asserts", "test_thread_raises"}

    project.configure()
    output = project.run(code=1)
    assert failed(project) == printed | threads | {"test_pair", "test_list", "test_table"}
    results = project.results()
    assert "assert 1 == 2" in results["test_thread_asserts"]["message"]
    assert results["test_pair"]["message"] == "the test returned (False, 3.1)"
    assert "returned 1" in results["test_number"]["message"]
    assert "test_number returned 1" in output

    keys = "fail-on-thread-error = false\nfail-on-returned-false = false"
    project.configure(f'pytest = ["tests"]\n{keys}')
    project.run(code=1)
    assert failed(project) == printed


def test_a_line_at_the_end_counts_whatever_else_happened(project):
    project.configure("pytest = ['tests', '-rA']\nfail-on = '(?i)fail'")
    project.write(
        "tests/test_a.py",
        """
        import pytest
        def test_good(): pass
        @pytest.mark.xfail(reason="[FAIL] is quoted in the summary")
        def test_known():
            print("[FAIL] as ever")
            assert False
        """,
    )
    project.run()
    project.write(
        "conftest.py",
        "def pytest_terminal_summary(terminalreporter): terminalreporter.line('[FAIL] accuracy')",
    )
    project.run(code=1)
    assert project.results()["(suite)"]["message"] == "printed at the end: [FAIL] accuracy"


def test_a_line_logged_outside_any_test_and_variables_that_hide_failures(project):
    project.configure()
    project.write("tests/test_a.py", "def test_good(): pass")
    project.write(
        "conftest.py", "import logging\ndef pytest_sessionfinish(): logging.error('[FAIL] x')"
    )
    project.run(code=1, PYTHONOPTIMIZE="1", PYTEST_ADDOPTS="-k good")
    assert project.statuses() == {"test_good": "passed", "(suite)": "failed"}
    assert all(name in project.column()["reason"] for name in ("PYTHONOPTIMIZE", "PYTEST_ADDOPTS"))
