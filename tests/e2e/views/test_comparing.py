"""The page's comparisons, which must be those of `kernelgrid diff`, and its plot of a case."""

import json
import random
import re
import shlex
from dataclasses import replace
from urllib.parse import urlencode

import pytest
from playwright.sync_api import expect

from kernelgrid.base.errors import UsageError
from kernelgrid.cli import main
from kernelgrid.commands.diff import pairs_of
from kernelgrid.commands.diff_operands import Reports
from kernelgrid.matrix.last_results import not_selected
from kernelgrid.matrix.matrix import Matrix
from kernelgrid.matrix.merge import merge
from kernelgrid.matrix.report import Report
from kernelgrid.matrix.sides import compare_sides
from kernelgrid.model.column import absent_column
from kernelgrid.model.history import History
from kernelgrid.model.results import Record
from kernelgrid.model.test_ids import WHOLE_SUITE
from kernelgrid.model.words import State
from kernelgrid.storage import history_folder, matrix_json
from kernelgrid.views import html, html_comparing
from support.random_runs import random_records
from support.records import passed, record, result

# Gives all the changes of each comparison, without the time that drawing them would take.
ANSWERS = """
window.answers = async (pairs) => {
  const answers = [];
  for (const [from, to] of pairs) {
    const { changes, notice } = await new Promise((resolve) => {
      const comparison = startComparison([from, to], resolve);
      if (!comparison.isPending) resolve(comparison);
    });
    const line = ({ test, column, kind, how }) => (
      `${kind} ${data.columns[column].name} ${nameOf(test)}: ${how}`
    );
    answers.push(notice ? null : changes.map(line));
  }
  return JSON.stringify(answers);
};
"""
# Each kind of change that the seeds must come to, or the comparison of the two would mean little.
KINDS = [
    *("^fix", "^new", "^vanished", "-> absent$", "-> install-failed$", "-> not run$"),
    *("evidence device -> host", "^marked.*passed -> xfailed", "budget", "slower", "faster"),
    *("latency better", "latency worse", "latency changed", "tflops", r"e\+06", "e-05"),
]


def stored(folder, records, columns=None):
    """A report, whose matrix.json and history are in the folder, as after a run."""
    now = Matrix(columns or merge(records))
    for one in records:
        history_folder.add(folder, one)
    (folder / "matrix.json").write_text(matrix_json.dumps(now))
    return Report(now, history=history_folder.load(folder))


def answer_of_diff(reports, old, new):
    try:
        pairs = pairs_of(reports.operand(old), reports.operand(new))
    except UsageError:
        return None
    changes = (change for pair in pairs for change in compare_sides(*pair))
    return sorted(f"{one.kind} {one.env} {one.suite}::{one.test}: {one.how}" for one in changes)


def test_the_page_and_diff_agree(show, tmp_path, monkeypatch):
    read = html._read
    monkeypatch.setattr(html, "_read", lambda *names: read(*names) + ANSWERS * ("main.js" in names))
    seen = set()
    for seed in range(4):
        records, draw = random_records(seed), random.Random(seed)
        # A narrowed run whose suite breaks, so that it cannot get to the earlier passes.
        cpu = [one.run for one in records if one.run.env == "cpu"][-1]
        last = replace(cpu, id="last", started="2026-02-01", state=State.RAN, is_partial=True)
        records.append(Record(last, {"unit": {WHOLE_SUITE: result("error", run=last)}}))
        columns = merge(records) | {"lost": absent_column("lost")}
        columns["sim"] = not_selected(columns["sim"], "no event", "last", "2026-02-01T00:00:00")
        report = stored(tmp_path / str(seed), records, columns)
        runs = [one.run for one in records]
        kept = [f"{run.env}@{run.id}" for run in runs if run.shard.count == 1]
        kept += [f"{run.env}@{run.commit[:12]}" for run in runs]
        commits = [f"@{run.commit[:12]}" for run in runs]
        pairs = [(old, new) for old in columns for new in columns]
        for olds, news in [(kept, kept), (kept, [*columns]), ([*columns], kept)]:
            pairs += [(draw.choice(olds), draw.choice(news)) for _ in range(8)]
        pairs += [(draw.choice(commits), draw.choice([*commits, *kept])) for _ in range(6)]
        pairs += [(word, word.partition("@")[0]) for word in draw.sample(kept, 8)]

        answers = json.loads(show(report).evaluate("pairs => answers(pairs)", pairs))
        reports = Reports(tmp_path / str(seed), tmp_path, [])
        for pair, answer in zip(pairs, answers, strict=True):
            assert (answer and sorted(answer)) == answer_of_diff(reports, *pair), (seed, pair)
            seen.update(answer or ())
    assert [kind for kind in KINDS if not any(re.search(kind, line) for line in seen)] == []


def run(number, tests, env="cpu", sdk="1.0", **fields):
    return record(
        env,
        tests,
        id=f"{env}{number:03}",
        commit=f"{number:03}abcdef012",
        started=f"2026-01-01T{number // 60:02}:{number % 60:02}:00+00:00",
        sdk=("triton",),
        versions={"triton": sdk},
        **fields,
    )


def test_choosing_a_comparison(show, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    old = run(1, {"f::kept": "passed", "f::gone": "passed"})
    new = [run(2, {"f::kept": "failed"}), run(2, {"f::kept": "passed"}, env="gpu")]
    page = show(stored(tmp_path / "reports", [old, *new], merge(new)))
    changes = page.get_by_role("region", name="Changes")

    page.get_by_label("Compare from", exact=True).select_option(label="cpu")
    assert page.url.endswith("#from=cpu&to=gpu")  # its neighbour
    page.get_by_label("Compare to", exact=True).select_option(label="cpu")
    assert page.url.endswith("#from=cpu%40cpu001&to=cpu")  # its run before
    page.reload()
    expect(changes).to_contain_text("From cpu at 001abcd to now")
    expect(changes).to_contain_text("Regressions 2")
    command = changes.locator(".same-as code").inner_text()
    assert main(shlex.split(command)[1:]) == 1
    assert "Regressions (2)" in capsys.readouterr().out
    changes.get_by_role("link", name="gone").click()  # only the history has this test
    expect(page.get_by_role("dialog")).to_contain_text("Absent since 002abcd; passed before.")
    page.keyboard.press("Escape")

    page.get_by_label("Run to compare from").select_option(label="now")
    page.get_by_label("Compare to", exact=True).select_option(label="gpu")
    expect(changes).to_contain_text("kernelgrid diff cpu gpu")
    expect(changes).to_contain_text("Fixes 1")
    page.get_by_label("Compare to", exact=True).select_option(label="every column")
    expect(changes).to_contain_text("Not compared: gpu.")
    page.go_back()
    expect(page.get_by_label("Compare to", exact=True)).to_have_value(":gpu")
    page.get_by_role("link", name="Stop comparing").click()
    expect(changes).to_contain_text("Choose two columns or runs")

    page.goto(f"{page.url.partition('#')[0]}#from=cpu@gone&to=cpu")
    expect(page.get_by_role("status").first).to_contain_text("cpu@gone, which this report does not")
    expect(changes).not_to_contain_text("Nothing changed")


def open_case(show, records, **options):
    report = Report(Matrix(merge(records[-1:])), history=History.of(records))
    page = show(report, f"#{urlencode({'case': 'unit::t', 'on': 'cpu'})}", **options)
    return page, page.locator(".history")


def test_the_plot_of_a_drifting_case(show):
    records = [
        run(1, {"t": passed(budget_used=0.1, microseconds=10)}),
        run(2, {"t": passed(budget_used=0.5, microseconds=11)}),
        run(3, {"other": "passed"}, is_partial=True),
        run(4, {}, state="install-failed"),
        run(5, {"t": passed(budget_used=1, microseconds=2000)}, sdk="2.0"),
        run(6, {"t": result("failed", properties={"budget_used": 40})}, sdk="2.0"),
    ]
    page, history = open_case(show, records)
    expect(history).to_contain_text(
        "Failed since 006abcd; passed before. Error budget 10% → 40 times. "
        "Kernel time 10 µs → 2 ms."
    )
    expect(history.locator("text.setting")).to_have_text(["triton 2.0"])
    expect(history.locator(".status.gap")).to_have_count(1)  # the narrowed run is no point at all
    assert history.locator(".budget .curve").get_attribute("d").count("M") == 2
    heights = [dot.get_attribute("cy") for dot in history.locator(".budget circle").all()]
    assert heights[2] == history.locator(".limit").get_attribute("y1")
    assert float(heights[0]) > float(heights[1]) > float(heights[2])

    plot, details = history.get_by_role("slider"), history.locator(".run-details")
    plot.press("ArrowLeft")
    expect(plot).to_have_attribute("aria-valuetext", re.compile("^005abcd, passed .*kernel 2 ms"))
    plot.press("ArrowLeft")
    expect(details).to_contain_text("004abcd install-failed")
    history.locator(".budget circle").first.hover()
    expect(details).to_contain_text(
        "001abcd passed (host) · budget 10% · kernel 10 µs · triton 1.0"
    )
    details.get_by_role("link", name="What changed since").click()
    expect(page.get_by_role("region", name="Changes")).to_contain_text("passed -> failed")


@pytest.mark.parametrize(("count", "said"), [(1, "the only kept run"), (100, "all 100 kept runs")])
def test_a_plot_fits_a_phone(show, count, said):
    records = [
        run(n, {"t": result("passed", seconds=0.25)}, sdk=f"1.{n // 3}") for n in range(count)
    ]
    _, history = open_case(show, records, viewport={"width": 390, "height": 800})
    expect(history).to_contain_text(said)
    expect(history).to_contain_text("test 250 ms")
    expect(history.locator(".status")).to_have_count(count)
    boxes = history.locator("svg text").evaluate_all(
        "all => all.map(text => text.getBoundingClientRect().toJSON())"
    )
    for index, box in enumerate(boxes):
        assert 0 <= box["left"] < box["right"] <= 390
        beside = [one for one in boxes[:index] if abs(one["top"] - box["top"]) < 8]
        assert all(one["right"] <= box["left"] or box["right"] <= one["left"] for one in beside)


def test_a_page_keeps_the_latest_runs_that_it_has_room_for(show, monkeypatch):
    monkeypatch.setattr(html_comparing, "_MOST_POINTS", 3)
    records = [run(n, {"t": "passed"}, is_partial=n == 4) for n in range(5)]
    records[0] = records[0].with_run(replace(records[0].run, commit=records[4].run.commit))
    page, history = open_case(show, records)
    expect(history).to_contain_text("Older runs are left out")
    expect(history.locator(".commit")).to_have_text(["004abcd", "003abcd", "002abcd"])
    page.goto(f"{page.url.partition('#')[0]}#from=cpu@004abcdef012&to=cpu")  # diff takes run 0
    expect(page.get_by_role("status").first).to_contain_text("which this report does not have")
