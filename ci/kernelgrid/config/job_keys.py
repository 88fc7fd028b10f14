"""What the keys that say when and where CI runs an environment may hold."""

from __future__ import annotations

from typing import Annotated, Any

from pydantic import AfterValidator, BeforeValidator, Field, PlainValidator, TypeAdapter

from kernelgrid.base.wording import suggest
from kernelgrid.config.toml import Table

EVENTS = ("push", "pull_request", "merge_group", "schedule", "workflow_dispatch")
LABEL = "label:"

_LONGEST_JOB = 5 * 24 * 60  # minutes; GitHub's limit on a self-hosted runner


def _trigger(value: str) -> str:
    if value.startswith(LABEL):
        label = value.removeprefix(LABEL).strip()
        if not label:
            raise ValueError(f'found {value!r}. Name the label, as in "{LABEL}gpu".')
        return LABEL + label
    if value not in EVENTS:
        raise ValueError(f"{value!r} is not allowed. {suggest(value, [*EVENTS, f'{LABEL}NAME'])}")
    return value


def _path_pattern(value: str) -> str:
    pattern = value.removeprefix("!")
    if not pattern.strip() or pattern.startswith("/"):
        raise ValueError(f'found {value!r}. Write a path from the project\'s root, like "csrc/**".')
    if "{" in pattern and "," in pattern:
        raise ValueError(f"found {value!r}. Write each alternative as a pattern of its own.")
    return value


one_or_more = BeforeValidator(lambda value: [value] if isinstance(value, str) else value)
_Name = Annotated[str, Field(min_length=1)]
_Labels = Annotated[list[_Name], one_or_more]
_LABELS: TypeAdapter[list[str]] = TypeAdapter(_Labels)


class RunnerGroup(Table):
    """The runners of one group that have all of `labels`."""

    group: _Name
    labels: _Labels = Field(default=[])


def _runners(value: Any) -> list[str] | RunnerGroup:
    if isinstance(value, dict | RunnerGroup):
        return RunnerGroup.model_validate(value)
    return _LABELS.validate_python(value, strict=True)


Triggers = Annotated[
    list[Annotated[str, AfterValidator(_trigger)]], Field(min_length=1), one_or_more
]
PathPatterns = Annotated[list[Annotated[str, AfterValidator(_path_pattern)]], one_or_more]
Runners = Annotated[Any, PlainValidator(_runners)]  # a list of labels, or a RunnerGroup
JobMinutes = Annotated[int, Field(ge=1, le=_LONGEST_JOB)]
