"""Series of runs with timings, each of a commit of its own."""

from kernelgrid.matrix.merge import column_of
from support.records import passed, record


def timed(time, spread=None):
    return passed(microseconds=time, **({} if spread is None else {"microseconds_spread": spread}))


def run_number(number, tests, env="cpu", **fields):
    started = f"2026-01-01T{number // 60:02}:{number % 60:02}:00+00:00"
    fields = {"id": f"{env}{number}", "started": started, "commit": f"c{number}"} | fields
    return record(env, tests, **fields)


def timed_runs(times, start=0, spread=None, **fields):
    """Of one test, `test_k`."""
    return [
        run_number(number, {"test_k": timed(time, spread)}, **fields)
        for number, time in enumerate(times, start)
    ]


def as_column(one):
    return column_of([one])
