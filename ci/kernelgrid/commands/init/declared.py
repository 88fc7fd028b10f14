"""What a project says that it and its tests need, in whichever files it says so."""

from __future__ import annotations

import contextlib
import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from packaging.requirements import InvalidRequirement, Requirement

from kernelgrid.commands.init import poetry, survey
from kernelgrid.commands.init.setup_script import SetupScript
from kernelgrid.commands.init.survey import FOR_TESTS, texts
from kernelgrid.config.foreign_toml import table, toml_of
from kernelgrid.config.schema import Step
from kernelgrid.environments import lock_files
from kernelgrid.environments.declarations import Declarations, named


class Declared:
    """`extra` is the one for tests, and `others` has the entries for `install` besides the project.

    `copied` has those of them that no installer can read where they stand, and `not_copied` the
    packages that could not be put as a requirement.
    """

    def __init__(self, root: Path) -> None:
        self.root = root
        self.pyproject = toml_of(root / "pyproject.toml")
        self.script = survey.text_of(root / "setup.py")
        self._setup = SetupScript(self.script)
        self._poetry = table(self.pyproject, "tool", "poetry")
        self.lock = next((name for name in lock_files.NAMES if (root / name).is_file()), "")

        extras = self._extras()
        self.extra = _name_for_tests(extras)
        self._in_extra = extras.get(self.extra)
        self.copied, self.not_copied = poetry.requirements(self._poetry_lists())
        self.copied += self._other_tools_lists()
        listings = [name for name in _requirement_files() if (root / name).is_file()]
        self._readable = [f"-r {name}" for name in listings[:2]]
        if group := _name_for_tests(table(self.pyproject, "dependency-groups")):
            self._readable.append(f"--group {group}")
        self.others = [*self._readable, *self.copied]

    @property
    def is_package(self) -> bool:
        """Whether the folder itself is meant to be installed."""
        uv = table(self.pyproject, "tool", "uv")
        if self._poetry.get("package-mode") is False or uv.get("package") is False:
            return False
        return bool(self.has_project or "build-system" in self.pyproject) or (
            (self.root / "setup.py").is_file()
        )

    @property
    def has_project(self) -> bool:
        return bool(table(self.pyproject, "project"))

    @property
    def for_build(self) -> list[str]:
        return texts(table(self.pyproject, "build-system").get("requires"))

    @property
    def whole_extra(self) -> list[str]:
        """List the extra's requirements, unless some of them are not known."""
        listed = texts(self._in_extra)
        is_whole = isinstance(self._in_extra, str) or listed == self._in_extra
        return listed if is_whole and len(parsed(listed)) == len(listed) else []

    def requirements(self, *, with_extra: bool = True) -> list[Requirement]:
        """List what the first column would install, as far as that can be told."""
        lists = [
            table(self.pyproject, "project").get("dependencies"),
            survey.section(self.root / "setup.cfg", "options").get("install_requires"),
            self._setup.argument("install_requires"),
            poetry.requirements(table(self._poetry, "dependencies"))[0],
            self.copied,
            self._in_extra if with_extra else None,
        ]
        found = parsed(text for listed in lists for text in texts(listed))
        found += self._read(self._readable)
        return [one for one in found if _applies(one)]

    def locked(self) -> list[Requirement]:
        return list(filter(_applies, self._read([f"-c {self.lock}"] if self.lock else [])))

    def names(self, package: str) -> bool:
        """Whether it is required, even if only on a branch of setup.py, or by another extra."""
        mention = re.compile(rf"""["']{package}\s*[<>=~!;\["']""")
        scripts = self.script + survey.text_of(self.root / "pyproject.toml")
        return bool(named(package, self.requirements()) or mention.search(scripts))

    def _read(self, entries: list[str]) -> list[Requirement]:
        if not entries:
            return []
        found = Declarations(Step(packages=entries), self.root)
        return [*found.requirements, *found.constraints]

    def _extras(self) -> dict[str, Any]:
        dynamic = table(self.pyproject, "tool", "setuptools", "dynamic", "optional-dependencies")
        return {
            **dict.fromkeys([*dynamic, *table(self._poetry, "extras")]),
            **survey.section(self.root / "setup.cfg", "options.extras_require"),
            **table(self._setup.argument("extras_require")),
            **table(self.pyproject, "project", "optional-dependencies"),
        }

    def _poetry_lists(self) -> dict[str, Any]:
        """Poetry installs dev beside test, and projects split their tools between the two."""
        listed = {} if self.is_package else table(self._poetry, "dependencies")
        listed = listed | table(self._poetry, "dev-dependencies")
        for group in reversed(FOR_TESTS):
            listed |= table(self._poetry, "group", group, "dependencies")
        return listed

    def _other_tools_lists(self) -> list[str]:
        tools = table(self.pyproject, "tool")
        pdm, hatch = table(tools, "pdm", "dev-dependencies"), table(tools, "hatch", "envs")
        lists = [
            table(tools, "uv").get("dev-dependencies"),
            pdm.get(_name_for_tests(pdm)),
            table(hatch, _name_for_tests(hatch) or "hatch-test").get("dependencies"),
            self._setup.argument("tests_require"),
        ]
        return [str(one) for listed in lists for one in parsed(texts(listed))]


def parsed(entries: Iterable[str]) -> list[Requirement]:
    """Keep the entries that are requirements."""
    found = []
    for entry in entries:
        with contextlib.suppress(InvalidRequirement):
            found.append(Requirement(entry))
    return found


def _applies(requirement: Requirement) -> bool:
    """Columns run on Linux, wherever `init` does."""
    linux = {"sys_platform": "linux", "platform_system": "Linux", "os_name": "posix", "extra": ""}
    with contextlib.suppress(ValueError, KeyError):
        return not requirement.marker or requirement.marker.evaluate(linux)
    return False


def _requirement_files() -> Iterator[str]:
    """Yield the usual names of requirement files, best first."""
    yield "requirements.txt"
    for word in FOR_TESTS:
        yield from (f"requirements-{word}.txt", f"requirements_{word}.txt")
        yield from (f"requirements/{word}.txt", f"{word}-requirements.txt")
        yield f"{word}/requirements.txt"


def _name_for_tests(groups: dict[str, Any]) -> str:
    """Pick the extra or dependency group that is meant for tests, if there is one."""
    return next((name for name in FOR_TESTS if name in groups), "")
