"""index.html, in headless Chromium."""

import shlex

import pytest
from playwright.sync_api import expect

from kernelgrid.matrix.changes import compare
from kernelgrid.matrix.last_results import not_selected
from kernelgrid.matrix.matrix import Matrix
from kernelgrid.matrix.merge import merge
from kernelgrid.matrix.report import Report
from kernelgrid.model.column import Column, absent_column
from kernelgrid.model.runs import Run
from support.records import column, matrix, record, result

HOSTILE = "</script><!--<img src=x onerror=alert(1)>{{script}}'"


@pytest.fixture
def report():
    wrong = result(
        "failed",
        "rows 8 to 15 are zero",
        "the traceback",
        "what it printed",
        properties={"error_map": "00/99", "budget_used": "40"},
    )
    tight = result("passed", properties={"budget_used": "0.93", "microseconds": "12.5"})
    right = {"f::add[float32]": "passed", "f::add[bfloat16]": "passed", "f::mul[a]": "passed"}
    right["f::idle"] = "skipped"
    facts = {"chip": "MI300", "driver": "6.1", "sdk": ("torch",), "versions": {"torch": "2.13"}}
    gpu = right | {"f::add[float32]": tight, "f::add[bfloat16]": wrong}
    now = matrix(
        column("cpu", right | {"f::mul[a]": "unsupported"}, commit="aaaaaaa"),
        column("gpu", gpu, evidence="device", commit="bbbbbbb", command="nox -s gpu --", **facts),
        absent_column("trn"),
    )
    now.unused_entries.extend(["*gone* on cpu"])
    return Report(now, compare(matrix(now.columns["cpu"], column("gpu", right)), now))


def rows(page):
    return page.locator("tr.row .name").all_inner_texts()


def test_what_it_says_at_a_glance(show, report):
    page = show(report)
    expect(page.locator(".names th").nth(1)).to_have_text("gpudevice")
    head = page.locator(".facts td").nth(2)
    for fact in ("MI300", "driver 6.1", "torch 2.13", "bbbbbbb", "days ago"):
        expect(head).to_contain_text(fact)
    cpu, gpu = page.locator("tr.row", has_text="add").locator(".cell").all_inner_texts()
    assert cpu == "(✓) 2 passed"
    assert gpu.split("\n") == ["✗ 1 failed", "✓ 1 passed", "93% !", "↓ 1 regressed"]
    for said in ("1 bad result", "different commits", "only bfloat16"):
        expect(page.locator("body")).to_contain_text(said)
    for heading, item in (("match nothing", "*gone* on cpu"), ("ran nowhere", "unit::f::idle")):
        page.get_by_text(heading).click()
        expect(page.locator("details", has_text=heading).locator("li")).to_have_text([item])


def test_a_case_is_reached_and_left_by_keyboard(show, report):
    page = show(report)
    for key in ("Tab", "Enter", "Enter", "ArrowDown", "ArrowRight", "ArrowRight", "Enter"):
        page.keyboard.press(key)
    dialog = page.get_by_role("dialog")
    for said in ("rows 8 to 15 are zero", "the traceback", "what it printed", "passed -> failed"):
        expect(dialog).to_contain_text(said)
    expect(dialog.locator(".command")).to_have_text(
        "nox -s gpu -- --kg-test 'unit::f::add[bfloat16]'"
    )
    pixels = dialog.locator("canvas").evaluate(
        "c => [...c.getContext('2d').getImageData(0, 0, 1, 2).data]"
    )
    assert pixels[0] > 200 > 50 > pixels[4]  # pale above, dark below
    for key in ("Escape", "ArrowDown", "Enter"):
        page.keyboard.press(key)
    expect(dialog).to_contain_text("12.5 µs")


@pytest.mark.parametrize(
    ("act", "fragment", "left"),
    [
        (lambda page: page.get_by_label("Bad only").check(), "#bad=on", ["add"]),
        (lambda page: page.get_by_label("Differs").check(), "#differs=on", ["add", "mul"]),
        (lambda page: page.get_by_label("Changed").check(), "#changed=on", ["add"]),
        (lambda page: page.get_by_label("Search").fill("MUL"), "#q=MUL", ["mul"]),
        (lambda page: page.get_by_label("Search").fill("are zero"), "#q=are+zero", ["add"]),
    ],
    ids=["bad", "differs", "changed", "name", "message"],
)
def test_filters_are_kept_in_the_url(show, report, act, fragment, left):
    page = show(report)
    act(page)
    page.wait_for_url("**/*#*")
    assert (rows(page), page.url[page.url.index("#") :]) == (left, fragment)
    page.reload()
    assert rows(page) == left


def test_evidence_picks_columns(show, report):
    assert show(report, "#evidence=device").locator(".env").all_inner_texts() == ["gpu"]


def test_dark_and_on_a_phone(show, report):
    page = show(report, color_scheme="dark", viewport={"width": 320, "height": 600})
    expect(page.locator("body")).to_have_css("background-color", "rgb(10, 13, 18)")
    assert page.evaluate("document.documentElement.scrollWidth") == 320
    page.locator("tr.row .cell.bad").click()
    page.locator("tr.case .cell.bad").click()
    assert page.get_by_role("dialog").bounding_box()["width"] <= 320


def test_text_stays_text(show):
    hostile = result("failed", HOSTILE, HOSTILE, HOSTILE, properties={HOSTILE: HOSTILE})
    page = show(Report(matrix(column(HOSTILE, {HOSTILE: hostile}, chip=HOSTILE, command="nox"))))
    page.locator("#matrix .cell").click()
    assert shlex.split(page.locator(".command").inner_text())[-1] == f"unit::{HOSTILE}"
    assert page.locator("img").count() == 0


def test_the_headline_says_why_the_gate_failed(show):
    page = show(Report(matrix(column("cpu", {"t": "passed"})), required=["gpu"]))
    expect(page.locator("#verdict")).to_contain_text("1 required environment")
    expect(page.get_by_text("gpu is required")).to_be_visible()


def test_an_empty_page_is_not_green(show):
    expect(show(Report(matrix())).locator("#verdict")).to_contain_text("nothing passed")


def test_a_huge_matrix_is_drawn_a_part_at_a_time(show):
    tests = dict.fromkeys((f"t{n // 2}[{n}]" for n in range(50_000)), result("passed"))
    columns = [Column((Run(f"e{n}"),), {"unit": tests}) for n in range(19)]
    last = Column((Run("last"),), {"unit": tests | {"t24999[49999]": result("failed")}})
    page = show(Report(matrix(*columns, last)))
    assert len(rows(page)) == 100
    page.get_by_text("Show more (24,900 left)").click()
    assert len(rows(page)) == 200
    page.get_by_label("Differs").check()
    assert rows(page) == ["t24999"]


def test_an_outdated_result_says_so_and_has_its_own_command_and_attempts(show):
    tries = (result("crashed", "killed by SIGSEGV"), result("passed"))
    old = {"t": result("flaky", attempts=tries, properties={"latency": 3.5})}
    first = record("gpu", old, evidence="device", commit="aaa", command="nox -- -m slow")
    later = record("gpu", {"u": "passed"}, evidence="device", id="2", started="2027", commit="bbb")
    page = show(Report(Matrix(merge([first, later]))))
    expect(page.locator("#verdict")).to_contain_text("1 result is outdated")
    expect(page.locator("#matrix .cell.good")).to_have_count(1)
    page.locator("#matrix .cell.outdated", has_text="flaky (outdated)").click()
    for words in ("a run of aaa", "killed by SIGSEGV", "nox -- -m slow --kg-test", "latency3.5"):
        expect(page.get_by_role("dialog")).to_contain_text(words)


def test_weak_tests_are_listed(show):
    tests = {"f::loose": result("passed", properties={"weak": "all zeros"}), "f::strict": "passed"}
    page = show(Report(matrix(column("cpu", tests))))
    page.get_by_text("Weak tests 1").click()
    expect(page.locator("details", has_text="Weak tests").locator("li")).to_have_text(
        ["unit::f::loose would also pass: all zeros (cpu)"]
    )
    page.get_by_role("link", name="would also pass").click()
    expect(page.get_by_role("dialog")).to_contain_text("unit::f::loose")


def test_what_was_not_selected_is_neither_green_nor_bad(show):
    last = column("gpu", {"f::add": "passed", "f::mul": "failed"}, evidence="device")
    idle = not_selected(last, "it runs only on schedule", "now", "2026-06-01T00:00:00+00:00")
    page = show(Report(matrix(idle)))
    expect(page.locator("#verdict.incomplete")).to_contain_text("not selected (gpu)")
    expect(page.locator("thead")).to_contain_text("days ago")
    cells = page.locator("#matrix .cell")
    expect(cells).to_have_text(["○ not selected (last: passed)", "○ not selected (last: failed)"])
    expect(page.locator("#matrix :is(.good, .bad, .device)")).to_have_count(0)
    cells.first.click()
    expect(page.get_by_role("dialog")).to_contain_text("(2026-01-01 00:00 UTC)")
