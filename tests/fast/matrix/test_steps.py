import math
import random

import pytest

from kernelgrid.matrix.report import Report
from kernelgrid.matrix.steps import stretches
from kernelgrid.matrix.timing_trends import Shape, shifts
from kernelgrid.model.history import History
from support.records import matrix
from support.timed_runs import as_column, timed_runs


def noisy(factors, seed, noise=0.02):
    generator = random.Random(seed)
    return [100 * factor * math.exp(generator.gauss(0, noise)) for factor in factors]


def shifts_of(records):
    return shifts(History.of(records), "cpu", "unit", "test_k")


@pytest.mark.parametrize(
    ("factors", "expected"),
    [
        ([1] * 20, []),
        ([1] * 9 + [3] + [1] * 10, []),
        ([1] * 12 + [1.15] * 8, [(Shape.STEP, "c12")]),
        ([1] * 3 + [0.5] * 3, [(Shape.STEP, "c3")]),
        ([1] * 10 + [1.3] * 10 + [1] * 10, [(Shape.STEP, "c10"), (Shape.STEP, "c20")]),
        ([1] * 19 + [2], [(Shape.JUMP, "c19")]),
        ([1.01**run for run in range(20)], [(Shape.DRIFT, None)]),
        ([1.01 ** max(0, run - 40) for run in range(60)], [(Shape.DRIFT, None)]),
        ([1.01 ** min(20, run) for run in range(60)], [(Shape.DRIFT, None)]),
    ],
)
def test_each_shape_is_told_from_the_others(factors, expected):
    def found(seed):
        moves = shifts_of(timed_runs(noisy(factors, seed)))
        return [(one.shape, None if one.shape is Shape.DRIFT else one.end.commit) for one in moves]

    assert sum(found(seed) == expected for seed in range(40)) >= 38


@pytest.mark.parametrize("count", range(1, 9))
def test_a_time_that_never_moves_is_one_level(count):
    [only] = stretches([7.0] * count)
    assert (only.start, only.stop, only.first, only.last) == (0, count, 7.0, 7.0)


def test_a_large_step_shows_in_a_few_runs_of_a_busy_machine():
    [step] = shifts_of(timed_runs([336, 541, 474, 313, 1110, 1070]))
    assert (step.shape, step.end.commit) == (Shape.STEP, "c4")


def test_a_drift_has_its_true_size_and_span():
    [drift] = shifts_of(timed_runs([100 * 1.01 ** max(0, run - 10) for run in range(30)]))
    assert str(drift) == "a drift to 1.21x slower (100 µs -> 121 µs) over 20 runs, from c10 to c29"


@pytest.mark.parametrize(
    ("later", "where"),
    [
        ({"commit": "b"}, "at b, after a"),
        ({"versions": {"triton": "3.7"}}, "with triton 3.6 -> 3.7"),
        ({"commit": "b", "driver": "590"}, "at b, after a, with driver 580 -> 590"),
        ({"setup": "other"}, "with another set-up"),
        ({"setup": "other", "versions": {"nki": "1"}}, "with nki added, triton removed"),
        ({}, "on 2026-01-01 00:05 UTC, with no change of source or set-up"),
    ],
)
def test_a_step_names_what_was_new(later, where):
    first = {"commit": "a", "versions": {"triton": "3.6"}, "driver": "580"}
    records = timed_runs([1000] * 5, **first) + timed_runs([1500] * 5, start=5, **first | later)
    assert list(map(str, shifts_of(records))) == [
        f"a step to 1.50x slower (1 ms -> 1.5 ms) {where}"
    ]


def test_another_chip_or_a_simulator_makes_no_step():
    old, new = {"evidence": "device", "chip": "sm_90"}, {"evidence": "device", "chip": "sm_80"}
    assert not shifts_of(timed_runs([100] * 5, **old) + timed_runs([200] * 5, start=5, **new))
    assert not shifts_of(timed_runs([100] * 5 + [200] * 5, evidence="simulator"))


@pytest.mark.parametrize(
    ("times", "is_remarked"),
    [
        ([100] * 5 + [130] * 5, True),
        ([100] * 5 + [130] * 5 + [100] * 5, False),
        ([130] * 5 + [100] * 5, False),
        ([100] * 9 + [107] * 9, False),
        ([100] * 9 + [107] * 9 + [115] * 9, True),
    ],
)
def test_a_report_remarks_on_a_slowdown_that_still_stands(times, is_remarked):
    records = timed_runs(times)
    report = Report(matrix(as_column(records[-1])), history=History.of(records))
    expected = [("Slower over the kept runs", (("cpu", "unit", "test_k"),))] * is_remarked
    assert [(one.heading, one.cases) for one in report.remarks] == expected
