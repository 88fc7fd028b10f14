"""Seeded runs of a few environments, with all that a comparison has to tell apart."""

import random
from dataclasses import replace
from datetime import datetime, timedelta, timezone

from kernelgrid.model.facts import Better, Facts, Scale
from kernelgrid.model.results import Record, Result
from kernelgrid.model.runs import Run
from kernelgrid.model.shards import Shard
from kernelgrid.model.test_ids import WHOLE_SUITE
from kernelgrid.model.words import Evidence, Proof, State, Status

ENVS = ("cpu", "gpu-1", "gpu-2", "sim")
_SUITES = ("unit", "ops")
_TESTS = [f"d/{file}.py::t{row}[{case}.0]" for file in "fg" for row in "123" for case in "1234"]
_TROUBLES = (State.INSTALL_FAILED, State.NO_DEVICE, State.MISMATCH, State.INTERRUPTED)
# On the thresholds, on ties in rounding, and where "g" changes its notation.
_BUDGETS = (0, 0.005, 0.025, 0.1, 0.125, 0.2, 0.3, 0.375, 0.45, 0.8, 12.5)
_TIMES = (0, -1, 0.00002, 0.0001, 8, 10, 11, 12.5, 13, 100.5625, 999999.5, 2.5e6)
_SCALES = (Scale(), Scale("ms"), Scale("ms", Better.LOWER), Scale("ms", Better.HIGHER))


def random_records(seed, commits=5):
    """Oldest first."""
    draw = random.Random(seed)
    records = []
    for _ in range(commits):
        commit = f"{draw.getrandbits(48):012x}"
        for env in (*draw.sample(ENVS, 3), draw.choice(ENVS)):
            for run in _runs(draw, env, commit):
                time = datetime(2026, 1, 1, tzinfo=timezone.utc) + timedelta(hours=len(records))
                id = f"{draw.getrandbits(48):012x}"
                records.append(_record(draw, replace(run, id=id, started=time.isoformat())))
    return records


def _runs(draw, env, commit):
    """One run, or some of the shards of one."""
    evidence = {"cpu": Evidence.HOST, "sim": Evidence.SIMULATOR}.get(env, Evidence.DEVICE)
    is_edited = draw.random() < 0.15
    run = Run(
        env,
        evidence=evidence,
        needs_proof=evidence is Evidence.DEVICE,
        commit=f"{commit}-dirty" if is_edited else commit,
        edits="e" * 16 if is_edited else "",
        is_partial=draw.random() < 0.3,
        not_selected=("ops",) if draw.random() < 0.2 else (),
    )
    count = draw.choice([1, 1, 2])
    for number in draw.choice([(1, 2), (2, 1), (1,), (1, 2, 2)]) if count == 2 else (1,):
        state = draw.choice(_TROUBLES) if draw.random() < 0.15 else State.RAN
        yield replace(run, shard=Shard(number, count), state=state)


def _record(draw, run):
    if not run.state.has_started:
        return Record(run)
    share = 0.4 if run.is_partial else 0.95
    suites = {}
    for suite in (suite for suite in _SUITES if suite not in run.not_selected):
        ours = _TESTS[run.shard.number - 1 :: run.shard.count]
        tests = [test for test in ours if draw.random() < share]
        tests += [test for test in ("d/g.py", "d", WHOLE_SUITE) if draw.random() < 0.2]
        suites[suite] = {test: _result(draw, run) for test in tests}
    return Record(run, {suite: results for suite, results in suites.items() if results})


def _result(draw, run):
    status = draw.choice([*Status, *[Status.PASSED] * 10])
    values = {
        "budget_used": draw.choice([*_BUDGETS, draw.random()]),
        "microseconds": draw.choice([*_TIMES, draw.lognormvariate(2, 3)]),
        "tflops": draw.choice([1, 1.25, 2]),
        "latency": draw.choice([-4, -3, 0, 4, 5, draw.random()]),
    }
    evidence = draw.choice([Evidence.DEVICE, Evidence.DEVICE, Evidence.HOST, None])
    facts = Facts(
        {name: repr(value) for name, value in values.items() if draw.random() < 0.7},
        {"latency": draw.choice(_SCALES)},
        evidence,
        Proof.LAUNCH if evidence is Evidence.DEVICE and draw.random() < 0.8 else None,
    )
    is_quarantined = draw.random() < 0.1 and not status.is_bad
    return Result(
        status, seconds=draw.random(), facts=facts, run=run, is_quarantined=is_quarantined
    )
