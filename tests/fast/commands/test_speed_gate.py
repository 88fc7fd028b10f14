"""The speed gate's rates on seeded series, from JUnit XML and history to the exit code."""

import shutil

import pytest
from benchmarks.speed_gate import SLOWED, Series, trial, trial_of_commands

from kernelgrid import cli


def test_with_history_it_catches_19_of_20_and_is_silent_on_999_of_1000(tmp_path):
    score, code = trial_of_commands(tmp_path, Series(), seed=0)
    assert score.caught >= 0.95 * SLOWED
    assert score.false_alarms <= 1
    assert code == 1
    assert score == trial(Series(), seed=0)  # which the manual's figures come from


@pytest.mark.parametrize("has_spread", [False, True])
def test_with_one_baseline_run_the_limit_decides(has_spread):
    # Two runs with 2% noise differ by 2.8%, so 5.8% of these slowdowns measure under the limit.
    scores = [trial(Series(has_history=False, has_spread=has_spread), seed) for seed in range(5)]
    assert sum(one.caught for one in scores) >= 0.92 * SLOWED * 5
    assert sum(one.false_alarms for one in scores) <= 5


def test_other_tools_xml_is_judged_by_its_history_too(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)

    def report(time, *flags):
        case = f'<properties><property name="microseconds" value="{time} ms"/></properties>'
        xml = f'<testsuite name="s"><testcase name="k">{case}</testcase></testsuite>'
        (tmp_path / "run.xml").write_text(xml)
        code = cli.main(["report", "gpu=run.xml", "--max-slowdown=10%", *flags])
        return code, " ".join(capsys.readouterr().out.split())

    assert "No time was compared" in report(100)[1]
    assert [report(time)[0] for time in (101, 99, 102, 98, 85)] == [0] * 5
    shutil.copy("reports/matrix.json", "lucky.json")
    code, output = report(100.5, "--baseline=lucky.json")
    assert (code, "is usual over 6 runs" in output) == (0, True)
    for flags in ([], ["--baseline=lucky.json"]):
        code, output = report(130, *flags)
        assert (code, "x slower" in output) == (1, True)
