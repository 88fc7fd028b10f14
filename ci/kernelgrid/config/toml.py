"""Reads a TOML file into checked records, and words each fault as file, key and remedy."""

from __future__ import annotations

import json
import re
import tomllib
import unicodedata
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

from pydantic import BaseModel, ConfigDict, ValidationError, model_validator

from kernelgrid.base.errors import UsageError
from kernelgrid.base.wording import suggest
from kernelgrid.config import dates

if TYPE_CHECKING:
    from pydantic_core import ErrorDetails

Key = Sequence[str | int]
T = TypeVar("T", bound="Table")

_DEEPEST = 50  # far more than any key needs, and far less than Python's stack holds
_INTEGERS = range(-(2**63), 2**63)  # as TOML defines them
_TOO_DEEP = "is nested too deeply. Remove some brackets or dots."
_TOO_LARGE = "does not fit in 64 bits. Write a smaller one."
# tomllib's time and memory grow with the square of the number of parts in a dotted key.
_ENDLESS_KEY = re.compile(r"""(?:\.[ \t]*(?:[\w-]+|"[^"\n]*"|'[^'\n]*')[ \t]*){500}""")
_ENDLESS_NUMBER = re.compile(r"(?<!\d)\d{4000}")  # as a version, `int` would refuse it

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
    """A fault that a check of a whole table finds in one of its keys."""

    def __init__(self, key: str, problem: str) -> None:
        super().__init__(problem)
        self.key = key


class Table(BaseModel):
    """A TOML table whose keys are its fields, spelt with hyphens."""

    model_config = ConfigDict(
        strict=True,
        frozen=True,
        alias_generator=lambda name: name.replace("_", "-"),
        defer_build=True,  # most tables are only ever checked as a part of another
    )

    @model_validator(mode="before")
    @classmethod
    def _refuse_unknown_keys(cls, table: Any) -> Any:
        if not isinstance(table, dict):
            return table
        keys = [field.alias or name for name, field in cls.model_fields.items()]
        for key in table:
            if key not in keys:
                raise WrongKey(key, f"unknown key. {suggest(key, keys)}")
        return table


def fault(path: Path, key: Key, problem: str) -> UsageError:
    """Make the error for a problem at `key`. Its message counts a list's entries from 1."""
    spelt = ""
    for part in key:
        if isinstance(part, int):
            spelt += f"[{part + 1}]"
        elif re.fullmatch(r"[\w-]+", part):
            spelt += f".{part}"
        else:
            spelt += f'."{part}"'
    return UsageError(f"{path}: {spelt.lstrip('.')}: {problem}")


def read(path: Path) -> dict[str, Any]:
    """Parse a TOML file into values that are safe to walk and to print."""
    text = with_unix_newlines(read_text(path))
    if _ENDLESS_KEY.search(text):
        raise UsageError(f"{path}: a key {_TOO_DEEP}")
    try:
        document = tomllib.loads(text)
    except tomllib.TOMLDecodeError as error:
        raise UsageError(f"{path}: not valid TOML: {error}{_hint(text, error)}") from None
    except RecursionError:
        raise UsageError(f"{path}: a value {_TOO_DEEP}") from None
    except ValueError:  # Python refuses to convert thousands of digits
        raise UsageError(f"{path}: a number {_TOO_LARGE}") from None
    _refuse_extremes(document, path, ())
    return document


def read_text(path: Path) -> str:
    """Decode a file of UTF-8 or UTF-16, and leave its line endings as they are."""
    try:
        data = path.read_bytes()
        return data.decode(json.detect_encoding(data))
    except OSError as error:
        raise UsageError(f"{path}: cannot be read: {error.strerror}") from None
    except UnicodeDecodeError as error:
        before = error.object[: error.start].decode(error.encoding)
        line = with_unix_newlines(before).count("\n") + 1
        problem = f"line {line} is not {error.encoding.upper()}. Save the file as UTF-8."
        raise UsageError(f"{path}: {problem}") from None


def with_unix_newlines(text: str) -> str:
    """Turn CRLF, CR, and a CRLF that was converted twice, into LF."""
    return re.sub(r"\r\r\n|\r\n?", "\n", text)


def refuse_unwritable(text: str, path: Path) -> None:
    """Raise UsageError unless `text`, once written to `path`, could be read again."""
    try:
        text.encode()
        tomllib.loads(text)
    except UnicodeEncodeError as error:
        line = text.split("\n")[text.count("\n", 0, error.start)]
        raise UsageError(f"{path}: not written, since {line!a} is not UTF-8.") from None
    except tomllib.TOMLDecodeError as error:
        raise UsageError(f"{path}: not written, since it would not be valid: {error}") from None


def _hint(text: str, error: tomllib.TOMLDecodeError) -> str:
    """Point out a mistyped date, or a character that is not ASCII, such as a curly quote."""
    place = re.search(r"at line (\d+), column (\d+)\)$", str(error))
    if not place:
        return ""
    line = text.split("\n")[int(place[1]) - 1]
    character = line[int(place[2]) - 1 :][:1]
    if character.isascii():
        return f". {dates.HOW_TO_WRITE}" if re.match(r"\s*until\s*=", line) else ""
    name = unicodedata.name(character, "character")
    return f". It has a {name} there (U+{ord(character):04X}). Retype it in ASCII."


def _refuse_extremes(value: object, path: Path, key: Key) -> None:
    """Raise a fault for anything within `value` that Python could not walk, print or convert."""
    if len(key) > _DEEPEST:
        raise fault(path, key[:3], _TOO_DEEP)
    if isinstance(value, int) and value not in _INTEGERS:
        raise fault(path, key, f"this number {_TOO_LARGE}")
    if isinstance(value, str) and _ENDLESS_NUMBER.search(value):
        raise fault(path, key, "holds a number of thousands of digits. Write a shorter one.")
    if isinstance(value, dict):
        for name, item in value.items():
            _refuse_extremes(item, path, (*key, name))
    if isinstance(value, list):
        for index, item in enumerate(value):
            _refuse_extremes(item, path, (*key, index))


def check(model: type[T], table: object, path: Path, key: Key = ()) -> T:
    """Make a `model` of `table`, which lies at `key` in the file, or raise its first fault."""
    try:
        return _validate(model, table, path)
    except ValidationError as error:
        raise _as_fault(error.errors()[0], path, key) from None


def check_where_settled(
    model: type[T], table: object, path: Path, key: Key, is_unsettled: Callable[[object], bool]
) -> None:
    """Raise the first fault of `table`, apart from those in texts that are yet to change."""
    try:
        _validate(model, table, path)
    except ValidationError as error:
        for details in error.errors():
            if details["type"] in _WANTED or not is_unsettled(details["input"]):
                raise _as_fault(details, path, key) from None


def _validate(model: type[T], table: object, path: Path) -> T:
    try:
        return model.model_validate(table)
    except RecursionError:
        raise UsageError(f"{path}: a requirement {_TOO_DEEP}") from None


def _as_fault(error: ErrorDetails, path: Path, key: Key) -> UsageError:
    where, problem = _explain(error, key)
    return fault(path, (*key, *where), problem)


def _explain(error: ErrorDetails, key: Key) -> tuple[Key, str]:
    """Word an error in the table at `key`: the key within it, and a problem with its remedy."""
    where = [part for part in error["loc"] if part != "[key]"]  # pydantic's mark for a dict's key
    value = error["input"]
    context = error.get("ctx", {})
    cause = context.get("error")
    if isinstance(cause, WrongKey):
        return (*where, cause.key), str(cause)
    if cause:
        return where, str(cause)
    if error["type"] == "missing":
        return where, "this key is required. Add it."
    if error["type"] == "literal_error":
        choices = re.findall("'(.*?)'", context["expected"])
        return where, f"{value!r} is not allowed. {suggest(str(value), choices)}"
    if error["type"] == "list_type" and isinstance(value, dict) and key:
        return where, "found a single table. Write a list: put it in square brackets."
    if error["type"] == "list_type" and isinstance(value, dict) and len(where) == 1:
        return where, f"is a single table. Head each entry with [[{where[0]}]], in double brackets."
    if error["type"] in _WANTED:
        return where, f"found {value!r}. Write {_WANTED[error['type']]}."
    return where, f"found {value!r}. {error['msg']}."
