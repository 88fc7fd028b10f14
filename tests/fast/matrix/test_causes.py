"""Failures are grouped by their cause."""

import pytest

from kernelgrid.matrix import causes
from kernelgrid.matrix.report import Report
from kernelgrid.model.running_case import with_case
from kernelgrid.views.terminal_failures import show_failures
from support.records import column, matrix, result


def report(*columns):
    return Report(matrix(*columns))


def test_failures_are_grouped_by_cause_with_their_common_factor():
    tests = {}
    for size in (1, 2, 3):
        tests[f"add[{size}-float32]"] = tests[f"mul[{size}-float32]"] = "passed"
        tests[f"add[{size}-bfloat16]"] = result("failed", f"assert 0.{size} < 0.05")
    tests["mul[2-bfloat16]"] = result("failed", "assert 0.7 < 0.05")
    tests |= {name: result("failed", f"fault at 0x{id(name):x}") for name in ("one", "two")}
    found = [(len(cause.findings), cause.where) for cause in report(column("gpu", tests)).causes]
    assert found == [
        (3, "add on gpu; only bfloat16; errors from 0.1 to 0.3, median 0.2"),
        (2, "one, two on gpu"),
        (1, "mul on gpu; only bfloat16"),
    ]


def test_no_factor_is_named_where_nothing_passes():
    tests = {f"add[{size}-float32]": "failed" for size in range(4)}
    assert [cause.factor for cause in report(column("gpu", tests)).causes] == [""]


def test_the_work_grows_in_line_with_the_failures(monkeypatch):
    calls, words = [], causes._words
    monkeypatch.setattr(causes, "_words", lambda test: calls.append(test) or words(test))
    tests = {f"t[ok-{n}]": "passed" for n in range(500)}
    tests |= {f"t[bad-{n}]": result("error", f"fault x{n}") for n in range(500)}
    assert len(report(column("a", tests), column("b", tests)).causes) == 500
    assert len(calls) <= 2 * len(tests)


def causes_of(*messages):
    tests = {f"t[{index}]": result("failed", message) for index, message in enumerate(messages)}
    return report(column("gpu", tests)).causes


@pytest.mark.parametrize(
    "messages",
    [
        ("k.cu:88\nFailed\nout of memory", "k.cu:203\nFailed\nillegal access"),
        (
            "k.cu:9\nValue of: ok\n  Actual: false\nhot",
            "k.cu:9\nValue of: ok\n  Actual: false\nnan",
        ),
        ("unknown file\nC++ exception: a", "unknown file\nC++ exception: b"),
        ("RuntimeError: HIP error 2", "RuntimeError: HIP error 719"),
        ("got cudaError_t(2).", "got cudaError_t(700)."),
        ("FAILED:\nwith message:\n  a", "FAILED:\nwith message:\n  b"),
        ("exit code 1", "exit code -11"),
        ("backend raised:\nKeyError: a", "backend raised:\nOSError: b"),
        (
            "CompilationError: at 3:4:\ndef k():\nno dot",
            "CompilationError: at 3:4:\ndef k():\nno sum",
        ),
        ("assert a.f(3)\n where x", "assert b.g(3)\n where x"),
    ],
)
def test_different_reasons_are_different_causes(messages):
    assert len({cause.headline for cause in causes_of(*messages)}) == 2


@pytest.mark.parametrize(
    "messages",
    [
        ("k.cu:88\nFailed\nout of memory", "C:\\my src\\j.cu:9\nFailed\nout of memory"),
        ("k.cu:1\nbad\nGoogle Test trace:\nhalf", "k.cu:1\nbad\nGoogle Test trace:\nfloat"),
        ("max error 2", "max error 3.5", "max error 1,200"),
        ("error 0.5 at [1, 2]", "error -1e-3 at [1, 2, 3]"),
        ("tried to allocate 2.00 GiB", "tried to allocate 512 MiB"),
        ("a.mlir:3:4: error: bad layout", "b.mlir:9:1: error: bad layout"),
    ],
)
def test_sizes_and_places_do_not_split_a_cause(messages):
    assert len(causes_of(*messages)) == 1


@pytest.mark.parametrize(
    ("template", "expected"),
    [
        ("out: {} times the error budget (bias)", "1.5 to 2,000 times the budget"),
        ("not close!\nGreatest absolute difference: {} at index (0,)", "errors from 1.5 to 2,000"),
        (
            "k.cc:1\nThe difference between a and b is {}, which exceeds 1",
            "errors from 1.5 to 2,000",
        ),
        ("assert tensor({}) < 0.1", "errors from 1.5 to 2,000"),
        ("index {} is out of bounds", ""),
    ],
)
def test_the_range_of_errors_is_read_from_messages(template, expected):
    [cause] = causes_of(template.format("2e+03"), template.format("1.5"))
    assert cause.errors == expected


@pytest.mark.parametrize("small", [5, 20])
def test_small_errors_do_not_hide_under_a_large_one(capsys, small):
    shares = [493_000] + [1.1] * small
    tests = {
        f"t[{index}]": result("failed", "wrong", properties={"budget_used": share})
        for index, share in enumerate(shares)
    }
    show_failures(report(column("gpu", tests)))
    shown = " ".join(capsys.readouterr().out.split())
    assert "1.1 to 493,000 times the budget, median 1.1" in shown


def test_an_assert_is_one_cause_whether_or_not_pytest_names_its_class():
    assert len(causes_of("assert None", "AssertionError: assert None")) == 1


def test_a_budget_that_was_kept_is_no_error():
    tests = {
        f"t[{n}]": result("crashed", "SIGSEGV", properties={"budget_used": n}) for n in (0.1, 1)
    }
    assert [cause.errors for cause in report(column("gpu", tests)).causes] == [""]


def test_the_terminal_shows_a_reason_that_follows_much_source(capsys):
    message = "CompilationError: at 30:4:\n" + "source\n" * 30 + "no such op"
    show_failures(report(column("gpu", {f"t[{n}]": result("failed", message) for n in range(11)})))
    assert "no such op" in capsys.readouterr().out


@pytest.mark.parametrize(
    "fault", ["killed by SIGSEGV", "killed by SIGABRT: LLVM ERROR:", "killed by SIGABRT: at 3:4:"]
)
def test_crashes_in_different_cases_have_one_cause(fault):
    cases = ["{'rows': 3}", "{'width': 129, 'layout': 'transposed'}", ""]
    (cause,) = causes_of(*(with_case(fault, case) for case in cases))
    assert cause.headline == fault


def test_a_headline_names_the_case_that_all_its_crashes_share():
    (cause,) = causes_of(*[with_case("killed by SIGSEGV", "{'rows': 3}")] * 2)
    assert cause.headline == "killed by SIGSEGV, while running the case {'rows': 3}"
