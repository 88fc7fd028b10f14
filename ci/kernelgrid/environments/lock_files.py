"""Reads a project's lock file as pins, since `uv pip install -c` takes only lists of those."""

from __future__ import annotations

import contextlib
import json
import re
import tempfile
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name
from packaging.version import Version

from kernelgrid.base.errors import UsageError
from kernelgrid.base.files import write_all
from kernelgrid.config import toml as tomlfile
from kernelgrid.model.words import CannotRun, State

NAMES = ("uv.lock", "poetry.lock", "pdm.lock", "pylock.toml", "Pipfile.lock")
# Keys that say, in one tool or another, that a package does not come from an index.
_ELSEWHERE = {"editable", "virtual", "directory", "path", "file", "git", "vcs", "archive"}

_Entry = dict[str, Any]


def is_lock(file: Path) -> bool:
    return file.name in NAMES or bool(re.fullmatch(r"pylock\.[^.]+\.toml", file.name))


def pins_in(file: Path) -> list[Requirement]:
    """Pin each locked release, but not its build, such as +cu130: a column chooses its own."""
    try:
        markers: dict[str, dict[Version, set[str]]] = defaultdict(lambda: defaultdict(set))
        for entry in filter(_is_from_an_index, _entries(file)):
            release = Version(Version(entry["version"].lstrip("=")).public)
            markers[canonicalize_name(entry["name"])][release] |= _markers(entry)
        return [Requirement(pin) for name in markers for pin in _pins(name, markers[name])]
    except UsageError as error:
        raise CannotRun(State.INSTALL_FAILED, str(error)) from None
    except (ValueError, TypeError, LookupError, AttributeError) as error:
        reason = f"{file} is not a lock file that can be read ({error!r}). Make it again."
        raise CannotRun(State.INSTALL_FAILED, reason) from None


@contextlib.contextmanager
def as_lists(words: Sequence[str], root: Path) -> Iterator[list[str]]:
    """Give uv's arguments with a list of pins in the place of each lock file."""
    given = list(words)
    with contextlib.ExitStack() as stack:
        for number, word in enumerate(words[1:], 1):
            joined = re.fullmatch(r"(--[\w-]+)=(.*)", word)
            option, name = joined.groups() if joined else (words[number - 1], word)
            file = root / name
            if not (is_lock(file) and file.is_file()):
                continue
            if option in ("-c", "--constraint", "--constraints"):
                listing = Path(stack.enter_context(tempfile.TemporaryDirectory()), "locked.txt")
                write_all({listing: "".join(f"{pin}\n" for pin in pins_in(file))})
                given[number] = f"{option}={listing}" if joined else str(listing)
            elif option in ("-r", "--requirement", "--requirements") and file.suffix != ".toml":
                remedy = f'Write "-c {name}" beside what to install, such as "-e ."'
                raise CannotRun(State.INSTALL_FAILED, f"{name} is no list to install. {remedy}.")
        yield given


def _entries(file: Path) -> list[_Entry]:
    if file.name == "Pipfile.lock":
        sections = json.loads(tomlfile.read_text(file))
        del sections["_meta"]
        return [{"name": name, **one} for part in sections.values() for name, one in part.items()]
    document = tomlfile.read(file)
    if not {"version", "lock-version", "metadata"} & set(document):
        raise ValueError("it names no format")
    return list(document.get("package", document.get("packages", [])))


def _is_from_an_index(entry: _Entry) -> bool:
    source = entry.get("source", {})
    if "type" in source:  # Poetry's, which calls any index but PyPI "legacy"
        return bool(source["type"] == "legacy")
    return "version" in entry and not {*entry, *source} & {*_ELSEWHERE, "url"}


def _markers(entry: _Entry) -> set[str]:
    """Where this release is the locked one. An empty marker stands for everywhere."""
    found = entry.get("resolution-markers") or entry.get("markers") or entry.get("marker") or ""
    if isinstance(found, dict):  # one for each of Poetry's groups
        return set(found.values())
    return {found} if isinstance(found, str) else set(found)


def _pins(name: str, releases: dict[Version, set[str]]) -> list[str]:
    """A package may be locked at one release for each Python, platform, extra or group."""
    if len(releases) == 1:
        return [f"{name}=={min(releases)}"]
    pairs = [(release, marker) for release in releases for marker in sorted(releases[release])]
    markers = [marker for _, marker in pairs]
    is_by_machine = all(marker and not re.search("extra|_groups", marker) for marker in markers)
    if is_by_machine and len(set(markers)) == len(markers):
        return [f"{name}=={release}; {marker}" for release, marker in pairs]
    return [f"{name}>={min(releases)},<={max(releases)}"]
