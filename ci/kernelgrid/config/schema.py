"""The keys of matrix.toml, and what each may hold."""

from __future__ import annotations

import itertools
import re
import shlex
from collections.abc import Mapping
from typing import Annotated, Any, Literal

from packaging.markers import UndefinedComparison, UndefinedEnvironmentName
from packaging.requirements import InvalidRequirement, Requirement
from pydantic import (
    AfterValidator,
    BeforeValidator,
    Field,
    PlainValidator,
    TypeAdapter,
    model_validator,
)

from kernelgrid.base.wording import suggest
from kernelgrid.config.axes import VERSION, Axes, AxisName, AxisValues, Exclusions
from kernelgrid.config.job_keys import (
    EVENTS,
    JobMinutes,
    PathPatterns,
    Runners,
    Triggers,
    one_or_more,
)
from kernelgrid.config.toml import Table, WrongKey
from kernelgrid.hardware import VENDORS
from kernelgrid.model.shards import MOST_SHARDS
from kernelgrid.model.words import Evidence

TRITON_CPU = "kernelsuites.triton_cpu"

_MODULE = r"[^\W\d]\w*(\.[^\W\d]\w*)*"
_LONGEST_WORD = 130_000  # bytes. Linux passes on no argument or variable over 128 KiB
_MOST_RETRIES = 100_000
_MOST_PER_DEVICE = 256


def _shaped(pattern: str, example: str) -> AfterValidator:
    """Make a check that text matches `pattern`. Its message offers `example`."""

    def check(value: str) -> str:
        if not re.fullmatch(pattern, value):
            raise ValueError(f"found {value!r}. Write {example}.")
        return value

    return AfterValidator(check)


def _passable(value: str) -> str:
    """Check that text can be given to a process, as an argument or in a variable."""
    if "\0" in value:
        raise ValueError(f"found {value!r}. Write text without a NUL character.")
    if len(value.encode(errors="replace")) > _LONGEST_WORD:
        raise ValueError("is too long to give to a process. Put it in a file.")
    return value


def _regex(value: str) -> str:
    try:
        re.compile(value)
    except re.error as error:
        raise ValueError(f"not a regular expression: {error}. Escape it with \\.") from None
    except OverflowError as error:
        raise ValueError(f"not a regular expression: {error}. Write a smaller one.") from None
    except RecursionError:
        raise ValueError("is nested too deeply. Remove some brackets.") from None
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
    """Parse an entry of `install`. Returns None for a path, a URL or an option."""
    if re.search(r"^[-.~]|^[^@;]*/|^\S+\.(whl|zip|tar\.gz)$", package):
        return None
    try:
        return Requirement(package)
    except InvalidRequirement:
        raise ValueError(f'{package!r} is not a requirement. Write one like "nki>=0.3".') from None


def _package(value: str) -> str:
    """Check a package now for all that would otherwise fail once it is used."""
    if value.startswith("-"):
        shlex.split(value)  # raises ValueError for an open quote
    parsed = requirement(value)
    if parsed and parsed.marker:
        try:
            parsed.marker.evaluate()
        except (UndefinedComparison, UndefinedEnvironmentName, KeyError):
            example = "python_version < '3.12'"
            problem = f"the marker of {value!r} cannot be evaluated. Write one like {example}."
            raise ValueError(problem) from None
    return value


Word = Annotated[str, AfterValidator(_passable)]
Module = Annotated[str, _shaped(_MODULE, 'the name of a module, such as "package.module"')]
Function = Annotated[str, _shaped(f"{_MODULE}:{_MODULE}", '"package.module:function"')]
Variable = Annotated[str, _shaped("[^=\0]+", "the name of a variable")]
Variables = dict[Variable, Word]
Regex = Annotated[str, AfterValidator(_regex)]
Package = Annotated[Word, AfterValidator(_package)]
Count = Annotated[int, Field(ge=1)]
PerDevice = Annotated[int, Field(ge=1, le=_MOST_PER_DEVICE)]


class Suite(Table):
    """A table under [suites]: tests that pytest or a command runs."""

    pytest: list[Word] | None = None
    command: Annotated[list[Word], Field(min_length=1)] | None = None
    timeout: Annotated[float, Field(gt=0, allow_inf_nan=False)] = 300
    workers: Annotated[int | str, PlainValidator(_workers)] = "auto"
    devices: Count = 1
    per_device: PerDevice | None = None  # None: as its environment says
    retries: Annotated[int, Field(ge=0, le=_MOST_RETRIES)] = 0
    fail_on: Regex = r"^\s*\[FAIL\]"
    fail_on_thread_error: bool = True
    fail_on_returned_false: bool = True
    cases: Regex = ""
    junit: Word = ""
    paths: PathPatterns = Field(default=[])

    @model_validator(mode="after")
    def _has_one_kind(self) -> Suite:
        if (self.pytest is None) == (self.command is None):
            raise ValueError("give either 'pytest' (its arguments) or 'command', and not both.")
        if self.command and not self.command[0]:
            raise WrongKey("command", "starts with an empty word. Put the program first.")
        if self.pytest is not None and (self.cases or self.junit):
            raise WrongKey("cases" if self.cases else "junit", "needs 'command'. Remove it.")
        if self.cases and self.junit:
            raise WrongKey("junit", "cannot go with 'cases'. Remove one of them.")
        if self.cases and not {"name", "status"} <= set(re.compile(self.cases).groupindex):
            raise WrongKey("cases", "needs two groups: (?P<name>...) and (?P<status>...).")
        return self


class Step(Table):
    """Packages that one call of the installer resolves together."""

    packages: Annotated[list[Package], Field(min_length=1)]
    index: Word = ""
    env: Variables = Field(default={})
    args: list[Word] = Field(default=[])


def _install_entry(entry: object) -> str | Step:
    if isinstance(entry, str):
        return _PACKAGE.validate_python(entry)
    if isinstance(entry, dict | Step):
        return Step.model_validate(entry)
    raise ValueError(f"found {entry!r}. Write a requirement in quotes, or a table with 'packages'.")


_PACKAGE: TypeAdapter[str] = TypeAdapter(Package)
_INSTALL_ENTRIES = TypeAdapter(list[Annotated[Any, PlainValidator(_install_entry)]])


def _as_steps(entries: object) -> list[Step]:
    """Group the requirements that stand next to each other into one step.

    The entries are checked first, so that a fault is reported at the index that the user wrote.
    """
    checked = _INSTALL_ENTRIES.validate_python(entries, strict=True)
    steps: list[Step] = []
    for are_steps, neighbours in itertools.groupby(checked, lambda entry: isinstance(entry, Step)):
        if are_steps:
            steps.extend(neighbours)
        else:
            steps.append(Step(packages=list(neighbours)))
    return steps


def _arch(value: Any) -> Any:
    """Keep the form that was written, since stored results hold a digest of it."""
    is_list = isinstance(value, list) and value and all(isinstance(a, str) and a for a in value)
    if not (is_list or isinstance(value, str)):
        raise ValueError(f'found {value!r}. Write "gfx942", or a list such as ["trn2", "trn3"].')
    return value


class Hardware(Table):
    """The device that an environment needs."""

    vendor: Annotated[str, AfterValidator(_vendor)]
    arch: Annotated[Any, PlainValidator(_arch)] = ""

    @property
    def archs(self) -> list[str]:
        """The architectures that will do, the preferred one first. Empty, if any will."""
        if isinstance(self.arch, list):
            return self.arch
        return [self.arch] if self.arch else []

    @property
    def label(self) -> str:
        """What a runner with such a device is called by default."""
        return self.archs[0] if len(self.archs) == 1 else self.vendor


def _as_words(options: Any) -> Any:
    return shlex.split(options) if isinstance(options, str) else options


class Container(Table):
    """The image that an environment runs in."""

    image: Annotated[Word, _shaped(r"\w[\w.:/@+-]*", 'an image, such as "rocm/pytorch:latest"')]
    options: Annotated[list[Word], BeforeValidator(_as_words)] = Field(default=[])

    @model_validator(mode="after")
    def _starts_with_an_option(self) -> Container:
        if self.options and not self.options[0].startswith("-"):
            raise WrongKey("options", f"starts with {self.options[0]!r}. Write an option first.")
        return self


def _as_container(value: Any) -> Any:
    """An image may stand alone, and "" undoes an inherited one."""
    if isinstance(value, str):
        return {"image": value} if value else None
    return value


class Env(Table):
    """A table under [envs], once `extends` is resolved and its axes are filled in.

    By then `matrix`, `exclude` and `also-install` are spent, and `install` has every step.
    """

    versions: AxisValues | None = None
    matrix: dict[AxisName, AxisValues] = Field(default={})
    exclude: Exclusions = Field(default=[])
    extends: str = ""
    description: str = ""
    tags: list[str] = Field(default=[])
    default: bool | None = None
    python: Word = ""
    base: Word = ""
    container: Annotated[Container | None, BeforeValidator(_as_container)] = None
    setup: Annotated[list[Word], one_or_more] = Field(default=[])
    install: Annotated[list[Step], BeforeValidator(_as_steps)] = Field(default=[])
    also_install: Annotated[list[Step], BeforeValidator(_as_steps)] = Field(default=[])
    build_in_place: bool = False
    unchecked: list[str] = Field(default=[])
    env: Variables = Field(default={})
    needs_env: dict[Variable, str] = Field(default={})
    pythonpath: list[Word] = Field(default=[])
    imports: list[Module] = Field(default=[])
    preload: list[Module] = Field(default=[])
    plugins: list[Module] = Field(default=[])
    backend: Annotated[list[Module], one_or_more] = Field(default=[])
    suites: Annotated[list[str], Field(min_length=1)] | None = None
    pytest: list[Word] = Field(default=[])
    tier: Literal["smoke", "full", "perf"] = "smoke"
    evidence: Literal["device", "simulator", "compile-only", "host"] | None = None
    hardware: Hardware | None = None
    per_device: PerDevice = 1
    health: Function | None = None
    probe: Function | None = None
    on: Triggers = Field(default=list(EVENTS))
    paths: PathPatterns = Field(default=[])
    required: bool = True
    runs_on: Runners = Field(default=[])
    job_timeout: JobMinutes = 120
    shards: Annotated[int, Field(ge=1, le=MOST_SHARDS)] = 1

    @model_validator(mode="after")
    def _has_a_device_to_claim(self) -> Env:
        if self.evidence == "device" and not self.hardware:
            raise WrongKey("evidence", "'device' needs 'hardware'. Add it, or say \"host\".")
        if TRITON_CPU in self.plugins and self.evidence not in (None, "simulator"):
            raise WrongKey("evidence", f'is always "simulator" with the plugin {TRITON_CPU}.')
        if self.probe and not self.hardware:
            raise WrongKey("probe", "needs 'hardware', since it proves the use of a device.")
        return self

    @property
    def axes(self) -> Axes:
        return self.matrix | ({VERSION: self.versions} if self.versions else {})

    @property
    def is_default(self) -> bool:
        """Whether a bare `nox` runs it."""
        if self.default is None:
            return not self.hardware
        return self.default

    def unmet_need(self, environ: Mapping[str, str]) -> str:
        """Say which variable of `needs-env` is unset or empty in `environ`, if one is."""
        for variable, meaning in self.needs_env.items():
            if not (environ.get(variable) or self.env.get(variable)):
                return f"{variable} is not set. Set it to {meaning}."
        return ""

    @property
    def vendor(self) -> str:
        return self.hardware.vendor if self.hardware else ""

    @property
    def claimed_evidence(self) -> Evidence:
        if TRITON_CPU in self.plugins:
            return Evidence.SIMULATOR
        return Evidence(self.evidence or (Evidence.DEVICE if self.hardware else Evidence.HOST))

    def after_plugins(self, modules: list[str]) -> list[str]:
        """List what to import, so that a library of kernels finds the interpreter switched on."""
        if modules and TRITON_CPU in self.plugins:
            return [f"{TRITON_CPU}.start", *modules]
        return modules

    @property
    def named(self) -> list[str]:
        """The packages and modules that it asks for by name."""
        return [requirement.name for requirement in self.requirements] + self.imports

    @property
    def requirements(self) -> list[Requirement]:
        packages = (package for step in self.install for package in step.packages)
        return [parsed for parsed in map(requirement, packages) if parsed]


DEFAULT_HISTORY = 100  # runs that are kept of each environment


class MatrixFile(Table):
    """The top level of matrix.toml."""

    suites: dict[str, Suite] = Field(default={})
    envs: dict[str, dict[str, Any]] = Field(default={})  # checked once `extends` is resolved
    history: Annotated[int, Field(ge=0)] = DEFAULT_HISTORY
