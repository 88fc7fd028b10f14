"""Cases that differ from one process to the next each run once, and are never mistaken."""

import pytest

from support.scratch import KERNELGRID

# Each process has the cases in another order, under the same ids, as if they came from a set.
SHUFFLED = """
    import os, pytest
    turn = 0
    while True:
        try:
            os.mkdir(f"process{turn}")
            break
        except FileExistsError:
            turn += 1
    CASES = [("layout", (number + turn) % 4) for number in range(4)]

    @pytest.mark.parametrize("case", CASES)
    def test_gemm(case):
        print(case[1], file=open("ran", "a"), flush=True)
        if case[1] == 1: os.abort()
        assert case[1] != 2
"""


@pytest.mark.parametrize("workers", [1, 2])
def test_shuffled_cases_run_once_each_across_workers_and_restarts(project, workers):
    project.configure(f'pytest = ["tests"]\nworkers = {workers}')
    project.write("tests/test_a.py", SHUFFLED)
    project.run("--jobs", "2", code=1)
    assert sorted(project.read("ran").split()) == list("0123")
    assert sorted(project.statuses().values()) == ["crashed", "failed", "passed", "passed"]


def test_a_retry_is_of_the_same_case(project):
    project.configure('pytest = ["tests"]\nworkers = 1\nretries = 1')
    project.write("tests/test_a.py", SHUFFLED)
    project.run(code=1)
    assert sorted(project.read("ran").split()) == list("011223")
    assert "flaky" not in project.statuses().values()


def test_shards_that_disagree_on_the_cases_say_so(project):
    project.configure()
    project.write("tests/test_a.py", SHUFFLED.replace("if case", "return\n        if case"))
    for shard in ("1/2", "2/2"):
        project.start(*KERNELGRID, "run", "cpu", "--here", "--shard", shard).communicate()
    assert project.statuses("(shards)") == {"cases": "error"}


def test_random_cases_and_addresses_after_a_crash(project):
    project.configure('pytest = ["tests"]\nworkers = 1\nretries = 1')
    project.write(
        "tests/test_a.py",
        """
        import os, pytest
        def test_crash(): os.abort()

        @pytest.mark.parametrize("seed", [os.urandom(8).hex() for _ in range(2)])
        def test_seeded(seed):
            print(f"test_seeded[{seed}]", file=open("ran", "a"))
            assert False

        @pytest.mark.parametrize("activation", [lambda x: x, lambda x: -x], ids=str)
        def test_activation(activation): pass
        """,
    )
    assert "is not retried, since its case has changed" in project.run(code=1)
    seeded = project.read("ran").split()
    assert len(seeded) == 2
    assert project.statuses() == {
        "test_crash": "crashed",
        **dict.fromkeys(seeded, "failed"),
        "test_activation[<function <lambda>>]": "passed",
        "test_activation[<function <lambda>>] #2": "passed",
    }


def test_suites_do_not_share_the_paths_in_addopts(project):
    project.configure(more='[suites.other]\npytest = ["more"]')
    options = "--basetemp=scratch --junitxml=out.xml --log-file=run.log"
    project.write("pytest.ini", f"[pytest]\naddopts = {options}")
    for folder in ("tests", "more"):
        project.write(
            f"{folder}/test_{folder}.py",
            f"""
            import logging
            def test_{folder}(tmp_path):
                (tmp_path / "{folder}.bin").touch()
                logging.error("from {folder}")
            """,
        )
    project.run()
    assert {path.name for path in project.root.rglob("*.bin")} == {"tests.bin", "more.bin"}
    assert all(f"test_{folder}" in project.read("out.xml") for folder in ("tests", "more"))
    assert "from tests" in project.read("run.unit.log")
    assert "from more" in project.read("run.other.log")
