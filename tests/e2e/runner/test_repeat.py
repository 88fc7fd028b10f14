"""`run --repeat` in real processes."""

TURN = """
import pathlib

def turn(name):
    path = pathlib.Path(f"{name}.turns")
    path.write_text((path.read_text() if path.exists() else "") + "x")
    return len(path.read_text())
"""


def attempts(project, suite="unit"):
    return {
        test: " ".join([result["status"], *(one["status"] for one in result.get("attempts", ()))])
        for test, result in project.results(suite).items()
    }


def test_each_test_of_each_kind_of_suite_runs_so_many_times(project):
    project.configure(
        'pytest = ["tests", "-n", "2"]',
        more="""
        [suites.script]
        command = ["python", "script.py"]
        cases = '(?P<name>\\w+): (?P<status>\\w+)'
        """,
    )
    project.write("turns.py", TURN)
    project.write("conftest.py")
    project.write(
        "script.py",
        """
        import os, turns
        turn = turns.turn("script")
        print("steady: pass\\nshaky:", "fail" if turn == 1 else "pass", flush=True)
        if turn == 2: os.abort()
        """,
    )
    project.write(
        "tests/test_a.py",
        """
        import os, pytest, unittest
        from turns import turn

        @pytest.fixture(scope="session")
        def uses(): return []

        def test_fresh_fixture(uses):
            uses.append(1)
            assert uses == [1]
        def test_broken(): assert False
        def test_crashes_once():
            if turn("crash") == 3: os.abort()
        class Case(unittest.TestCase):
            def test_fails_once(self): self.assertNotEqual(turn("case"), 2, "a race")
        """,
    )
    project.run("--repeat", "3", "--jobs", "2", code=1)
    project.kernelgrid("report", code=1)  # from the XML
    assert attempts(project) == {
        "test_fresh_fixture": "passed passed passed passed",
        "test_broken": "failed failed failed failed",
        "test_crashes_once": "flaky passed passed crashed",
        "test_fails_once": "flaky passed failed passed",
    }
    assert attempts(project, "script") == {
        "steady": "passed passed passed passed",
        "shaky": "flaky failed passed passed",
        "(suite)": "flaky passed crashed passed",
    }
    message = project.results()["test_fails_once"]["message"]
    assert message.startswith("passed 2 and failed 1 of 3 attempts; failed: ")
    assert "a race" in message


def test_x_ends_the_repeats_and_lf_picks_the_tests_once(project):
    project.configure()
    project.write("turns.py", TURN)
    project.write("conftest.py")
    project.write(
        "tests/test_a.py",
        """
        from turns import turn
        def test_a(): assert turn("a") not in (2, 4)
        def test_b(): assert turn("b") != 2
        """,
    )
    output = project.run("--", "-x", KERNELGRID_REPEAT="9")
    assert "repeat 2 of 9 was the last" in output
    assert attempts(project) == {"test_a": "flaky passed failed", "test_b": "passed"}

    project.write(
        ".pytest_cache/v/cache/lastfailed",
        '{"tests/test_a.py::test_a": true, "tests/test_a.py::test_b": true}',
    )
    project.run("--repeat", "2", "--", "--lf")
    assert attempts(project) == {"test_a": "flaky passed failed", "test_b": "flaky failed passed"}


def test_expect_quarantines_a_flaky_test_whose_failure_then_fails_nothing(project):
    project.configure('pytest = ["tests"]\nworkers = 1\nretries = 1')
    project.write("turns.py", TURN)
    project.write("conftest.py")
    project.write(
        "tests/test_a.py",
        """
        from turns import turn
        def test_a(): assert turn("a") % 2 == 0
        def test_b(): pass
        """,
    )
    assert "failed 2 of 4 attempts (50%)" in project.run("--repeat", "2")
    assert "failed 2 of 4 attempts (50%)" in project.kernelgrid("history", "test_a")
    assert attempts(project)["test_a"] == "flaky failed passed failed passed"
    baseline = project.write("baseline.json", project.read("reports/matrix.json"))
    project.kernelgrid("expect", "--reason", "a race")
    project.run("--", "-x")
    project.kernelgrid("report", "--baseline", str(baseline))
    assert attempts(project) == {"test_a": "xfailed", "test_b": "passed"}
