"""Since when a test has had its status, and whether its accuracy drifts."""

import random

import pytest
from tests.support.records import matrix, nth, passed

from kernelgrid.matrix import budget_drift
from kernelgrid.matrix.history_spells import spells
from kernelgrid.matrix.merge import column_of
from kernelgrid.matrix.report import Report
from kernelgrid.model.history import History


def since(*records):
    return {one.place.test: one.in_words for one in spells(History.of(records), "cpu")}


def runs(*statuses):
    return [nth(number, {"a": status}) for number, status in enumerate(statuses)]


@pytest.mark.parametrize(
    ("statuses", "words"),
    [
        ("passed passed failed failed", "failed since c2 (passed at c1)"),
        ("failed passed failed passed", "passed since c3 (failed at c2)"),
        ("passed failed missing failed missing", "failed since c1 (passed at c0)"),
        ("passed missing failed", "failed since c2 (passed at c0)"),
        ("failed failed", "failed since c0 (as far back as runs are kept)"),
        ("missing", "missing since c0 (as far back as runs are kept)"),
    ],
)
def test_since_when(statuses, words):
    assert since(*runs(*statuses.split())) == {"a": words}


@pytest.mark.parametrize(
    ("commit", "triton", "cause"),
    [
        (
            "c0",
            "3.7",
            "passed before; the commit did not change, but the set-up did: triton 3.6 -> 3.7",
        ),
        ("c1", "3.7", "passed at c0; the set-up changed too: triton 3.6 -> 3.7"),
        ("c1", "3.6", "passed at c0"),
        ("c0", "3.6", "passed before, with the same commit and set-up"),
    ],
)
def test_it_says_whether_the_commit_or_the_sdk_changed(commit, triton, cause):
    old = nth(0, versions={"triton": "3.6", "own": "c0"}, setup="3.6")
    own = "c0" if triton != "3.6" else commit  # the project's version is no part of the set-up
    new = nth(
        1, {"a": "failed"}, commit=commit, versions={"triton": triton, "own": own}, setup=triton
    )
    assert since(old, new) == {"a": f"failed since {commit} ({cause})"}


def test_only_a_whole_run_shows_a_test_to_be_new_or_gone():
    first, narrowed = (
        nth(0, {"a": "passed", "b": "failed"}),
        nth(1, {"a": "passed"}, is_partial=True),
    )
    assert since(first, narrowed, nth(2, {}, state="no-device"))["b"].startswith("failed since c0")
    later = since(first, narrowed, nth(2, {"a": "passed", "c": "passed"}))
    assert later["b"] == "no longer run since c2 (failed before)"
    assert later["c"] == "passed since c2 (where it is new)"


def remarks(*series):
    records = [
        nth(number, {f"t{i}": passed(budget_used=share) for i, share in enumerate(shares)})
        for number, shares in enumerate(zip(*series, strict=True))
    ]
    report = Report(matrix(column_of(records)), history=History.of(records))
    return [one.text for one in report.remarks if one.heading == budget_drift.HEADING]


def test_a_climb_is_named_with_its_commits():
    assert remarks([0.2, 0.2, 0.4, 0.6, 0.9]) == [
        "cpu unit::t0: its share of the error budget has climbed from 20% to 90% between c1 and c4"
    ]


@pytest.mark.parametrize(
    ("shares", "is_drift"),
    [
        ([0.2, 0.21, 0.2, 0.8], True),
        ([0.75, 0.85, 0.95], True),
        ([0.8] * 10 + [0.1] * 20 + [0.6] * 3, True),
        ([0.2, 0.8], False),  # too few runs to know the noise
        ([0.01, 0.02, 0.08], False),
        ([0.9, 0.9, 0.9], False),
        ([0.2, 0.8, 0.2], False),
        ([0.2, 0.8, 0.3, 0.7, 0.2, 0.8], False),
        ([0.2] * 5 + [0.8] * 30, False),  # old news
    ],
)
def test_what_counts_as_drift(shares, is_drift):
    assert bool(remarks(shares)) is is_drift


def test_it_is_quiet_on_noise_and_sees_through_it():
    draw = random.Random(0)
    steady = [[draw.gauss(0.5, 0.06) for _ in range(20)] for _ in range(300)]
    climbing = [[draw.gauss(0.2 + run / 40, 0.03) for run in range(20)] for _ in range(20)]
    assert not remarks(*steady)
    assert len(remarks(*climbing)) == 20
