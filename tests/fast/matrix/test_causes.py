"""Failures are grouped by their cause."""

from kernelgrid.matrix.matrix import Matrix
from kernelgrid.matrix.report import Report
from kernelgrid.model.results import Result
from support.scratch import column


def report(*columns):
    return Report(Matrix({one.name: one for one in columns}))


def test_failures_are_grouped_by_cause_with_their_common_factor():
    tests = {}
    for size in (1, 2, 3):
        tests[f"add[{size}-float32]"] = tests[f"mul[{size}-float32]"] = "passed"
        tests[f"add[{size}-bfloat16]"] = Result("failed", f"assert 0.{size} < 0.05")
    tests["mul[2-bfloat16]"] = Result("failed", "assert 0.7 < 0.05")
    tests |= {name: Result("failed", f"fault at 0x{id(name):x}") for name in ("one", "two")}
    causes = [(len(cause.findings), cause.where) for cause in report(column("gpu", tests)).causes]
    assert causes == [
        (3, "add on gpu; only bfloat16"),
        (2, "one, two on gpu"),
        (1, "mul on gpu; only bfloat16"),
    ]


def test_no_factor_is_named_where_nothing_passes():
    tests = {f"add[{size}-float32]": "failed" for size in range(4)}
    assert [cause.factor for cause in report(column("gpu", tests)).causes] == [""]
