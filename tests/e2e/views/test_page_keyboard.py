"""The heads and the keyboard in a table that is far wider and longer than the window."""

import pytest
from playwright.sync_api import expect

from kernelgrid.matrix.report import Report
from support.records import column, matrix, result

WINDOWS = {
    "desktop": {"viewport": {"width": 1280, "height": 720}},
    "phone": {"viewport": {"width": 390, "height": 700}, "is_mobile": True, "has_touch": True},
    "low": {"viewport": {"width": 700, "height": 300}},
}
# Whether an element is what one sees at its own corners.
IS_SEEN = """element => {
  const { left, right, top, bottom } = element.getBoundingClientRect();
  const corners = [[left + 4, top + 4], [right - 4, bottom - 4]];
  return corners.every(([x, y]) => element.contains(document.elementFromPoint(x, y)));
}"""
IS_FOCUS_SEEN = f"() => ({IS_SEEN})(document.activeElement)"
IS_ITS_HEAD_SEEN = f"""() => {{
  const {{ cellIndex }} = document.activeElement.closest("td, th");
  return ({IS_SEEN})(document.querySelector("tr.names").cells[cellIndex]);
}}"""


@pytest.fixture(scope="module")
def wide():
    tests = {
        f"f::test_{'long_' * (n % 9)}{n}[{case}]": "passed" for n in range(40) for case in "ab"
    }
    tests["f::test_0[a]"] = result("failed", "wrong")
    tests[f"f::test_{'endless_' * 200}"] = "passed"
    return Report(matrix(*(column(f"ubuntu-cuda-{n}", tests) for n in range(25))))


@pytest.mark.parametrize("window", WINDOWS)
def test_heads_stay_in_view_and_the_focus_is_never_hidden(show, wide, window):
    page = show(wide, **WINDOWS[window])
    page.mouse.move(200, 200)
    page.mouse.wheel(900, 1800)
    expect(page.locator("#verdict")).not_to_be_in_viewport()
    assert page.locator("tr.names .corner").evaluate(IS_SEEN)
    assert page.locator("tr.names .env").evaluate_all(f"all => all.some({IS_SEEN})")

    page.locator("#skip").press("Enter")
    there = ["End", "PageDown", "PageDown", "PageDown", "ArrowDown"]
    back = [*["ArrowLeft"] * 10, "PageUp", "PageUp", "ArrowUp", "Home", "ArrowRight"]
    for key in (*there, *back, "Control+End", "Control+Home", "End", "ArrowDown"):
        page.keyboard.press(key)
        assert page.evaluate(IS_FOCUS_SEEN), key
        assert page.evaluate(IS_ITS_HEAD_SEEN), key
    page.keyboard.press("/")
    assert page.evaluate(IS_FOCUS_SEEN)


def test_the_table_is_one_tab_stop_and_down_goes_through_a_rows_cases(show, wide):
    page = show(wide)
    page.get_by_label("Evidence").focus()
    seen = []
    for key in ("Tab", "Enter", "ArrowDown", "ArrowDown", "ArrowDown"):
        page.keyboard.press(key)
        seen.append(page.locator(":focus").inner_text())
    assert seen == ["test_0", "test_0", "a", "b", "test_long_1"]
    page.keyboard.press("Shift+Tab")
    expect(page.get_by_label("Evidence")).to_be_focused()
    page.keyboard.press("Tab")
    expect(page.locator(":focus")).to_have_text("test_long_1")
    page.keyboard.press("Tab")
    expect(page.locator("#matrix :focus")).to_have_count(0)
