"""A <testcase> with nothing in it is read by a short cut, which must change nothing."""

import itertools
from xml.etree.ElementTree import Element, tostring

import pytest

from kernelgrid.junit.read import read
from kernelgrid.storage.junit_writer import merged
from support.records import column

ATTRIBUTES = {
    "time": [None, "", "0.25", "1,5", "1,234", "-3", "nan", "2 ms"],
    "file": [None, "", "a.py", "b.py"],
    "line": [None, "0", "7", "x"],
    "status": [None, "", " ", "run", "fail", "what"],
    "result": [None, "suppressed"],
}
OURS = "".join(merged([column("cpu", {"first": "passed"})]))


def cases(child):
    """Every combination of the attributes. A child that means nothing rules the short cut out."""
    for number, values in enumerate(itertools.product(*ATTRIBUTES.values())):
        pairs = zip(ATTRIBUTES, values, strict=True)
        case = Element("testcase", {k: v for k, v in pairs if v is not None}, name=f"t{number}")
        case.extend([Element(child)] if child else [])
        yield tostring(case, encoding="unicode")


@pytest.mark.parametrize(
    "frame",
    [
        "<testsuite></testsuite>",
        '<testsuite name="pytest"></testsuite>',
        '<testsuite time="0,5"></testsuite>',
        OURS,
        OURS.replace('value="unit"', 'value="(shards)"'),
    ],
    ids=["foreign", "pytest", "decimal-comma", "ours", "shards"],
)
def test_the_short_cut_gives_what_the_long_way_does(frame):
    short, long = (
        read(frame.replace("</testsuite>", f"{''.join(cases(child))}</testsuite>"), "a.xml", "cpu")
        for child in ("", "note")
    )
    [results] = short[0].suites.values()
    assert short == long
    assert len(results) > 1500


def test_passes_that_say_the_same_share_one_result():
    xml = "".join(f'<testcase name="{n}" time="{time}"/>' for n, time in enumerate("112"))
    [record] = read(f"<testsuite>{xml}</testsuite>", "a.xml", "cpu")
    first, second, third = record.suites["tests"].values()
    assert first is second
    assert (second.seconds, third.seconds) == (1, 2)
