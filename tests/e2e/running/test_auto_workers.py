"""`workers = "auto"` starts xdist only where the last run says that it pays."""

import pytest

from support.records import column, result


@pytest.mark.parametrize(
    ("count", "seconds", "worker"),
    [(0, 0, "gw"), (4, 1, "master"), (4, 10, "gw"), (30_000, 0.001, "master")],
    ids=["unknown", "short", "long", "many-trivial"],
)
def test_auto(project, count, seconds, worker):
    project.configure('pytest = ["tests"]')
    project.write("tests/test_a.py", "def test(worker_id): open('worker', 'w').write(worker_id)")
    if count:
        tests = {f"test_{n}": result("passed", seconds=seconds) for n in range(count)}
        project.store(column("cpu", tests), name="reports/cpu/unit.xml")
    project.run("--jobs", "2")
    assert project.read("worker").startswith(worker)
