"""The keys of matrix.toml, and what each may hold."""

from __future__ import annotations

import re
import shlex
from typing import Annotated, Any, Literal

from packaging.requirements import InvalidRequirement, Requirement
from pydantic import AfterValidator, BeforeValidator, Field, PlainValidator, model_validator

from kernelgrid.base.wording import suggest
from kernelgrid.config.toml import Table, WrongKey
from kernelgrid.hardware import VENDORS
from kernelgrid.model.shards import MOST_SHARDS

_MODULE = r"[^\W\d]\w*(\.[^\W\d]\w*)*"


def _shaped(pattern: str, example: str) -> AfterValidator:
    def check(value: str) -> str:
        if not re.fullmatch(pattern, value):
            raise ValueError(f"found {value!r}. Write {example}.")
        return value

    return AfterValidator(check)


def _regex(value: str) -> str:
    try:
        re.compile(value)
    except re.error as error:
        raise ValueError(f"not a regular expression: {error}. Escape it with \\.") from None
    return value


def _workers(value: Any) -> Any:
    if value != "auto" and (type(value) is not int or value < 1):
        raise ValueError(f'found {value!r}. Write "auto", or a whole number from 1 up.')
    return value


def _vendor(value: str) -> str:
    if value not in VENDORS:
        raise ValueError(f"{value!r} is not allowed. {suggest(value, VENDORS)}")
    return value


def requirement(package: str) -> Requirement | None:
    """The parsed form of an entry of `install`; None for a path, a URL or an option."""
    if re.search(r"^[-.~]|^[^@;]*/|^\S+\.(whl|zip|tar\.gz)$", package):
        return None
    try:
        return Requirement(package)
    except InvalidRequirement:
        raise ValueError(f'{package!r} is not a requirement. Write one like "nki>=0.3".') from None


def _package(value: str) -> str:
    if not requirement(value) and value.startswith("-"):
        shlex.split(value)
    return value


Word = Annotated[str, _shaped("[^\0]*", "text without a NUL character")]
Module = Annotated[str, _shaped(_MODULE, 'the name of a module, such as "package.module"')]
Function = Annotated[str, _shaped(f"{_MODULE}:{_MODULE}", '"package.module:function"')]
Variables = dict[Annotated[str, _shaped("[^=\0]+", "the name of a variable")], Word]
Regex = Annotated[str, AfterValidator(_regex)]
Package = Annotated[Word, AfterValidator(_package)]
Count = Annotated[int, Field(ge=1)]
_one_or_more = BeforeValidator(lambda value: [value] if isinstance(value, str) else value)


class Suite(Table):
    pytest: list[Word] | None = None
    command: Annotated[list[Word], Field(min_length=1)] | None = None
    timeout: Annotated[float, Field(gt=0, allow_inf_nan=False)] = 300
    workers: Annotated[int | str, PlainValidator(_workers)] = "auto"
    devices: Count = 1
    retries: Annotated[int, Field(ge=0)] = 0
    fail_on: Regex = r"^\s*\[FAIL\]"
    cases: Regex = ""
    junit: Word = ""

    @model_validator(mode="after")
    def _has_one_kind(self) -> Suite:
        if (self.pytest is None) == (self.command is None):
            raise ValueError("give either 'pytest' (its arguments) or 'command', and not both.")
        if self.pytest is not None and (self.cases or self.junit):
            raise WrongKey("cases" if self.cases else "junit", "needs 'command'. Remove it.")
        if self.cases and self.junit:
            raise WrongKey("junit", "cannot go with 'cases'. Remove one of them.")
        if self.cases and not {"name", "status"} <= set(re.compile(self.cases).groupindex):
            raise WrongKey("cases", "needs two groups: (?P<name>...) and (?P<status>...).")
        return self


class Step(Table):
    packages: Annotated[list[Package], Field(min_length=1)]
    index: Word = ""
    env: Variables = Field(default={})
    args: list[Word] = Field(default=[])


def _as_steps(entries: Any) -> Any:
    """Requirements that stand next to each other are resolved together, as one step."""
    if not isinstance(entries, list):
        return entries
    steps: list[Any] = []
    for before, entry in zip([None, *entries], entries, strict=False):
        if not isinstance(entry, str):
            steps.append(entry)
        elif isinstance(before, str):
            steps[-1]["packages"].append(entry)
        else:
            steps.append({"packages": [entry]})
    return steps


class Hardware(Table):
    vendor: Annotated[str, AfterValidator(_vendor)]
    arch: str = ""


class Env(Table):
    versions: Annotated[list[str], Field(min_length=1)] | None = None
    extends: str = ""
    description: str = ""
    tags: list[str] = Field(default=[])
    default: bool | None = None
    python: Word = ""
    install: Annotated[list[Step], BeforeValidator(_as_steps)] = Field(default=[])
    env: Variables = Field(default={})
    pythonpath: list[Word] = Field(default=[])
    imports: list[Module] = Field(default=[])
    preload: list[Module] = Field(default=[])
    backend: Annotated[list[Module], _one_or_more] = Field(default=[])
    suites: Annotated[list[str], Field(min_length=1)] | None = None
    tier: Literal["smoke", "full", "perf"] = "smoke"
    evidence: Literal["device", "simulator", "compile-only", "host"] | None = None
    hardware: Hardware | None = None
    health: Function | None = None
    runs_on: Annotated[list[str], _one_or_more] = Field(default=[])
    shards: Annotated[int, Field(ge=1, le=MOST_SHARDS)] = 1

    @model_validator(mode="after")
    def _has_a_device_to_claim(self) -> Env:
        if self.evidence == "device" and not self.hardware:
            raise WrongKey("evidence", "'device' needs 'hardware'. Add it, or say \"host\".")
        return self

    @property
    def is_default(self) -> bool:
        return not self.hardware if self.default is None else self.default

    @property
    def vendor(self) -> str:
        return self.hardware.vendor if self.hardware else ""

    @property
    def claimed_evidence(self) -> str:
        return self.evidence or ("device" if self.hardware else "host")

    @property
    def named(self) -> list[str]:
        """The packages and modules that it asks for by name."""
        return [requirement.name for requirement in self.requirements] + self.imports

    @property
    def requirements(self) -> list[Requirement]:
        packages = (package for step in self.install for package in step.packages)
        return [parsed for package in packages if (parsed := requirement(package))]


class MatrixFile(Table):
    suites: dict[str, Suite] = Field(default={})
    envs: dict[str, dict[str, Any]] = Field(default={})  # checked once `extends` is resolved
