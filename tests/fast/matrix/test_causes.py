"""Failures are grouped by their cause."""

from kernelgrid.matrix import causes
from kernelgrid.matrix.report import Report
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
        (3, "add on gpu; only bfloat16"),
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
