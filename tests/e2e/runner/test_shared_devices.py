"""`per-device`: workers share a device, and no test is blamed for its neighbours."""

import pytest

from support import machines

SUITE = 'pytest = ["tests"]'
GPU = 'hardware = { vendor = "cuda" }\npythonpath = ["sdk"]\n'
# `meet` returns once that many tests have called it, so they are sure to run at the same time.
CONFTEST = """
    import os, pathlib, time, pytest
    @pytest.fixture
    def is_shared():
        return "PYTEST_XDIST_WORKER" in os.environ
    @pytest.fixture
    def meet(request, is_shared):
        def meet(count):
            folder = pathlib.Path("met")
            folder.mkdir(exist_ok=True)
            (folder / request.node.name).write_text(os.environ["CUDA_VISIBLE_DEVICES"])
            while is_shared and len(list(folder.iterdir())) < count:
                time.sleep(0.02)
        return meet
"""
NO_MEMORY = 'raise RuntimeError("CUDA out of memory. Tried to allocate 2.00 GiB")'


def prepare(project, tests, *, per_device=2, gpus=1, suite=SUITE, env=""):
    machines.nvidia(project, *["9.0"] * gpus)
    machines.gpu_torch(project, cuda="13.0")
    project.configure(f"{suite}\ntimeout = 60", f"{GPU}per-device = {per_device}\n{env}")
    project.write("tests/conftest.py", CONFTEST)
    project.write("tests/test_a.py", tests)


def attempts(result):
    return [one["status"] for one in result.get("attempts", [])]


def test_workers_share_each_device_and_it_stays_locked(project):
    tests = """
        import os, pytest
        from pathlib import Path
        from kernelgrid.base.files import try_lock
        @pytest.mark.parametrize("i", range(4))
        def test_a(i, meet):
            meet(4)
            device = os.environ["CUDA_VISIBLE_DEVICES"]
            assert try_lock(Path(os.environ["KERNELGRID_LOCK_DIR"], device)) is None
    """
    prepare(project, tests, gpus=2)
    assert "lowered" not in project.run()
    devices = sorted(path.read_text() for path in project.root.glob("met/*"))
    assert devices == ["GPU-0000-aaaa"] * 2 + ["GPU-1000-aaaa"] * 2


def test_want_of_memory_is_blamed_only_if_it_lasts_and_timings_run_alone(project):
    tests = f"""
        import pytest, kernelgrid
        def test_big(is_shared):
            if is_shared: {NO_MEMORY}
        def test_too_big(): {NO_MEMORY}
        def test_shy(is_shared):
            if is_shared: pytest.skip("not enough free memory")
        def test_wrong():
            assert 0  # and not out of memory

        @pytest.fixture
        def benchmark(): pass
        def test_benchmark(benchmark, is_shared): assert not is_shared
        @pytest.mark.kernelgrid_alone
        def test_marked(is_shared): assert not is_shared
        def test_latency(is_shared):
            kernelgrid.record_figure("latency", 9 if is_shared else 1, unit="ms")
    """
    prepare(project, tests, suite='pytest = ["tests", "--strict-markers"]')
    output = project.run(code=1)
    assert "3 tests ran again alone, for want of memory" in output
    results = project.results()
    assert {test: [one["status"], *attempts(one)] for test, one in results.items()} == {
        "test_big": ["passed", "failed", "passed"],
        "test_too_big": ["failed", "failed", "failed"],
        "test_shy": ["passed", "skipped", "passed"],
        "test_wrong": ["failed"],
        "test_benchmark": ["passed"],
        "test_marked": ["passed"],
        "test_latency": ["passed", "passed", "passed"],
    }
    said = "passed alone; on a shared device, it ran out of memory: RuntimeError: CUDA out of"
    assert results["test_big"]["message"].startswith(said)
    companies = [one["message"].split(":")[0] for one in results["test_too_big"]["attempts"]]
    assert companies == ["on a shared device", "alone"]
    assert 'name="latency" value="1.0"' in project.xml()


@pytest.mark.parametrize(
    ("crashes", "culprit", "victim", "code"),
    [("True", "crashed", "passed", 1), ("is_shared", "flaky", "flaky", 0)],
)
def test_a_failure_beside_a_crash_is_tried_alone(project, crashes, culprit, victim, code):
    tests = f"""
        import os
        def test_culprit(meet, is_shared):
            meet(2)
            if {crashes}: os.abort()
        def test_victim(meet, is_shared):
            meet(2)
            assert not is_shared, "unspecified launch failure"
    """
    prepare(project, tests)
    project.run(code=code)
    assert project.statuses() == {"test_culprit": culprit, "test_victim": victim}
    result = project.results()["test_victim"]
    assert attempts(result) == ["failed", "passed"]
    assert "beside a test that crashed" in result["message"]


def test_workers_may_take_longer_to_exit_than_xdist_allows(project):
    tests = """
        import atexit, time
        def test_a(): atexit.register(time.sleep, 11)
    """
    prepare(project, tests)
    project.run()
    assert project.statuses() == {"test_a": "passed"}


def test_x_goes_on_if_the_failure_does_not_stand(project):
    tests = f"""
        import os, pytest
        @pytest.mark.parametrize("i", range(6))
        def test_a(i, is_shared):
            if is_shared and not os.path.exists("was-alone"): {NO_MEMORY}
            if not is_shared: open("was-alone", "w").close()
    """
    prepare(project, tests)
    project.run("--", "-x")
    assert list(project.statuses().values()) == ["passed"] * 6


def test_want_of_memory_on_import_leads_to_one_process(project):
    tests = f"""
        import os
        if os.environ.get("PYTEST_XDIST_WORKER") == "gw1": {NO_MEMORY}
        def test_a(): pass
    """
    prepare(project, tests)
    assert "outside its tests on a shared device" in project.run()
    assert project.statuses() == {"test_a": "passed"}


@pytest.mark.parametrize(
    ("per_device", "env", "remedy"),
    [(1, "", "set per-device = 3 in matrix.toml"), (8, 'tier = "perf"', "perf tier takes timings")],
)
def test_a_lowered_n_is_pointed_out(project, per_device, env, remedy):
    prepare(project, "def test_a(is_shared): assert not is_shared", per_device=per_device, env=env)
    output = project.run("--", "-n", "3")
    assert "unit: -n 3 is lowered to 1, since it has 1 device" in output
    assert remedy in project.column()["reason"]


def test_want_of_memory_is_no_flake_among_repeats(project):
    prepare(project, f"def test_big(is_shared):\n    if is_shared: {NO_MEMORY}\ndef test_b(): pass")
    project.run("--repeat", "2")
    big = project.results()["test_big"]
    assert (big["status"], attempts(big)) == ("passed", ["failed", "passed"] * 2)
