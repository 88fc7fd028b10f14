from argparse import ArgumentTypeError
from dataclasses import replace

import pytest

from kernelgrid.commands.comparing_options import slowdown_limit
from kernelgrid.matrix import timing_remarks
from kernelgrid.matrix.changes import ChangeKind, Rules, compare_columns
from kernelgrid.model.facts import Facts, Scale
from kernelgrid.model.history import History
from kernelgrid.model.repeats import add_up
from kernelgrid.model.timing import Timing, fault_of, timing_of
from support.records import foreign, matrix, passed, result
from support.timed_runs import as_column, run_number, timed, timed_runs

QUIET = [100, 101, 99, 100, 102, 98, 100, 101, 99]
NOISY = [100, 112, 90, 105, 88, 114, 95, 108, 100]


def judge(records, baseline=-2):
    """The regressions of the last run, and the remarks on it."""
    rules = Rules(0.1, history=History.of(records))
    old, new = as_column(records[baseline]), as_column(records[-1])
    found = [one for one in compare_columns(old, new, rules) if one.kind is ChangeKind.REGRESSION]
    remarks = timing_remarks.on_comparison([(old, new)], rules)
    return "\n".join(one.how for one in found), "\n".join(one.text for one in remarks)


@pytest.mark.parametrize(
    ("times", "spread", "figures"),
    [
        ([100, 111], None, "1.11x slower (100 µs -> 111 µs; limit 10%, noise unknown)"),
        ([100, 120], 6, "1.20x slower (100 µs -> 120 µs; limit 10%, noise 11.0% by its spread)"),
        ([*QUIET, 115], 30, "(100 µs over 9 runs -> 115 µs; limit 10%, noise 4.1% over 9 runs)"),
        ([*QUIET, 108, 115], None, "1.15x slower"),  # an unlucky baseline hides nothing
        ([*QUIET, 200, 115], None, "1.15x slower"),
        ([*QUIET, 200, 240], None, "1.20x slower (200 µs -> 240 µs"),
        ([*QUIET, 50, 100], None, "2.00x slower"),  # a speed-up is undone at once
        ([200] * 9 + [*QUIET, 115], None, "1.15x slower"),  # an old step is no noise
        ([*QUIET, 900, *QUIET, 900, *QUIET, 115], None, "1.15x slower"),
        ([100, 300], 900, "3.00x slower"),  # stalled calls excuse only so much
        ([31, 53, 49, 30, 100], None, "noise 100.0% over 4 runs"),
        ([*NOISY, 160], None, "1.60x slower"),
    ],
)
def test_a_slowdown_is_a_regression_with_its_figures(times, spread, figures):
    regression, remarks = judge(timed_runs(times, spread=spread))
    assert figures in regression
    assert not remarks


@pytest.mark.parametrize(
    ("times", "spread", "remark"),
    [
        ([100, 110], None, ""),
        ([100, 50], None, ""),
        ([100, 120], 15, "within the noise at 1.20x slower"),
        ([*NOISY, 120], 1, "within the noise"),
        ([*QUIET, 130, *QUIET, 130, *QUIET, 130], None, "within the noise"),
        ([29.6, 30.9, 44.8, 30.1, 57.2, 49.1], 6, "within the noise"),  # from a busy machine
        ([*QUIET, 85, 100], None, "85 µs -> 100 µs, but 100 µs is usual over 10 runs"),
        ([*QUIET, 130, 131], None, "already slower at the baseline, c9 (100 µs -> 130 µs)"),
        ([*QUIET, 130, 131, 129, 130], None, ""),
        ([100 * 1.02**run for run in range(30)], None, ""),  # no one change is to blame
    ],
)
def test_what_is_no_slowdown(times, spread, remark):
    regression, remarks = judge(timed_runs(times, spread=spread))
    assert not regression
    assert remark in remarks if remark else not remarks


def test_a_run_on_a_busy_machine_is_noisier_than_history_says():
    assert not judge(timed_runs(QUIET, spread=2) + timed_runs([120], start=9, spread=40))[0]


def test_a_change_is_not_excused_by_running_it_again():
    records = timed_runs(QUIET) + timed_runs([130] * 12, start=9, commit="slow")
    assert "1.30x slower" in judge(records, baseline=8)[0]
    rules = Rules(0.1, history=History.of(records))
    [found] = timing_remarks.slowdowns_in_history(matrix(as_column(records[-1])), None, rules)
    assert "1.30x slower" in found.how


def test_uncommitted_experiments_are_no_noise():
    tries = [timed_runs([130], start=number, edits=f"e{number}")[0] for number in (9, 11)]
    records = timed_runs(QUIET) + tries + timed_runs([100], start=10) + timed_runs([100, 125], 12)
    assert judge(records)[0]


def test_drift_fails_against_a_fixed_baseline():
    assert (
        "1.21x slower" in judge(timed_runs([100 * 1.01**run for run in range(20)]), baseline=0)[0]
    )


def test_a_change_is_held_to_its_fork_point_and_not_to_what_came_later():
    assert not judge(timed_runs([*QUIET, 50, 50, 50, 50, 101]), baseline=8)[0]
    assert judge(timed_runs([*QUIET, 130, 130, 130, 130, 130]), baseline=8)[0]


def test_other_runs_of_the_baselines_commit_show_that_it_was_unlucky():
    assert judge(timed_runs([*QUIET, 130], commit="a") + timed_runs([130], start=10))[0]


def test_failures_and_other_chips_in_history_do_not_count():
    here = {"evidence": "device", "chip": "sm_80"}
    failed = result("failed", properties={"microseconds": 10})
    records = timed_runs([10] * 9, evidence="device", chip="sm_90")
    records += [run_number(number, {"test_k": failed}, **here) for number in range(9, 18)]
    assert "(100 µs -> 120 µs" in judge(records + timed_runs([100, 120], start=18, **here))[0]


@pytest.mark.parametrize(
    ("old", "new", "remark"),
    [
        ({"chip": "sm_90"}, {"chip": "sm_80"}, "are from sm_90, and these from sm_80"),
        ({"chip": "sm_90"}, {"evidence": "host"}, "are from sm_90, and these from the host"),
        ({"evidence": "simulator"}, {"evidence": "simulator"}, "of a simulator say nothing"),
        ({"env": "a"}, {"env": "b"}, "nothing says that a and b have the same chip"),
        ({"id": "one"}, {"id": "one"}, "both sides are the same run"),
        ({"env": "a", "chip": "sm_90"}, {"env": "b", "chip": "sm_90"}, ""),
        ({"env": "a", "evidence": "host"}, {"env": "b", "evidence": "host"}, ""),
    ],
)
def test_only_times_from_one_chip_are_compared(old, new, remark):
    device = {"evidence": "device"}
    records = timed_runs([100], **device | old) + timed_runs([900], start=1, **device | new)
    regression, remarks = judge(records)
    assert bool(regression) != bool(remark)
    assert remark in remarks


def test_a_column_of_other_tools_results_counts_as_one_chip():
    assert judge([foreign("gpu", {"test_k": timed(time)}) for time in (100, 120)])[0]


@pytest.mark.parametrize(
    ("before", "after", "remark"),
    [
        (timed(100), passed(), "timed before, but not now"),
        (timed(100), timed("nan"), "its microseconds is 'nan', which is no time above zero"),
        (timed(0), timed(100), "no earlier time to compare with"),
        (passed(), passed(), "no test that passed has recorded `microseconds`"),
    ],
)
def test_what_cannot_be_judged_is_said(before, after, remark):
    regression, remarks = judge(
        [run_number(n, {"t": one}) for n, one in enumerate([before, after])]
    )
    assert not regression
    assert remark in remarks
    assert remarks.startswith("No time was compared")


@pytest.mark.parametrize("text", ["0", "-3", "nan", "inf", "1e999", "fast", "", "3 GB/s", "1,5"])
def test_nonsense_is_no_time_and_is_remarked_on_without_the_flag(text):
    assert not timing_of(timed(text).facts)
    column = as_column(run_number(0, {"test_k": timed(text)}))
    [remark] = timing_remarks.on_times(matrix(column), History())
    assert remark.text == f"cpu unit::test_k: {fault_of(timed(text).facts)}"
    assert repr(text) in remark.text


def test_units_are_converted_and_a_spread_that_is_nonsense_is_left_out():
    assert timing_of(timed("1.5 ms", "2e3ns").facts) == Timing(1500, 2)
    assert timing_of(Facts({"microseconds": "2"}, {"microseconds": Scale("s")})) == Timing(2e6)
    assert not timing_of(Facts({"microseconds": "2"}, {"microseconds": Scale("cycles")}))
    assert timing_of(timed(5, -1).facts) == Timing(5)


def test_of_repeats_the_middle_time_stands():
    repeats = [timed(900, 90), timed(100, 1), timed(110, 2)]
    assert timing_of(add_up(repeats).facts) == Timing(110, 2)
    failed = replace(timed(5), status=result("failed").status)
    assert timing_of(add_up([*repeats, failed, failed]).facts) == Timing(110, 2)


@pytest.mark.parametrize("text", ["10%", " 10 % ", "+10%", "10,0%", "1.1x", "1.1X", "10 percent"])
def test_the_limit_is_read_as_people_type_it(text):
    assert slowdown_limit(text) == pytest.approx(0.1)


@pytest.mark.parametrize(
    ("text", "remedy"),
    [
        ("10", "Write 10% or 10x"),
        ("0.1", "Write 0.1% or 10%"),
        ("0.1x", "write 10% or 1.1x"),
        *((text, "such as 10%") for text in ["-5%", "nan%", "", "5ms", "10%%", "1e999%"]),
    ],
)
def test_an_unclear_limit_is_refused_with_the_remedy(text, remedy):
    with pytest.raises(ArgumentTypeError, match=remedy):
        slowdown_limit(text)
