"""Installs the packages of one step: from local wheels if it can, and else from indexes."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from packaging.requirements import Requirement

from kernelgrid.config.schema import requirement
from kernelgrid.environments import lock_files
from kernelgrid.environments.arguments import Argument, words_of
from kernelgrid.environments.bases.overlay import Overlay
from kernelgrid.environments.declarations import Declarations
from kernelgrid.environments.pip_settings import PipSettings
from kernelgrid.environments.refusals import Refusals
from kernelgrid.environments.uv_process import Uv
from kernelgrid.model.words import CannotRun, State

ADDS_PACKAGES = ("", "-e", "-r", "--group", "--extra", "--all-extras", "--exact")
CONNECTS = (
    *("--cert", "--keyring-provider", "--allow-insecure-host", "--trusted-host"),
    *("--native-tls", "--system-certs", "--config-file", "--no-config", "--offline"),
)


class Installer:
    """`variables` go to uv, on top of the settings and the step's own."""

    def __init__(
        self,
        uv: Uv,
        python: Path,
        settings: PipSettings,
        step: Declarations,
        variables: Mapping[str, str],
        overlay: Overlay | None = None,
    ) -> None:
        self._overlay = overlay
        self._uv = uv
        self._python = python
        self._settings = settings
        self._step = step
        self._variables = {**settings.variables, **step.step.env, **variables}
        self.warnings: list[str] = []

    @property
    def options(self) -> list[str]:
        """The step's arguments, without those that say what to install."""
        return words_of(one for one in self._step.arguments if one.option not in ADDS_PACKAGES)

    def install(self, words: Sequence[str], refreshing: Sequence[str]) -> None:
        """`refreshing` has the options that tell uv which of its downloads to look at again."""
        with self._over_the_base():
            self._install(words, refreshing)

    def reinstall(self, packages: Sequence[Argument]) -> None:
        """Build and install these folders again, and change nothing else."""
        with self._over_the_base():
            self._reinstall(packages)

    @contextlib.contextmanager
    def _over_the_base(self) -> Iterator[None]:
        if not self._overlay:
            yield
            return
        plain = self._variables
        with self._overlay.installing(self._step, plain) as more:
            self._variables = plain | more
            try:
                yield
            finally:
                self._variables = plain

    def _install(self, words: Sequence[str], refreshing: Sequence[str]) -> None:
        error = self._attempt(*words, *refreshing, "--no-index")
        # Only uv knows whether one of its many settings makes it offline.
        if "cannot be used with `--refresh`" in error:
            refreshing = []
            error = self._attempt(*words, "--no-index")
        if not error:
            return
        if self._settings.no_index or self._step.has("--no-index"):
            raise CannotRun(State.INSTALL_FAILED, error)

        wanted = [pin for pin in self._wanted() if not pin.url]
        remote = [pin.name for pin in wanted if not self._take_local_wheel(pin, refreshing)]
        vendor = self._step.step.index
        # An empty index stands for the usual ones alone.
        if not vendor:
            order = [""]
        elif remote and not self._settings.has_own_index:
            order = [vendor, ""]  # PyPI may hold a stranger's package under a vendor's name
        else:
            order = ["", vendor]
        for index in dict.fromkeys([*self._step.indexes, *self._settings.extra_indexes]):
            self._check(index, remote[:1], must_serve=False)
        errors: dict[str, str] = {}
        for index in order:
            self._check(index, remote, must_serve=True)
            errors[index] = self._attempt(*words, *refreshing, index=index)
            if errors[index]:
                continue
            if errors.get(vendor):
                failure = " ".join(errors[vendor].split())[:300]
                self.warnings.append(f"warning: installed without the step's index: {failure}")
            return
        raise CannotRun(State.INSTALL_FAILED, errors[vendor])

    def _reinstall(self, packages: Sequence[Argument]) -> None:
        words = [*self.options, "--no-deps", *words_of(packages)]
        error = self._attempt(*words, "--no-index")
        # An isolated build may need an index for its tools. A fault in the source does not.
        if error and "No solution found" in error and not self._settings.no_index:
            error = self._attempt(*words, index=self._step.step.index)
            if error and self._step.step.index and "No solution found" in error:
                error = self._attempt(*words)
        if error:
            raise CannotRun(State.INSTALL_FAILED, error)

    def _wanted(self) -> list[Requirement]:
        """The step's requirements. Its files may list hundreds, so they count only with `index`."""
        if self._step.step.index:
            return self._step.requirements
        return [pin for pin in map(requirement, self._step.step.packages) if pin]

    def _take_local_wheel(self, pin: Requirement, refreshing: Sequence[str]) -> bool:
        return not self._attempt(*self.options, *refreshing, "--no-index", "--no-deps", str(pin))

    def _check(self, index: str, names: Sequence[str], *, must_serve: bool) -> None:
        options = words_of(one for one in self._step.arguments if one.option in CONNECTS)
        refusals = Refusals(self._uv, self._python, options, self._variables)
        self.warnings += refusals.check(index, names, must_serve=must_serve)

    def _attempt(self, *words: str, index: str = "") -> str:
        """Return what went wrong, if anything did."""
        command = ["pip", "install", "--python", str(self._python)]
        for word in words:
            # uv refuses a flag that is given twice.
            if word not in command or word not in ("--no-index", "--no-deps", "--refresh"):
                command.append(word)
        if index:
            command += ["--index", index]
        # Like pip, and unlike uv, look past the first index that knows a name.
        strategy = "unsafe-first-match" if index else "unsafe-best-match"
        strategy = self._step.step.env.get("UV_INDEX_STRATEGY", strategy)
        with lock_files.as_lists(command, self._step.root) as command:
            outcome = self._uv.run(command, self._variables | {"UV_INDEX_STRATEGY": strategy})
        self.warnings += outcome.warnings
        return outcome.error
