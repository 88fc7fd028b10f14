"""No false greens; and the user's own pytest set-up keeps its meaning."""

import junitparser
import pytest


@pytest.fixture(params=[1, 2], ids=["one-process", "workers"])
def suite(project, request):
    def write(tests, keys=""):
        project.configure(f'pytest = ["tests"]\nworkers = {request.param}\n{keys}')
        project.write("tests/test_a.py", tests)

    return write


def test_returned_booleans_are_verdicts(project, suite):
    suite("""
        import unittest, numpy, pytest, torch
        def test_false(): return False
        def test_true(): return True
        def test_numpy_false(): return numpy.float32(1) < 0.05
        def test_numpy_true(): return numpy.float32(0) < 0.05
        def test_torch_false(): return torch.tensor(1.0) < 0.05
        def test_torch_true(): return torch.tensor(0.0) < 0.05
        def test_partly_false(): return torch.tensor([0.0, 1.0]) < 0.05
        @pytest.mark.xfail(reason="known")
        def test_xfail(): return False
        class TestClass:
            def test_method(self, tmp_path): return False
        class Old(unittest.TestCase):
            def test_unittest(self): return False
    """)
    project.write("pytest.ini", "[pytest]\nfilterwarnings = error")
    project.run(code=1)
    failed = ["false", "numpy_false", "torch_false", "partly_false", "method", "unittest"]
    assert project.statuses() == {
        **{f"test_{name}": "failed" for name in failed},
        **{f"test_{name}": "passed" for name in ("true", "numpy_true", "torch_true")},
        "test_xfail": "xfailed",
    }


@pytest.mark.parametrize("capture", ["fd", "sys", "no", "tee-sys"])
def test_a_printed_failure_fails(project, suite, capture):
    suite("""
        import os, sys, pytest
        def test_stdout(): print("  [FAIL] conv: max_diff = 3")
        def test_quiet(): print("[PASS] and no [FAIL] here")
        def test_stderr(): print("[FAIL] conv", file=sys.stderr)
        def test_native(): os.system("echo '[FAIL] in C'")
        def test_colour(): print("\\x1b[31m[FAIL]\\x1b[0m conv")
        def test_buried(): print("ok\\n" * 900_000 + "[FAIL] x\\n" + "ok\\n" * 900_000)
        def test_then_skips():
            print("[FAIL] conv")
            pytest.skip("gave up")
        def test_in_subtest(subtests):
            with subtests.test("part"):
                print("[FAIL] conv")
        def test_last(): pass
    """)
    project.run("--", f"--capture={capture}", code=1)
    passed = {test for test, status in project.statuses().items() if status != "failed"}
    assert passed == {"test_quiet", "test_last"}
    assert project.results()["test_stdout"]["message"] == "printed: [FAIL] conv: max_diff = 3"


@pytest.mark.parametrize(("pattern", "failing"), [("", []), ("mismatch", ["test_b", "test_c"])])
def test_fail_on_can_be_changed_or_turned_off(project, pattern, failing):
    project.configure(f'pytest = ["tests"]\nworkers = 1\nfail-on = "{pattern}"')
    project.write(
        "tests/test_a.py",
        """
        import logging
        def test_a(): print("[FAIL]")
        def test_b(): print("a mismatch")
        def test_c(): logging.warning("a mismatch")
        """,
    )
    project.run(code=int(bool(failing)))
    assert [test for test, status in project.statuses().items() if status == "failed"] == failing


def test_all_skipped_exits_with_3_and_says_why(project, suite):
    suite("""
        import kernelgrid, pytest
        def test_a(): pytest.skip("needs gfx1250")
        def test_b(): raise kernelgrid.Unsupported("no bfloat16")
    """)
    project.write("tests/test_b.py", "import pytest\npytest.importorskip('nki')")
    output = project.run(code=3)
    assert all(reason in output for reason in ("needs gfx1250", "no bfloat16", "'nki'"))
    assert project.statuses() == {
        "test_a": "skipped",
        "test_b": "unsupported",
        "tests/test_b.py": "skipped",
    }
    project.kernelgrid("report", code=3)


def test_a_suite_without_tests_does_not_vanish(project, suite):
    suite("")
    project.run(code=3)
    assert project.statuses() == {"(suite)": "missing"}


def test_pytests_own_outcomes_keep_their_meaning(project, all_plugins, suite):
    suite("""
        import pathlib, unittest, pytest
        def test_conftest(chip): assert chip == "gfx1250"
        @pytest.mark.slow
        def test_deselected(): assert False
        @pytest.mark.xfail(reason="known")
        def test_xfail(): assert False
        @pytest.mark.xfail
        def test_loose_xpass(): pass
        @pytest.mark.xfail(strict=True)
        def test_strict_xpass(): pass
        def test_bad_subtest(subtests):
            for i in range(3):
                with subtests.test(i=i): assert i != 1
        def test_good_subtests(subtests):
            with subtests.test("a"): pytest.skip()
            with subtests.test("b"): pass
        class Old(unittest.TestCase):
            def test_old_subtest(self):
                with self.subTest(): self.fail()
            @unittest.expectedFailure
            def test_old_xpass(self): pass
        def test_setup(no_such_fixture): pass
        def test_teardown(request): request.addfinalizer(lambda: 1 / 0)
        @pytest.mark.flaky(reruns=2)
        def test_rerun_passes():
            first = not pathlib.Path("tried").exists()
            pathlib.Path("tried").touch()
            assert not first
        @pytest.mark.flaky(reruns=2)
        def test_rerun_fails(): assert False
    """)
    project.write("conftest.py", "import pytest\n@pytest.fixture\ndef chip(): return 'gfx1250'")
    project.write("pytest.ini", "[pytest]\naddopts = -m 'not slow'\nmarkers = slow")
    project.run(code=1)
    assert project.statuses() == {
        "test_conftest": "passed",
        "test_xfail": "xfailed",
        "test_loose_xpass": "passed",
        "test_strict_xpass": "xpassed",
        "test_bad_subtest": "failed",
        "test_good_subtests": "passed",
        "test_old_subtest": "failed",
        "test_old_xpass": "xpassed",
        "test_setup": "error",
        "test_teardown": "error",
        "test_rerun_passes": "flaky",
        "test_rerun_fails": "failed",
    }
    assert "(i=1)" in project.results()["test_bad_subtest"]["message"]


@pytest.mark.parametrize(
    ("body", "option", "status", "reason"),
    [
        ("assert False", "-x", "failed", "stopping after 1 failures"),
        ("os.abort()", "-x", "crashed", "stopping after 1 failures"),
        ("pytest.exit('no licence', 0)", "-q", "missing", "no licence"),
    ],
)
def test_tests_left_on_purpose_are_missing_not_resumed(project, body, option, status, reason):
    project.configure()
    project.write(
        "tests/test_a.py",
        f"import os, pytest\ndef test_a(): pass\ndef test_b(): {body}\ndef test_c(): pass",
    )
    project.run("--", option, code=1)
    assert project.statuses() == {"test_a": "passed", "test_b": status, "test_c": "missing"}
    assert reason in project.results()["test_c"]["message"]


def test_maxfail_counts_across_processes(project):
    project.configure('pytest = ["tests", "--maxfail=2"]\nworkers = 1')
    project.write(
        "tests/test_a.py", "import os\ndef test_a(): os.abort()\ndef test_b(): 1/0\ndef test_c(): 1"
    )
    project.run(code=1)
    assert project.statuses() == {"test_a": "crashed", "test_b": "failed", "test_c": "missing"}


@pytest.mark.parametrize("body", ["assert False", "os.abort()"])
def test_the_users_junitxml_holds_every_test(project, suite, body):
    suite(f"import os\ndef test_a(): pass\ndef test_b(): {body}\ndef test_c(): pass")
    project.run("--", "--junitxml=mine.xml", code=1)
    (written,) = junitparser.JUnitXml.fromfile(str(project.root / "mine.xml"))
    passed = {case.name.split("::")[-1]: case.is_passed for case in written}
    assert passed == {"test_a": True, "test_b": False, "test_c": True}


def test_a_plugin_that_fails_the_session_fails_the_suite(project, suite):
    suite("def test_a(): pass")
    project.write(
        "conftest.py",
        """
        def pytest_sessionfinish(session):
            print("\\nFAIL Required test coverage of 90% not reached")
            session.exitstatus = 1
        """,
    )
    project.run(code=1)
    assert project.statuses() == {"test_a": "passed", "(suite)": "error"}
    assert "coverage" in project.results()["(suite)"]["message"]


def test_retries_run_in_a_fresh_process(project, suite):
    suite(
        """
        import os, pathlib, pytest
        def tries(name):
            with open(name, "a") as file: print(os.getpid(), file=file)
            return len(set(pathlib.Path(name).read_text().split()))
        def test_third_time(): assert tries("third") == 3
        def test_crashes_once(): assert tries("crash") > 1 or os.abort()
        def test_never(): assert tries("never") > 9
        def test_fails_then_skips(): assert tries("skip") > 1 and pytest.skip()
        def test_fine(): assert tries("fine") == 1
        """,
        "retries = 2",
    )
    project.run(code=1)
    assert project.statuses() == {
        "test_third_time": "flaky",
        "test_crashes_once": "flaky",
        "test_never": "failed",
        "test_fails_then_skips": "failed",
        "test_fine": "passed",
    }
    assert len((project.root / "never").read_text().split()) == 3


def test_tests_that_collect_in_varying_order_still_run(project, suite):
    suite("""
        import pytest
        @pytest.mark.parametrize("name", list({f"n{i}" for i in range(20)}))
        def test_a(name): pass
    """)
    project.run()
    assert list(project.statuses().values()) == ["passed"] * 20


@pytest.mark.parametrize(
    ("addopts", "workers", "in_worker"),
    [("", 2, True), ("-n 0", 2, False), ("-p no:xdist", 2, False), ("-n 2", 1, True)],
)
def test_the_users_xdist_options_stand(project, all_plugins, addopts, workers, in_worker):
    project.configure(f'pytest = ["tests"]\nworkers = {workers}')
    project.write("pytest.ini", f"[pytest]\naddopts = {addopts}")
    project.write(
        "tests/test_a.py",
        f"import os\ndef test_a(): assert ('PYTEST_XDIST_WORKER' in os.environ) is {in_worker}",
    )
    project.run("--jobs", "2")
    assert project.statuses() == {"test_a": "passed"}


@pytest.mark.parametrize("option", ["--setup-only", "--collect-only"])
def test_a_test_that_was_not_called_has_not_passed(project, option):
    project.configure()
    project.write("tests/test_a.py", "def test_a(): assert False")
    project.run("--", option, code=3)
    assert "passed" not in project.statuses().values()


def test_preload_shares_imports_but_not_state(project):
    project.configure(
        env='preload = ["heavy", "numpy.random"]', more='[suites.b]\npytest=["tests"]'
    )
    project.write("heavy.py", "open('imports', 'a').write('x')\nused = False")
    project.write(
        "tests/test_a.py",
        """
        import heavy, numpy
        def test_a():
            assert not heavy.used
            heavy.used = True
            print(numpy.random.rand(), file=open("draws", "a"), flush=True)
        """,
    )
    project.run("--jobs", "1")
    assert (project.root / "imports").read_text() == "x"
    assert len(set((project.root / "draws").read_text().split())) == 2
