"""Asks uv which releases of a package a step could install.

uv has no command that lists them. But it alone knows all its settings, so it is asked again and
again for the best release that it has not named yet.
"""

from __future__ import annotations

import contextlib
import os
import re
import sys
import tempfile

from packaging.version import InvalidVersion, Version

from kernelgrid.config.schema import Env
from kernelgrid.environments.arguments import words_of
from kernelgrid.environments.declarations import Declarations
from kernelgrid.environments.environment import secrets_of
from kernelgrid.environments.installer import CONNECTS
from kernelgrid.environments.pip_settings import PipSettings
from kernelgrid.environments.uv_process import Outcome, Uv
from kernelgrid.model.words import CannotRun, State

_SAYS_WHERE = (*CONNECTS, "-f", "--exclude-newer", "--exclude-newer-package", "--torch-backend")
_UNBOUND = {"UV_CONSTRAINT": "", "UV_OVERRIDE": "", "UV_RESOLUTION": "highest"}


class Offers:
    """What one step finds of the package `name`, from `old` to `new`."""

    def __init__(self, env: Env, step: Declarations, name: str, old: Version, new: Version) -> None:
        self._step = step
        self._name = name
        self._old, self._new = Version(old.public), Version(new.public)
        self._uv = Uv(step.root, secrets_of(env))
        self._settings = PipSettings(os.environ)
        self._variables = self._settings.variables | step.step.env
        self._takes_previews = old.is_prerelease or new.is_prerelease or self._allows_previews()
        self.warnings: list[str] = []

    def versions(self) -> set[Version]:
        """Like the installer, it does without an index that cannot be reached."""
        vendor = self._step.step.index
        if self._settings.no_index or self._step.has("--no-index"):
            return self._walk(["--no-index"])
        if vendor:
            try:
                return self._from_vendor(vendor)
            except CannotRun as why:
                self._warn("the step's index", why)
        try:
            return self._walk([])
        except CannotRun as why:
            self._warn("any index", why)
        return self._walk(["--no-index"])

    def _from_vendor(self, index: str) -> set[Version]:
        if not self._settings.has_own_index and not self._step.has("-i"):
            # PyPI may hold a stranger's package under a vendor's name.
            found = self._walk([], {"UV_DEFAULT_INDEX": index})
            if {self._old, self._new} <= {Version(version.public) for version in found}:
                return found
        return self._walk(["--index", index])

    def _warn(self, source: str, why: CannotRun) -> None:
        failure = " ".join(why.reason.split())[:300]
        self.warnings.append(f"warning: releases are listed without {source}: {failure}")

    def _allows_previews(self) -> bool:
        said = {"--pre", "--prerelease=allow"}.intersection(words_of(self._step.arguments))
        return bool(said) or self._variables.get("UV_PRERELEASE") == "allow"

    def _walk(self, options: list[str], variables: dict[str, str] | None = None) -> set[Version]:
        found: set[Version] = set()
        refresh = [f"--refresh-package={self._name}"]
        while True:
            bounds = [f">={self._old}", f"<={self._new}", *(f"!={one}" for one in sorted(found))]
            outcome = self._ask([*options, *refresh, self._name + ",".join(bounds)], variables)
            is_offline = "cannot be used with `--refresh`" in outcome.error
            refresh = []
            if is_offline:
                continue
            if outcome.error and "No solution found" not in outcome.error:
                raise CannotRun(State.INSTALL_FAILED, outcome.error)
            if not (more := self._named_in(outcome) - found):
                return found
            found |= more

    def _ask(self, words: list[str], variables: dict[str, str] | None) -> Outcome:
        step = self._step
        options = words_of(one for one in step.arguments if one.option in _SAYS_WHERE)
        options += [f"--find-links={folder}" for folder in step.links]
        own = [one.value for one in step.arguments if one.option == "-i"]
        for index in step.indexes:
            options.append(f"--default-index={index}" if index in own else f"--index={index}")
        ours = {
            "UV_INDEX_STRATEGY": step.step.env.get("UV_INDEX_STRATEGY", "unsafe-best-match"),
            "UV_PRERELEASE": "allow" if self._takes_previews else "disallow",
        }
        with tempfile.TemporaryDirectory() as empty:
            command = ["pip", "install", "--dry-run", "--no-deps", "--target", empty]
            command += ["--python", sys.executable, *options, *words]
            return self._uv.run(command, self._variables | _UNBOUND | ours | (variables or {}))

    def _named_in(self, outcome: Outcome) -> set[Version]:
        """uv's choice; or those that it says it cannot choose, such as a yanked release."""
        named = set()
        pattern = rf"(?<![\w.-]){re.escape(self._name)}((?:[<>=]=?[\w.!+]+,?)+)"
        for bounds in re.findall(pattern, outcome.output):
            for text in re.findall(r"=([\w.!+]*\w)", bounds):
                with contextlib.suppress(InvalidVersion):
                    named.add(Version(text))
        if outcome.error:
            named -= {self._old, self._new}  # the question's own bounds
        return {
            version
            for version in named
            if self._old <= Version(version.public) <= self._new
            and (self._takes_previews or not version.is_prerelease)
        }
