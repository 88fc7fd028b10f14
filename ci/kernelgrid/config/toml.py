"""Reads a TOML file into checked records, and words each fault as file, key and remedy."""

from __future__ import annotations

import codecs
import re
import tomllib
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

from pydantic import BaseModel, ConfigDict, ValidationError, model_validator

from kernelgrid.base.errors import UsageError
from kernelgrid.base.wording import suggest

if TYPE_CHECKING:
    from pydantic_core import ErrorDetails

Key = Sequence[str | int]
T = TypeVar("T", bound="Table")

_WANTED = {
    "string_type": 'text in quotes, such as "3.10"',
    "list_type": 'a list, such as ["a", "b"]',
    "dict_type": "a table, such as { key = value }",
    "model_type": "a table, such as { key = value }",
    "bool_type": "true or false, without quotes",
    "int_type": "a whole number, without quotes",
    "float_type": "a number, without quotes",
}


class WrongKey(ValueError):
    def __init__(self, key: str, problem: str) -> None:
        super().__init__(problem)
        self.key = key


class Table(BaseModel):
    """A TOML table whose keys are its fields, spelt with hyphens."""

    model_config = ConfigDict(
        strict=True, frozen=True, alias_generator=lambda name: name.replace("_", "-")
    )

    @model_validator(mode="before")
    @classmethod
    def _refuse_unknown_keys(cls, table: Any) -> Any:
        keys = [field.alias or name for name, field in cls.model_fields.items()]
        for key in table if isinstance(table, dict) else ():
            if key not in keys:
                raise WrongKey(key, f"unknown key. {suggest(key, keys)}")
        return table


def fault(path: Path, key: Key, problem: str) -> UsageError:
    spelt = ""
    for part in key:
        if isinstance(part, int):
            spelt += f"[{part + 1}]"
        else:
            spelt += f".{part}" if re.fullmatch(r"[\w-]+", part) else f'."{part}"'
    return UsageError(f"{path}: {spelt.lstrip('.')}: {problem}")


def read(path: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(read_text(path))
    except tomllib.TOMLDecodeError as error:
        raise UsageError(f"{path}: not valid TOML: {error}") from None


def read_text(path: Path) -> str:
    try:
        data = path.read_bytes()
        wide = data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
        return re.sub("\r+\n?", "\n", data.decode("utf-16" if wide else "utf-8-sig"))
    except OSError as error:
        raise UsageError(f"{path}: cannot be read: {error.strerror}") from None
    except UnicodeDecodeError as error:
        line = error.object[: error.start].count(b"\n") + 1
        raise UsageError(f"{path}: line {line} is not UTF-8. Save the file as UTF-8.") from None


def check(model: type[T], table: object, path: Path, key: Key = ()) -> T:
    try:
        return model.model_validate(table)
    except ValidationError as error:
        where, problem = _explain(error.errors()[0])
        raise fault(path, (*key, *where), problem) from None


def _explain(error: ErrorDetails) -> tuple[Key, str]:
    where, value, context = error["loc"], error["input"], error.get("ctx", {})
    if isinstance(cause := context.get("error"), WrongKey):
        return (*where, cause.key), str(cause)
    if cause:
        return where, str(cause)
    if error["type"] == "missing":
        return where, "this key is required. Add it."
    if error["type"] == "literal_error":
        choices = re.findall("'(.*?)'", context["expected"])
        return where, f"{value!r} is not allowed. {suggest(str(value), choices)}"
    if error["type"] == "list_type" and isinstance(value, dict) and len(where) == 1:
        return where, f"is a single table. Head each entry with [[{where[0]}]], in double brackets."
    if wanted := _WANTED.get(error["type"]):
        return where, f"found {value!r}. Write {wanted}."
    return where, f"found {value!r}. {error['msg']}."
