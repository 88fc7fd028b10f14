"""Describes matrix.json, and reads it back. Run as a module, it prints the JSON Schema."""

import json
from pathlib import Path
from typing import Annotated, Any, Literal, NotRequired

from pydantic import ConfigDict, Field, TypeAdapter, ValidationError, with_config
from typing_extensions import TypedDict  # pydantic needs this one before Python 3.12

from kernelgrid.base.errors import UsageError
from kernelgrid.base.text import clean
from kernelgrid.matrix.matrix import Matrix
from kernelgrid.model.results import EVIDENCE, FORMAT, STATES, STATUSES, Column, Result
from kernelgrid.storage.matrix_data import DESCRIPTIONS, FIGURES

MAX_BYTES = 1 << 30

Status = Literal[STATUSES]  # type: ignore[valid-type]
State = Literal[STATES]  # type: ignore[valid-type]
Evidence = Literal[EVIDENCE]  # type: ignore[valid-type]
Number = Annotated[float, Field(allow_inf_nan=False)]


class Environment(TypedDict):
    """A column."""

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


class Outcome(TypedDict):
    """One test in one environment. `evidence` and `run` are there if the column's differ."""

    status: Status
    message: NotRequired[str]
    seconds: NotRequired[Number]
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
    evidence: NotRequired[Evidence]
    run: NotRequired[str]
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


def load(path: Path) -> Matrix:
    """`path` is the file, or the folder that it is in."""
    path = path / "matrix.json" if path.is_dir() else path
    file = _checked(path)
    columns = {}
    for name, env in file["envs"].items():
        columns[name] = Column(clean(name), env["state"], env["evidence"], versions=env["versions"])
        vars(columns[name]).update({key: clean(str(env.get(key, ""))) for key in DESCRIPTIONS})
    for suite, tests in file["results"].items():
        for test, outcomes in tests.items():
            for name, outcome in outcomes.items():
                if name not in columns:
                    raise UsageError(f"{path}: {name!r} has results, but is not in 'envs'")
                result = _result(outcome, columns[name].run)
                columns[name].suites.setdefault(clean(suite), {})[clean(test)] = result
    return Matrix({column.name: column for column in columns.values()})


def _checked(path: Path) -> File:
    try:
        if path.stat().st_size > MAX_BYTES:
            raise UsageError(f"{path}: it is larger than {MAX_BYTES >> 30} GiB")
        data = json.loads(path.read_bytes())
    except OSError as error:
        raise UsageError(f"{path}: cannot be read: {error.strerror}") from None
    except (ValueError, RecursionError) as error:
        raise UsageError(f"{path}: not a matrix.json, since it is not JSON: {error}") from None
    if isinstance(data, dict) and type(found := data.get("format")) is int and found > FORMAT:
        raise UsageError(f"{path}: it has format {found}, which needs a newer kernelgrid")
    try:
        return TypeAdapter(File).validate_python(data)
    except ValidationError as error:
        first = error.errors()[0]
        where = clean(".".join(map(str, first["loc"]))) or "the top"
        raise UsageError(f"{path}: not a matrix.json: at {where}: {first['msg']}") from None


def _result(outcome: Outcome, run: str) -> Result:
    properties = {name: str(value) for name, value in outcome.items() if name in FIGURES}
    if outcome.get("evidence") == "host":
        properties["device"] = "cpu"
    message, seconds = clean(outcome.get("message", "")), outcome.get("seconds", 0)
    return Result(outcome["status"], message, seconds=seconds, run=run, properties=properties)


if __name__ == "__main__":
    print(json.dumps(schema(), indent=2))
