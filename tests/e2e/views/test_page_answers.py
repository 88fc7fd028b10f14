"""What the top of index.html says, and where its links lead."""

from dataclasses import replace

import pytest
from playwright.sync_api import expect

from kernelgrid.matrix.changes import compare
from kernelgrid.matrix.report import Report
from kernelgrid.model.column import absent_column
from kernelgrid.model.facts import Facts
from kernelgrid.model.locations import Location
from support.records import column, matrix, result

FLASH = {f"tests/test_flash.py::test_flash[{size}]": "passed" for size in range(20)}
ADD = "tests/test_add.py::test_add"


def names(page, kind="row"):
    return page.locator(f"tr.{kind} .name").all_inner_texts()


@pytest.mark.parametrize(
    ("newer", "why"),
    [
        (
            column("sdk-2", {ADD: "passed", "tests/test_flash.py": result("skipped", "no flash")}),
            "no flash",
        ),
        (column("sdk-2", {}, state="install-failed", reason="no such wheel"), "no such wheel"),
    ],
    ids=["skipped", "not-installed"],
)
def test_an_upgrade_that_loses_tests_is_named_on_the_first_screen(show, newer, why):
    report = Report(matrix(column("sdk-1", FLASH | {ADD: "failed"}), newer))
    page = show(report)
    assert page.locator("#sentence").text_content() == report.headline.sentence
    expect(page.locator("#changes .regression > summary")).to_have_text("Regressions 20")
    line = page.get_by_text("broke in sdk-2: test_flash, 20 cases")
    expect(line).to_be_in_viewport()

    line.click()
    page.get_by_text("Show more (10 left)").click()
    page.get_by_role("link", name="test_flash[19]").click()
    expect(page.get_by_role("dialog")).to_contain_text("no result on sdk-2")
    expect(page.get_by_role("dialog")).to_contain_text(why)
    page.keyboard.press("Escape")

    page.get_by_label("Differs").check()
    expect(page.locator("tr.row", has_text="(✓) 20 passed")).to_contain_text("↓ 20 regressed")
    page.locator("#sentence").get_by_text("20 tests that passed in sdk-1").click()
    assert len(names(page, "case")) == 20
    expect(page.locator("#count")).to_contain_text("20 results in 20 of")


def test_a_baseline_does_not_hide_the_versions_and_only_a_device_earns_green(show):
    now = matrix(
        column("sdk-1", {"t": "unsupported", "u": "passed"}),
        column("sdk-2", {"t": "passed", "u": "passed"}),
    )
    page = show(Report(now, since_baseline=[]))
    expect(page.locator("#verdict.good")).to_contain_text("All is well.")
    expect(page.locator("#changes")).to_contain_text("Nothing changed.")
    page.get_by_role("link", name="From version to version: 1 mended").click()
    expect(page.get_by_role("link", name="mended in sdk-2: t")).to_be_visible()
    page = show(Report(matrix(column("gpu", {"t": "passed"}, evidence="device"))))
    expect(page.locator("#verdict.well")).to_contain_text("All is well.")


def test_a_column_that_never_reported_is_drawn_and_in_the_verdict(show):
    page = show(Report(matrix(column("cpu", {"t": "passed"}), absent_column("cuda-13"))))
    expect(page.locator("#sentence")).to_contain_text("1 environment never reported (cuda-13)")
    expect(page.locator(".names th", has_text="cuda-13")).to_contain_text("never reported")


def test_many_such_columns_share_one_until_it_is_opened(show):
    absent = [absent_column(f"gpu{letter}") for letter in "abcdef"]
    page = show(Report(matrix(*absent, column("cpu", {"t": "passed"}))))
    expect(page.locator(".env")).to_have_text(["cpu", "6 environments"])
    page.locator(".env").last.click()
    expect(page.locator(".env")).to_have_text(["cpu", *(one.name for one in absent)])


def test_the_changed_table_agrees_with_the_verdict(show):
    old = {"broke": "passed", "deleted": "passed", "mixed[a]": "failed", "same": "passed"}
    new = {"broke": "failed", "mixed[a]": "passed", "mixed[b]": "passed", "same": "passed"}
    baseline = matrix(column("a", old), column("b", old), column("lost", {"same": "passed"}))
    now = matrix(column("a", new), column("b", new | {"broke": "passed"}))
    page = show(Report(now, compare(baseline, now)), "#changed=on")
    expect(page.locator("#sentence")).to_contain_text("4 regressions")
    expect(page.locator("#changes .regression > summary")).to_have_text("Regressions 4")
    expect(page.locator("#matrix .regression")).to_have_count(4)
    assert names(page) == ["broke", "mixed", "same", "deleted"]
    expect(page.locator(".env")).to_have_text(["a", "b", "lost"])
    mixed = page.locator("tr.row", has_text="mixed").locator(".cell").first
    expect(mixed.locator(".tag")).to_have_text(["↑ 1 fixed", "+ 1 new"])

    page.locator("#sentence").get_by_text("4 regressions").click()
    expect(page.locator("#count")).to_have_text("4 results in 3 of 5 tests")
    page.get_by_label("Search").fill("deleted")
    expect(page.locator("tr.row .name")).to_have_text(["deleted"])
    page.locator("tr.row .cell").first.click()
    expect(page.get_by_role("dialog")).to_contain_text("Since the baseline: passed -> absent")


def test_a_view_and_a_case_have_urls_and_back_undoes_each_step(show):
    tests = {f"t{row}[{case} &#%é]": "passed" for row in range(150) for case in "ab"}
    tests["t140[b &#%é]"] = result("failed", "wrong")
    report = Report(matrix(column("cpu", tests), column("gpu", tests)))
    page = show(report)
    page.get_by_text("Show more (50 left)").click()
    page.get_by_role("button", name="t140").click()
    page.locator("tr.case .cell.bad").last.click()

    other = show(report, page.url[page.url.index("#") :])
    expect(other.get_by_role("dialog")).to_contain_text("unit::t140[b &#%é]")
    expect(other.get_by_role("dialog")).to_contain_text("failed on gpu")
    other.keyboard.press("Escape")
    expect(other.locator("tr.case .cell.bad").last).to_be_focused()
    expect(other.locator("tr.case .cell.bad").last).to_be_in_viewport()

    page.go_back()
    expect(page.get_by_role("dialog")).to_be_hidden()
    assert len(names(page, "case")) == 2
    page.go_back()
    assert names(page, "case") == []
    page.go_forward()
    assert len(names(page, "case")) == 2


def test_a_link_that_has_lost_its_meaning_says_so(show):
    page = show(Report(matrix(column("cpu", {"t": "passed"}))))
    for fragment, words in {
        "changed=on": "no baseline",
        "evidence=device": "device evidence",
        "case=unit::gone&on=cpu": "the test unit::gone",
        "case=unit::t&on=gpu": "the environment gpu",
        "open=unit::gone": "the row unit::gone",
        "env=gpu": "the environment gpu",
        "show=failures": "no such point",
        "bda=on": "means nothing",
    }.items():
        page.evaluate("fragment => { location.hash = fragment; }", fragment)
        expect(page.locator("#notices")).to_contain_text(words)
        assert names(page) == ["t"]
        expect(page.get_by_label("Evidence")).to_have_value("")
        page.get_by_text("Drop it from the link").click()
        expect(page.locator("#notices")).to_be_empty()


def test_search_finds_ids_as_tools_print_them_and_environments_and_statuses(show):
    sort, gemm = "tests.kernels.test_sort.TestSort::test_big[2.5]", "Sizes/Gemm::Large/0"
    tests = {sort: "passed", gemm: "passed"}
    page = show(Report(matrix(column("h100", tests), column("mi300", tests | {gemm: "crashed"}))))
    for query, found, envs in [
        ("./tests/kernels/test_sort.py::TestSort::test_big[2.5]", ["test_big"], 2),
        ("[ CRASHED ] Sizes/Gemm.Large/0", ["Large/0"], 2),
        (f"'unit::{sort}'", ["test_big"], 2),
        ("crashed", ["Large/0"], 2),
        ("MI300 passed", ["test_big"], 1),
        ("h100 crashed", [], 1),
        ("mi3 crashed", ["Large/0"], 2),
        ("0", ["Large/0"], 2),  # the environments' names have it too
    ]:
        page.get_by_label("Search").fill(query)
        page.keyboard.press("Enter")
        assert [name.split("\n")[0] for name in names(page)] == found
        expect(page.locator(".env")).to_have_count(envs)


def test_typing_redraws_once_and_is_one_step_back(show):
    page = show(Report(matrix(column("cpu", {"softmax": "passed", "gemm": "passed"}))))
    page.clock.install(time=0)
    page.clock.pause_at(60)
    for letters, before in (("soft", ["softmax", "gemm"]), ("mix", ["softmax"])):
        page.get_by_label("Search").press_sequentially(letters)
        assert names(page) == before
        page.clock.run_for(1000)
    assert names(page) == []
    page.go_back()
    assert names(page) == ["softmax", "gemm"]
    expect(page.get_by_label("Search")).to_have_value("")


def test_bad_columns_are_named_beside_the_row(show):
    columns = [column(f"e{n}", {"t[a]": "failed" if n > 22 else "passed"}) for n in range(25)]
    page = show(Report(matrix(*columns)), "#bad=on")
    expect(page.locator("tr.row th .hit")).to_have_text(["e23", "e24"])
    page.locator(".hit").last.click()
    expect(page.get_by_role("dialog")).to_contain_text("failed on e24")


def test_a_case_has_its_op_its_line_and_its_command_above_a_long_message(show):
    facts = Facts(location=Location("tests/test_k.py", 12), op="softmax")
    long = replace(result("failed", "a line\n" * 300 + "the end"), facts=facts)
    long = replace(long, is_quarantined=True)
    cpu = column("cpu", {"tests/test_k.py::test_1": long}, command="nox --", scripts=("unit",))
    page = show(Report(matrix(cpu)))
    assert names(page) == ["softmax"]
    page.locator("#causes a").click()
    dialog = page.get_by_role("dialog")
    for words in ("tests/test_k.py:12", "nox -- --kg-test", "runs the whole script", "quarantined"):
        expect(dialog.get_by_text(words)).to_be_in_viewport()
    dialog.get_by_text("289 more lines").click()
    expect(dialog).to_contain_text("the end")
