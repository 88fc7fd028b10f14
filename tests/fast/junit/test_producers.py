"""Each tool's file means here what it meant to that tool."""

import pytest

from kernelgrid.junit.read import read
from kernelgrid.matrix.merge import merge
from kernelgrid.storage.junit_writer import merged


def suites(xml):
    """Whatever is read must also survive being written as our own XML."""
    columns = merge(read(f"<testsuites>{xml}</testsuites>", "in.xml", "gpu"))
    again = merge(read("".join(merged(columns.values())), "junit.xml", ""))
    assert again["gpu"].suites == columns["gpu"].suites
    return columns["gpu"].suites


def case(inside="", attributes="", name="a"):
    return f'<testcase name="{name}" {attributes}>{inside}</testcase>'


def result(cases, suite="s"):
    [found] = suites(f'<testsuite name="{suite}">{cases}</testsuite>')[suite].values()
    return found


def story(found):
    return found.status, [attempt.status for attempt in found.attempts]


@pytest.mark.parametrize(
    ("attributes", "inside", "expected"),
    [
        ('status="run" result="completed"', "", "passed"),
        ('status=" OK "', "", "passed"),
        ('status=""', "", "passed"),
        ('status="Not Run"', "", "skipped"),
        ('status="timeout"', "", "timeout"),
        ('status="TIMED_OUT"', "<failure/>", "timeout"),
        ('status="timeout"', "<skipped/>", "timeout"),
        ('status="run" result="crashed"', "", "crashed"),
        ('status="run" result="interrupted"', "", "missing"),
        ('status="wobbly"', "", "error"),
        ('status="wobbly"', "<flakyFailure/>", "error"),
        ('status="wobbly"', "<skipped/>", "skipped"),
        ('status="passed"', "<failure/>", "failed"),
        ('status="xfail"', "<failure/>", "failed"),
        ('status="xfail"', "", "xfailed"),
        ("", "<internalError/>", "error"),
        ("", "<skipped/><Failure/>", "failed"),
        ("", "<skip/>", "skipped"),
        ("", '<failure type="timeout"/>', "timeout"),
        ("", '<error type="UnexpectedSuccess"/>', "xpassed"),
        ("", '<failure message="timeout"/>', "failed"),
        ('classname="a" status="fail"', '<failure message="Timeout"/>', "timeout"),
        ('classname="a" status="fail"', '<failure message="SEGFAULT"/>', "crashed"),
    ],
)
def test_status_words(attributes, inside, expected):
    assert result(case(inside, attributes)).status == expected


def test_an_unknown_word_is_named():
    assert "'wobbly'" in result(case("", 'result="wobbly"')).message


MAY_FAIL = '<skipped message="TEST_CASE tagged with !mayfail"/>'
TRACEBACK = "Traceback (most recent call last):\n  File x\n    raise Error\nOSError: no card"
LIT = "<failure>Exit Code: {}\n\nCommand Output (stdout):\n--\n{}\n--\n</failure>"
LIT_RUN = "# RUN: at line 1\nopt error.mlir\n# executed command: opt error.mlir\n"


@pytest.mark.parametrize(
    ("inside", "status", "message"),
    [
        (MAY_FAIL + '<failure message="a == b"/>', "xfailed", "a == b"),
        ('<skipped message="no card"/><failure message="a == b"/>', "failed", "a == b"),
        (
            MAY_FAIL + "<error>\nFAILED:\nSIGSEGV - Bad signal\nat k.cpp:1\n</error>",
            "crashed",
            "SIGSEGV - Bad signal",
        ),
        ("<error>\nFAILED:\nout of memory\nat k.cpp:1\n</error>", "error", "out of memory"),
        ("<skipped>\nSKIPPED\nno card\nat k.cpp:1\n</skipped>", "skipped", "no card"),
        (f"<error>{TRACEBACK}</error>", "error", "OSError: no card"),
        (
            f'<error type="OSError" message="no card">{TRACEBACK}</error>',
            "error",
            "OSError: no card",
        ),
        ('<error message="collection failure">x\nE   KeyError: 1</error>', "error", "KeyError: 1"),
        ("<failure>Error: no card\n    at run (k.js:1)</failure>", "failed", "Error: no card"),
        ('<failure message="sanity">sanity: no sum</failure>', "failed", "sanity: no sum"),
        (
            '<failure message="Failed"/><system-out>go\nCUDA error 2\n\nbye</system-out>',
            "failed",
            "CUDA error 2",
        ),
        (LIT.format(1, "+ opt error.mlir\nbad tile"), "failed", "bad tile"),
        (LIT.format(1, LIT_RUN + "# | bad tile\n# error: command failed"), "failed", "bad tile"),
        (LIT.format(-11, LIT_RUN), "crashed", "exit code -11 from opt error.mlir"),
        (LIT.format(139, ""), "crashed", "exit code 139"),
        (LIT.format("-9\nTimeout: after 1 s", LIT_RUN), "timeout", "after 1 s"),
        (LIT.format(0, LIT_RUN), "xpassed", "it is marked XFAIL, but passed"),
        ('<skipped message="User interrupt"/>', "missing", "User interrupt"),
    ],
)
def test_statuses_and_messages(inside, status, message):
    found = result(case(inside))
    assert (found.status, found.message) == (status, message)


def test_an_expected_failure_does_not_account_for_one_in_the_header():
    found = suites(f'<testsuite name="s" failures="1">{case(MAY_FAIL + "<failure/>")}</testsuite>')
    assert found["s"]["(suite)"].status == "error"


def test_a_failure_without_a_name_keeps_its_message():
    assert result(case('<failure message="no card"/>', name="")).message == "no card"


RERUN = '<rerun message="too slow"/>'


@pytest.mark.parametrize(
    ("cases", "status", "attempts"),
    [
        ([RERUN], "flaky", "failed passed"),
        ([RERUN, RERUN, ""], "flaky", "failed failed passed"),
        ([RERUN * 2 + "<failure/>"], "failed", "failed failed failed"),
        ([RERUN, "<failure/>", "<error/>"], "error", "failed error"),
        ([RERUN + "<skipped/>"], "failed", "failed skipped"),
        (["", ""], "flaky", "failed passed"),
        (["<flakyError/>"], "flaky", "error passed"),
        (["<failure/><rerunError/>"], "failed", "failed error"),
        (["<failure/>", "<error/>"], "error", ""),
    ],
)
def test_retries_are_kept_as_attempts(cases, status, attempts):
    found = result("".join(map(case, cases)), "pytest")
    assert story(found) == (status, attempts.split())
    assert RERUN not in cases[0] or found.attempts[0].message == "too slow"


def test_xmlrunner_suites_lose_the_time_of_the_run_and_others_keep_their_names():
    test = case("", 'classname="k.Gemm"')
    xml = "".join(
        f'<testsuite name="{s}-20300101080000">{test}</testsuite>' for s in ("k.Gemm", "n")
    )
    assert list(suites(xml)) == ["k.Gemm", "n-20300101080000"]


def reframe(*rounds):
    suite = '<testsuite package="reframe" name="ReFrame run {}">{}</testsuite>'
    [(name, found)] = suites("".join(suite.format(*one) for one in rounds)).items()
    assert name == "ReFrame run 0"
    return {test: story(one) for test, one in found.items()}


def test_reframe_retries_what_failed_and_what_depended_on_it():
    first = case("<failure/>") + case("", 'time="0"', "b") + case(name="c")
    assert reframe((0, first))["b"] == ("skipped", [])
    assert reframe((0, first), (1, case() + case(name="b"))) == {
        "a": ("flaky", ["failed", "passed"]),
        "b": ("passed", ["skipped", "passed"]),
        "c": ("passed", []),
    }


def test_neither_reruns_nor_another_session_of_reframe_mend_a_failure():
    other = case(name="b")
    assert reframe((0, case("<failure/>") + other), (1, case() + other))["a"][0] == "failed"
    assert reframe((0, case("<failure/>")), (0, case()))["a"][0] == "failed"
