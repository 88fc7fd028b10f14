"""matrix.md."""

from xml.etree import ElementTree

from markdown_it import MarkdownIt

from kernelgrid.matrix.report import Report
from kernelgrid.views import markdown
from support.records import column, matrix, result

HOSTILE = "<img src=x> [a](b) ![c](d) *e* `f` | @someone https://example.invalid \x1b[2J"


def report(*columns):
    return Report(matrix(*columns))


def test_mixed_commits_are_warned_of():
    columns = [column(name, {"t": "passed"}, commit="aaa") for name in ("a", "b")]
    assert report(*columns).matrix.warnings == []
    columns[1] = column("b", {"t": "passed"}, commit="bbb")
    assert "different commits (aaa: a; bbb: b)" in markdown.render(report(*columns))


def test_markdown_shows_text_as_text():
    one = column(HOSTILE, {HOSTILE: result("failed", HOSTILE)}, reason=HOSTILE, command="nox --")
    page = MarkdownIt().enable("table").render(markdown.render(report(one)))
    tree = ElementTree.fromstring(f"<div>{page.replace('<br>', '').replace(chr(27), '')}</div>")
    assert not {"a", "img", "code"} & {element.tag for element in tree.iter()}
    assert [len(row) for row in tree.iter("tr")] == [2, 2, 2]
    assert "@someone" not in page


def test_markdown_keeps_to_its_limit_with_the_bad_first():
    tests = {f"good_{number}": "passed" for number in range(3000)}
    tests |= {f"bad_{number}": result("failed", f"assert {'é' * 300}") for number in range(3000)}
    page = markdown.render(report(*(column(f"e{n}", tests) for n in range(5))), limit=50_000)
    assert 10_000 < len(page.encode()) <= 50_000
    assert page.split("\n\n")[2] == "**Failures**"  # under the verdict
    assert "good_" not in page
    assert "3000 passed" in page


def test_weak_tests_are_listed_once_with_the_weakest_first_and_within_the_limit():
    tests = {f"t{n}": result("passed", properties={"weak": "all zeros"}) for n in range(3000)}
    tests["worst"] = result("passed", properties={"weak": "all zeros, zeroed last row"})
    tests["bad"] = result("failed", properties={"weak": "all zeros, zeroed last row"})
    page = markdown.render(report(column("a", tests), column("b", tests)))
    lines = page.partition("**Weak tests**\n\n")[2].partition("\n\n")[0].splitlines()
    assert lines[0] == "- unit::worst would also pass: all zeros, zeroed last row (a, b)"
    assert lines[-1] == f"- and {3001 - len(lines[:-1])} more"


def test_a_test_that_is_weak_in_two_ways_has_one_line():
    a, b = (
        {"t": result("passed", properties={"weak": w})} for w in ("all zeros", "5% scale error")
    )
    page = markdown.render(report(column("a", a), column("b", b)))
    assert "- unit::t would also pass: all zeros (a); 5% scale error (b)\n" in page
