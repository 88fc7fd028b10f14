"""Reads uv's arguments, and the lines of requirement files, as options with their values."""

from __future__ import annotations

import os
import re
import shlex
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from urllib.parse import unquote

from kernelgrid.config.schema import Step

PROJECT_FILES = ("pyproject.toml", "setup.py", "setup.cfg")

_OTHER_SPELLINGS = {
    "--requirement": "-r",
    "--requirements": "-r",
    "--constraint": "-c",
    "--constraints": "-c",
    "--editable": "-e",
    "--find-links": "-f",
    "--build-constraint": "-b",
    "--build-constraints": "-b",
    "--overrides": "--override",
    "--excludes": "--exclude",
    "--index-url": "-i",
    "--default-index": "-i",
    "--extra-index-url": "--index",
    "--upgrade": "-U",
    "--upgrade-package": "-P",
    "--config-setting": "-C",
    "--config-settings": "-C",
}
_TAKES_A_VALUE = re.compile(
    r"-[rcefbiPC]|--(override|exclude|index|group|extra|cert|project|link-mode|cache-dir|"
    r"config-file|(no|only)-binary|resolution|prerelease|exclude-newer|torch-backend|"
    r"keyring-provider|allow-insecure-host|trusted-host|python-\w+|\w+-strategy|[\w-]+-package)"
)
_PLACE = re.compile(r"(?:[\w.-]+\s*(?:\[.*?\])?\s*@\s*)?(?P<place>[^\[;#]*[^\[;#\s])")


@dataclass(frozen=True)
class Argument:
    """An option with its value. A package has a value alone, and a flag an option alone."""

    spelling: str
    value: str | None

    @property
    def option(self) -> str:
        return _OTHER_SPELLINGS.get(self.spelling, self.spelling)

    @property
    def is_package(self) -> bool:
        return self.option in ("", "-e")

    @property
    def extras(self) -> list[str]:
        found = re.search(r"\[(.*?)\]", self.value or "")
        return found[1].replace(",", " ").split() if found else []

    @property
    def words(self) -> list[str]:
        if self.value is None:
            return [self.spelling]
        if self.spelling.startswith("--"):
            return [f"{self.spelling}={self.value}"]
        return [self.spelling, self.value] if self.spelling else [self.value]

    def path(self, base: Path) -> Path | None:
        """The file or folder that the value names, if it is there."""
        found = _PLACE.match(self.value or "")
        if not found:
            return None
        place = found["place"]
        if place.startswith("file:"):
            place = unquote(re.sub(r"^file:(//(localhost)?)?", "", place))
        elif not self.option and not re.search(r"^\.|/|\.(whl|zip|tar\.gz)$", place):
            return None  # a package's name, even if a folder has it too
        path = base / os.path.expanduser(place)
        return path.resolve() if os.path.exists(path) else None

    def folder(self, root: Path) -> Path | None:
        """The project folder that it installs, if it does."""
        path = self.path(root) if self.is_package else None
        return path if path and is_project(path) else None

    def moved_to(self, folder: Path) -> Argument:
        """The same package, with its extras and markers, from another folder."""
        assert self.value
        found = _PLACE.match(self.value)
        assert found
        before, after = self.value[: found.start("place")], self.value[found.end("place") :]
        return replace(self, value=f"{before}{folder.as_uri()}{re.sub('^;', ' ;', after)}")


def is_project(folder: Path) -> bool:
    return any(os.path.isfile(folder / name) for name in PROJECT_FILES)


def of_step(step: Step) -> list[Argument]:
    """An entry such as "-r requirements.txt" is two words."""
    split = (shlex.split(entry) if entry.startswith("-") else [entry] for entry in step.packages)
    return list(_parse([*step.args, *(word for words in split for word in words)]))


def lines_of(file: Path) -> list[str]:
    """The lines of a requirement file, joined where they continue, and without comments."""
    data = file.read_bytes()
    encoding = "utf-16" if data[:2] in (b"\xff\xfe", b"\xfe\xff") else "utf-8-sig"
    text = re.sub(r"(?m)(^|[ \t])#.*", "", data.decode(encoding, errors="replace"))
    return [line.strip() for line in re.sub(r"\\\r?\n", " ", text).splitlines() if line.strip()]


def of_line(line: str) -> Argument:
    """What a line of a requirement file says, without the hashes that may follow."""
    line = re.split(r"\s+--", os.path.expandvars(line))[0]
    if found := re.fullmatch(r"(--[\w-]+|-\w)[\s=]*(.*)", line):
        return Argument(found[1], found[2].strip("\"'") if found[2] else None)
    return Argument("", line)


def words_of(arguments: Iterable[Argument]) -> list[str]:
    return [word for argument in arguments for word in argument.words]


def _parse(words: list[str]) -> Iterator[Argument]:
    remaining = iter(words)
    for word in remaining:
        flag = Argument(word, None)
        if not word.startswith("-"):
            yield Argument("", word)
        elif _TAKES_A_VALUE.fullmatch(flag.option):
            yield Argument(word, next(remaining, None))
        elif joined := re.fullmatch(r"(--[\w-]+)=(.*)|(-[rcefbiPC])=?(.+)", word):
            yield Argument(joined[1] or joined[3], joined[2] or joined[4] or "")
        else:
            yield flag
