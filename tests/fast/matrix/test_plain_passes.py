"""Most results are plain passes, for which there are short cuts. None may change an answer."""

from collections import Counter
from dataclasses import fields, replace

import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st

from kernelgrid.matrix.cell import Cell, Kind
from kernelgrid.matrix.matrix import Matrix
from kernelgrid.matrix.merge import merge
from kernelgrid.matrix.report import Report
from kernelgrid.model.facts import NO_FACTS, Facts, Scale
from kernelgrid.model.history import History
from kernelgrid.model.history_runs import KeptRun
from kernelgrid.model.locations import Location
from kernelgrid.model.results import Attempt, Record, Result, map_shared
from kernelgrid.model.words import Evidence, Proof, State, Status
from kernelgrid.storage import junit_writer, matrix_json
from kernelgrid.views import badge, html, markdown
from support.records import nth, passed, record

PASS = Result(Status.PASSED)
UNUSUAL = {
    "status": Status.FAILED,
    "message": "a message",
    "details": "details",
    "output": "output",
    "facts": Facts({"microseconds": "3", "weak": "all zeros"}),
    "attempts": (Attempt(Status.FAILED), Attempt(Status.PASSED)),
    "listed_status": Status.FLAKY,
    "is_outdated": True,
    "is_not_selected": True,
    "is_quarantined": True,
}
FACTS = [
    NO_FACTS,
    Facts(scales={"latency": Scale("ms")}),
    Facts(evidence=Evidence.HOST),
    Facts(evidence=Evidence.DEVICE),
    Facts(evidence=Evidence.DEVICE, proof=Proof.LAUNCH),
    Facts(evidence=Evidence.DEVICE, proof=Proof.LAUNCH, kernels=("k",)),
    Facts(location=Location("a.py", 3)),
    Facts(op="softmax"),
]
results = st.one_of(
    st.builds(Result, st.just(Status.PASSED), facts=st.sampled_from(FACTS)),
    st.builds(Result, st.sampled_from(Status), seconds=st.sampled_from([0, 0.123456])),
    st.sampled_from([replace(PASS, **{name: value}) for name, value in UNUSUAL.items()]),
)


@st.composite
def records(draw):
    """Two runs each of three versions. Equal results are one object, as when they are read."""
    made = []
    for number in range(6):
        run = nth(
            number,
            env=f"sdk-1.{number % 3}",
            commit=draw(st.sampled_from("aab")),
            command="nox --",
            evidence=draw(st.sampled_from(["device", "host"])),
            state=draw(st.sampled_from([State.RAN] * 4 + list(State))),
            needs_proof=draw(st.booleans()),
            scripts=draw(st.sampled_from([(), ("unit",)])),
            not_selected=draw(st.sampled_from([(), (), ("other",)])),
        ).run
        kinds = [replace(one, run=run) for one in draw(st.lists(results, min_size=1, max_size=3))]
        names = st.sampled_from(["f[a-x]", "f[a-y]", "f[b-x]", "g", "(suite)"])
        tests = st.dictionaries(names, st.sampled_from(kinds), min_size=1)
        made.append(Record(run, draw(st.dictionaries(st.sampled_from(["unit", "other"]), tests))))
    return made


def unshared(one):
    suites = {
        suite: {test: replace(result) for test, result in tests.items()}
        for suite, tests in one.suites.items()
    }
    return replace(one, suites=suites)


def outputs(records):
    matrix = Matrix(merge(records))
    report = Report(matrix, history=History.of(records))
    return {
        "turns": report.turns,
        "xml": "".join(junit_writer.merged(matrix.columns.values())),
        "json": matrix_json.dumps(matrix),
        "page": "".join(html.render(report)),
        "markdown": markdown.render(report),
        "badges": badge.render(matrix),
    }


@settings(derandomize=True, database=None, deadline=None, max_examples=40, phases=[Phase.generate])
@given(records())
def test_every_output_is_the_same_without_the_short_cuts(records):
    short = outputs(records)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Result, "is_plain_pass", False)
        assert outputs(list(map(unshared, records))) == short


@settings(derandomize=True, database=None, deadline=None, max_examples=30)
@given(records())
def test_a_cell_counts_each_result_by_its_own_kind(records):
    for column in merge(records).values():
        found = [result for _, _, result in column.results()]
        assert Cell.of(column, found).kinds == Counter(Kind.of(column, one) for one in found)


def test_a_plain_pass_has_nothing_of_its_own_but_its_time_and_run():
    assert {field.name for field in fields(Result)} == {*UNUSUAL, "seconds", "run"}
    assert PASS.is_plain_pass
    assert [name for name in UNUSUAL if replace(PASS, **{name: UNUSUAL[name]}).is_plain_pass] == []


def test_a_shared_result_is_looked_at_once():
    seen, other = [], replace(PASS, seconds=2)
    times = map_shared(lambda one: seen.append(one) or one.seconds, [PASS, other, PASS])
    assert (times, seen) == ([0, 2, 0], [PASS, other])


def test_history_keeps_a_time_as_the_xml_does_with_or_without_properties():
    tests = {"a": passed(), "b": passed(note="x")}
    timed = {test: replace(one, seconds=0.123456) for test, one in tests.items()}
    kept = KeptRun.of(record("cpu", timed))
    assert [kept.point(("unit", test)).seconds for test in tests] == [0.1235, 0.1235]
