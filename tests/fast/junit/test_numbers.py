"""Numbers are read as their producers spell them."""

import pytest

from kernelgrid.junit.read import read


def results(inside, header=""):
    [record] = read(f'<testsuite name="s" {header}>{inside}</testsuite>', "in.xml", "gpu")
    return record.suites["s"]


@pytest.mark.parametrize(
    ("time", "suite_time", "expected"),
    [
        ("1,234.5", "", 1234.5),
        ("1.234,5", "", 1234.5),
        ("1\N{NO-BREAK SPACE}234,5", "", 1234.5),
        ("0,25", "", 0.25),
        ("1,234", "", 1.234),
        ("1,234", "1,234.5", 1234),
        ("1,234", "1.234,5", 1.234),
        ("1,5E-3", "", 0.0015),
        ("1.234s", "", 1.234),
        ("12 ms", "", 0.012),
        ("1:01:30.5", "", 3690.5),
        *[(text, "", 0) for text in ("", "-3", "nan", "1e999", "soon", "3 apples", "1,2,3", ",")],
    ],
)
def test_times(time, suite_time, expected):
    found = results(f'<testcase name="a" time="{time}"/>', f'time="{suite_time}"')
    assert found["a"].seconds == pytest.approx(expected)


def test_a_header_that_counts_a_thousand_failures_is_heard():
    found = results('<testcase name="a"/>', 'failures="1,024"')
    assert "counts 1024 failures" in found["(suite)"].message


@pytest.mark.parametrize(
    ("name", "text", "expected"),
    [
        ("budget_used", "0,85", "0.85"),
        ("budget_used", "85%", "0.85"),
        ("microseconds", "1.5 ms", "1500 µs"),
        ("gb_per_s", "1,234.5 GB/s", "1234.5 GB/s"),
        ("latency", "12,5 ms", "12.5 ms"),
        ("rate", "1,234.5", "1234.5"),
        ("tflops", "1,234", None),
        ("tflops", "3 ms", None),
        ("devices", "0,1", None),
        ("shape", "128,256,512", None),
        ("model", "125m", None),
    ],
)
def test_a_property_is_a_figure_only_if_it_is_surely_a_number(name, text, expected):
    entry = f'<properties><property name="{name}" value="{text}"/></properties>'
    facts = results(f'<testcase name="a">{entry}</testcase>')["a"].facts
    assert list(map(str, facts.figures)) == ([f"{name} {expected}"] if expected else [])
    assert facts.texts == ({} if expected else {name: text})
