"""Times from the real pytest-benchmark, and from a test's own property, reach the speed gate."""

TESTS = """
    import os, pytest, kernelgrid
    from itertools import count

    # A clock that ticks at every reading, so that no result depends on the machine.
    ticks = count()
    def clock(): return next(ticks) * float(os.environ["TICK"])

    @pytest.mark.benchmark(timer=clock)
    def test_benchmark(benchmark): benchmark.pedantic(sum, [[1, 2]], rounds=5)
    def test_own_time_wins(benchmark, record_property):
        benchmark.pedantic(sum, [[1, 2]])
        record_property("microseconds", "2 ms")
    def test_never_called(benchmark): pass
    @pytest.mark.kernelgrid_alone
    def test_alone(worker_id):
        assert worker_id == "master"
        kernelgrid.record_figure("microseconds", float("nan"))
    def test_plain(worker_id): assert worker_id != "master"
"""


def test_benchmarks_are_timed_despite_workers_and_a_slower_one_fails(project, all_plugins):
    project.configure('pytest = ["tests", "-n", "2"]')
    project.write("tests/test_a.py", TESTS)
    assert "its microseconds is 'nan'" in project.run(TICK="0.001")
    assert project.results()["test_benchmark"]["microseconds"] == 1000
    assert "No time was compared" in project.kernelgrid("report", "--max-slowdown=10%")
    project.write("old.json", project.read("reports/matrix.json"))

    project.run("--", "--kg-test", "*::test_benchmark", TICK="0.002")
    project.kernelgrid("report", "--baseline=old.json")
    for command in (["report"], ["report", "--baseline=old.json"], ["diff", "old.json", "reports"]):
        output = project.kernelgrid(*command, "--max-slowdown=10%", code=1, COLUMNS="200")
        assert "test_benchmark: 2.00x slower (1 ms -> 2 ms; limit 10%, noise 0.0% by its" in output
    assert "2.00x slower" in project.read("reports/matrix.md")
    assert "2.00x slower" in project.read("reports/index.html")
