"""matrix.json: its shape, writing it, and reading it back. As a module, prints the JSON Schema."""

import itertools
import json
import os
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any, Literal, NotRequired, cast

from pydantic import ConfigDict, Field, TypeAdapter, ValidationError, with_config
from typing_extensions import TypedDict  # pydantic needs this one before Python 3.12

from kernelgrid.base.batches import batches
from kernelgrid.base.errors import UsageError
from kernelgrid.base.json_pieces import LazyObject, json_pieces
from kernelgrid.base.plain_data import to_plain
from kernelgrid.base.text import printable
from kernelgrid.junit.numbers import plausible
from kernelgrid.matrix.matrix import Finding, Matrix
from kernelgrid.model.column import Column
from kernelgrid.model.facts import ERROR_MAP, NAMED_SCALES, Facts, Figure, Scale
from kernelgrid.model.locations import Location
from kernelgrid.model.results import Attempt, Result
from kernelgrid.model.runs import Run, unrecorded_run
from kernelgrid.model.test_ids import ONLY_OPTION
from kernelgrid.model.weakness import WEAK, Fault, faults_passed, join_faults
from kernelgrid.model.words import Evidence, Proof, State, Status
from kernelgrid.storage.own_files import place_for

FORMAT = 1
MAX_BYTES = 1 << 30

_TESTS_AT_ONCE = 200
_NAMED_TEXTS = ("backend", ERROR_MAP)

Number = Annotated[float, Field(allow_inf_nan=False)]


class Environment(TypedDict):
    """A column. Each of `runs` has `versions` only if they differ from the column's."""

    state: State
    evidence: Evidence
    versions: dict[str, str]
    reason: NotRequired[str]
    run: NotRequired[str]
    started: NotRequired[str]
    commit: NotRequired[str]
    vendor: NotRequired[str]
    chip: NotRequired[str]
    driver: NotRequired[str]
    runs: NotRequired[list[Run]]
    left_out: NotRequired[list[Run]]


class Try(TypedDict):
    """One of several attempts at a test."""

    status: Status
    message: str
    seconds: Number


class Outcome(TypedDict):
    """One test in one environment. It has `evidence`, `run` or `commit` if its column's differs."""

    status: Status
    message: NotRequired[str]
    seconds: NotRequired[Number]
    file: NotRequired[str]
    line: NotRequired[int]
    op: NotRequired[str]
    budget_used: NotRequired[Number]
    precision: NotRequired[Number]
    microseconds: NotRequired[Number]
    tflops: NotRequired[Number]
    gb_per_s: NotRequired[Number]
    registers: NotRequired[Number]
    spills: NotRequired[Number]
    shared_memory: NotRequired[Number]
    backend: NotRequired[str]
    error_map: NotRequired[str]
    weak: NotRequired[list[Fault]]
    figures: NotRequired[list[Figure]]
    properties: NotRequired[dict[str, str]]
    attempts: NotRequired[list[Try]]
    listed_status: NotRequired[Status]
    quarantined: NotRequired[bool]
    evidence: NotRequired[Evidence]
    proof: NotRequired[Proof]
    kernels: NotRequired[list[str]]
    run: NotRequired[str]
    commit: NotRequired[str]
    outdated: NotRequired[bool]
    not_selected: NotRequired[bool]
    rerun: NotRequired[str]


@with_config(ConfigDict(strict=True, title="kernelgrid's matrix.json"))
class File(TypedDict):
    """`results` is keyed by suite, test id and environment. Later releases may add keys."""

    format: Literal[1]
    envs: dict[str, Environment]
    results: dict[str, dict[str, dict[str, Outcome]]]


def schema() -> dict[str, Any]:
    dialect = {"$schema": "https://json-schema.org/draft/2020-12/schema"}
    return dialect | TypeAdapter(File).json_schema()


# Writing ------------------------------------------------------------------------------------------


def dumps(matrix: Matrix) -> str:
    return "".join(pieces(matrix))


def pieces(matrix: Matrix) -> Iterator[str]:
    """The text of a `File`, a few tests at a time."""
    envs = {name: _environment(column) for name, column in matrix.columns.items()}
    results = {suite: LazyObject(_outcomes(matrix, suite)) for suite in matrix.rows}
    encoder = json.JSONEncoder(default=to_plain, allow_nan=False, check_circular=False)
    yield from json_pieces({"format": FORMAT, "envs": envs, "results": results}, encoder)
    yield "\n"


def _outcomes(matrix: Matrix, suite: str) -> Iterator[tuple[str, dict[str, Outcome]]]:
    """Each test of a suite, with its outcome in each environment."""
    columns = {name: one for name, one in matrix.columns.items() if suite in one.suites}
    tests = itertools.chain.from_iterable(matrix.rows[suite].values())
    for batch in batches(tests, _TESTS_AT_ONCE):
        by_test: dict[str, dict[str, Outcome]] = {test: {} for test in batch}
        for name, column in columns.items():
            results = column.suites[suite]
            for test, by_env in by_test.items():
                if result := results.get(test):
                    by_env[name] = _outcome(column, suite, test, result)
        yield from by_test.items()


def _environment(column: Column) -> Environment:
    last = column.last_run

    def in_brief(run: Run) -> Run:
        return replace(run, versions={}) if run.versions == last.versions else run

    optional = {
        "reason": column.reason,
        "run": last.id,
        "started": last.started,
        "commit": last.commit,
        "vendor": last.vendor,
        "chip": column.chip,
        "driver": column.driver,
        "runs": list(map(in_brief, column.runs)) if last.id else [],
        "left_out": list(map(in_brief, column.left_out)),
    }
    always = {"state": column.state, "evidence": column.evidence, "versions": last.versions}
    return cast(Environment, always | {key: value for key, value in optional.items() if value})


def _outcome(column: Column, suite: str, test: str, result: Result) -> Outcome:
    facts, seconds = result.facts, round(result.seconds, 4)
    outcome: Outcome = {"status": result.status, "message": result.message, "seconds": seconds}
    if facts.location:
        outcome["file"] = facts.location.file
        if facts.location.line:
            outcome["line"] = facts.location.line
    if facts.op:
        outcome["op"] = facts.op
    if facts.properties:
        outcome.update(_facts_entries(facts))
    if result.attempts:
        outcome["attempts"] = [
            Try(status=one.status, message=one.message, seconds=round(one.seconds, 4))
            for one in result.attempts
        ]
    if result.listed_status:
        outcome["listed_status"] = result.listed_status
    if result.is_quarantined:
        outcome["quarantined"] = True
    if result.evidence is not column.evidence and result.status.has_run:
        outcome["evidence"] = result.evidence
    if facts.proof:
        outcome["proof"] = facts.proof
    if facts.kernels:
        outcome["kernels"] = list(facts.kernels)
    if result.run is not column.last_run:
        if result.run.id != column.last_run.id:
            outcome["run"] = result.run.id
        if result.run.commit and result.run.source != column.last_run.source:
            outcome["commit"] = result.run.commit
    if result.is_outdated:
        outcome["outdated"] = True
    if result.is_not_selected:
        outcome["not_selected"] = True
    if result.status.is_bad and (rerun := Finding(column, suite, test, result).rerun):
        outcome["rerun"] = rerun
    return outcome


def _facts_entries(facts: Facts) -> Outcome:
    figures = facts.figures
    named = {figure.name: figure.value for figure in figures if figure.name in NAMED_SCALES}
    named_texts: dict[str, object] = {
        name: facts.properties[name] for name in _NAMED_TEXTS if name in facts.properties
    }
    if faults := faults_passed(facts):
        named_texts[WEAK] = faults
    others = {name: text for name, text in facts.texts.items() if name not in named_texts}
    general = {key: value for key, value in [("figures", figures), ("properties", others)] if value}
    return cast(Outcome, {**named, **named_texts, **general})


# Reading ------------------------------------------------------------------------------------------


def load(path: Path) -> Matrix:
    """`path` is the file, or the folder that it is in."""
    if os.path.isdir(path):
        ours = place_for(path / "matrix.json")
        path = ours if ours.exists() else path / "matrix.json"
    file = _checked(path)
    outcomes: dict[str, list[tuple[str, str, Outcome]]] = {name: [] for name in file["envs"]}
    for suite, tests in file["results"].items():
        for test, by_env in tests.items():
            for name, outcome in by_env.items():
                if name not in outcomes:
                    raise UsageError(f"{path}: {name!r} has results, but is not in 'envs'")
                outcomes[name].append((printable(suite), printable(test), outcome))
    columns = [_column(printable(name), env, outcomes[name]) for name, env in file["envs"].items()]
    return Matrix({column.name: column for column in columns})


def _checked(path: Path) -> File:
    try:
        if path.stat().st_size > MAX_BYTES:
            raise UsageError(f"{path}: it is larger than {MAX_BYTES >> 30} GiB")
        data = path.read_bytes()
        return TypeAdapter(File).validate_json(data.decode(json.detect_encoding(data)))
    except OSError as error:
        raise UsageError(f"{path}: cannot be read: {error.strerror}") from None
    except UnicodeDecodeError as error:
        raise UsageError(f"{path}: not a matrix.json, since it is not JSON: {error}") from None
    except ValidationError as error:
        first = error.errors()[0]
    if first["type"] == "json_invalid":
        raise UsageError(
            f"{path}: not a matrix.json, since it is not JSON: {first['ctx']['error']}"
        )
    if first["loc"] == ("format",) and type(first["input"]) is int and first["input"] > FORMAT:
        raise UsageError(f"{path}: it has format {first['input']}, which needs a newer kernelgrid")
    where = printable(".".join(map(str, first["loc"]))) or "the top"
    raise UsageError(f"{path}: not a matrix.json: at {where}: {first['msg']}")


def _column(name: str, env: Environment, outcomes: list[tuple[str, str, Outcome]]) -> Column:
    def in_full(run: Run) -> Run:
        return replace(run, env=name, versions=run.versions or env["versions"])

    runs = list(map(in_full, env.get("runs", ()))) or [_only_run(name, env, outcomes)]
    by_id = {run.id: run for run in reversed(runs)}
    suites: dict[str, dict[str, Result]] = {}
    for suite, test, outcome in outcomes:
        run_id = outcome.get("run", runs[0].id)
        if run_id not in by_id:
            by_id[run_id] = unrecorded_run(run_id, runs[0])
            runs.append(by_id[run_id])
        suites.setdefault(suite, {})[test] = _result(outcome, by_id[run_id], env["evidence"])
    return Column(tuple(runs), suites, tuple(map(in_full, env.get("left_out", ()))))


def _only_run(name: str, env: Environment, outcomes: list[tuple[str, str, Outcome]]) -> Run:
    """For other tools' results; and for the first release's, which described just the last run."""
    reruns = (outcome["rerun"] for _, _, outcome in outcomes if "rerun" in outcome)
    keys = ("reason", "started", "commit", "vendor", "chip", "driver")
    texts: dict[str, Any] = {key: printable(str(env.get(key, ""))) for key in keys}
    return Run(
        name,
        id=env.get("run", ""),
        command=next(reruns, "").partition(f" {ONLY_OPTION} ")[0],
        state=env["state"],
        evidence=env["evidence"],
        versions=env["versions"],
        **texts,
    )


def _result(outcome: Outcome, run: Run, of_column: Evidence) -> Result:
    named = {
        key: str(value) for key, value in outcome.items() if key in (*NAMED_SCALES, *_NAMED_TEXTS)
    }
    if faults := outcome.get("weak"):
        named[WEAK] = join_faults(faults)
    figures = outcome.get("figures", ())
    values = {figure.name: repr(figure.value) for figure in figures}
    scales = {figure.name: Scale(figure.unit, figure.better) for figure in figures}
    facts = Facts.of({**values, **named, **outcome.get("properties", {})})
    file = printable(outcome.get("file", ""))
    return Result(
        outcome["status"],
        printable(outcome.get("message", "")),
        seconds=plausible(outcome.get("seconds", 0)),
        facts=replace(
            facts,
            scales=scales,
            evidence=outcome.get("evidence", of_column),
            proof=outcome.get("proof"),
            kernels=tuple(outcome.get("kernels", ())),
            location=Location(file, outcome.get("line", 0)) if file else None,
            op=printable(outcome.get("op", "")),
        ),
        run=run,
        attempts=tuple(Attempt(**one) for one in outcome.get("attempts", ())),
        listed_status=outcome.get("listed_status"),
        is_quarantined=outcome.get("quarantined", False),
        is_outdated=outcome.get("outdated", False),
        is_not_selected=outcome.get("not_selected", False),
    )


if __name__ == "__main__":
    print(json.dumps(schema(), indent=2))
