"""Results, records and columns, made with few words."""

from dataclasses import replace

from kernelgrid.matrix.matrix import Matrix
from kernelgrid.matrix.merge import column_of
from kernelgrid.model.facts import Facts
from kernelgrid.model.results import Record, Result
from kernelgrid.model.runs import Run
from kernelgrid.model.words import Evidence, Proof, State, Status


def result(status, *texts, properties=None, **fields):
    facts = Facts.of({name: str(value) for name, value in (properties or {}).items()})
    return Result(Status(status), *texts, facts=facts, **fields)


def passed(**properties):
    return result("passed", properties=properties)


def proven(*kernels):
    facts = Facts(evidence=Evidence.DEVICE, proof=Proof.LAUNCH, kernels=kernels)
    return Result(Status.PASSED, facts=facts)


def record(env, tests, *, evidence="host", state="ran", **fields):
    """One suite, `unit`. Each test has a status, or a Result. `fields` describe the run."""
    fields = {"id": "run", "started": "2026-01-01T00:00:00+00:00"} | fields
    run = Run(env, evidence=Evidence(evidence), state=State(state), **fields)
    results = {
        test: replace(result(one) if isinstance(one, str) else one, run=run)
        for test, one in tests.items()
    }
    return Record(run, {"unit": results} if results else {})


def nth(number, tests=None, *, env="cpu", **fields):
    """One of a series of runs, each a minute after the last, and at a commit of its own."""
    started = f"2026-01-01T{number // 60:02}:{number % 60:02}:00+00:00"
    fields = {"id": f"r{number}", "commit": f"c{number}", "started": started} | fields
    return record(env, {"a": "passed"} if tests is None else tests, **fields)


def foreign(env, tests):
    return record(env, tests, id="", started="", evidence="unverified")


def column(env, tests, **fields):
    return column_of([record(env, tests, **fields)])


def matrix(*columns):
    return Matrix({one.name: one for one in columns})
