"""Arbitrary records, for the tests that every format gives back what it was given."""

from dataclasses import replace

from hypothesis import strategies as st

from kernelgrid.base.text import printable
from kernelgrid.model.facts import Better, Facts, Scale
from kernelgrid.model.results import Attempt, Record, Result
from kernelgrid.model.runs import Run
from kernelgrid.model.shards import Cases, Shard
from kernelgrid.model.words import Evidence, Proof, State, Status

text = st.text(max_size=8).map(printable)
statuses = st.sampled_from(Status)
facts = st.builds(
    lambda properties, scales, seen: Facts.of(properties) | Facts({}, scales, *seen),
    st.dictionaries(
        text | st.sampled_from(["latency", "budget_used", "backend", "error_map", "device"]),
        text | st.sampled_from(["1.5", "09", "inf", "cpu"]),
        max_size=3,
    ),
    st.dictionaries(
        st.just("latency"), st.builds(Scale, text, st.none() | st.sampled_from(Better))
    ),
    st.tuples(st.none() | st.sampled_from(Evidence))
    | st.tuples(st.just(Evidence.DEVICE), st.sampled_from(Proof), st.lists(text).map(tuple)),
)
attempts = st.builds(
    Attempt, statuses, text, text, text, st.integers(0, 999).map(lambda n: n / 8), facts
)
results = st.builds(
    lambda outcome, tries, listed: replace(
        Result.of(outcome, attempts=tries), listed_status=listed
    ),
    attempts,
    st.lists(attempts, max_size=2),
    st.none() | statuses,
)


@st.composite
def histories(draw):
    """The records of a few runs of one environment, oldest first."""
    records = []
    for number in range(draw(st.integers(1, 3))):
        run = Run(
            "gpu",
            id=f"run{number}",
            started=f"2026-01-0{number + 1}",
            command=draw(st.sampled_from(["nox --", "nox -- -k a"])),
            state=draw(st.sampled_from([State.RAN, State.RAN, State.INTERRUPTED])),
            reason=draw(text),
            evidence=draw(st.sampled_from([Evidence.DEVICE, Evidence.HOST])),
            commit=draw(st.sampled_from(["", "aaa", "bbb"])),
            template="gpu-{version}",
            axes={"version": "1.0"},
            setup=draw(st.sampled_from(["one", "one", "two"])),
            sdk=("torch",),
            versions={"torch": draw(st.sampled_from(["2.13.0+cpu", "2.14"]))},
            shard=draw(st.sampled_from([Shard(), Shard(), Shard(1, 2), Shard(2, 2)])),
            needs_proof=draw(st.booleans()),
            cases=Cases(draw(st.sampled_from(["", "a", "b"]))),
            is_partial=draw(st.booleans()),
            not_selected=draw(st.sampled_from([(), (), ("a",)])),
        )
        tests = st.dictionaries(text | st.just("t"), results, min_size=1, max_size=2)
        suites = draw(st.dictionaries(st.sampled_from("ab"), tests))
        records.append(Record(replace(run, id=""), suites).with_run(run))
    return records
