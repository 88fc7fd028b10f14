"""Finds out whether an index refuses us. uv would move on to the next one without a word."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from pathlib import Path

from kernelgrid.environments.pip_settings import SOURCES
from kernelgrid.environments.uv_process import Uv
from kernelgrid.model.words import CannotRun, State

_UNAUTHORIZED = "401 Unauthorized"
_FORBIDDEN = "403 Forbidden"


class Refusals:
    """`options` and `variables` are a step's, as far as they tell uv how to connect."""

    def __init__(
        self, uv: Uv, python: Path, options: Sequence[str], variables: Mapping[str, str]
    ) -> None:
        self._uv = uv
        self._command = ["pip", "install", "--python", str(python), "--dry-run", *options]
        self._variables = {name: value for name, value in variables.items() if name not in SOURCES}

    def check(self, index: str, names: Sequence[str], *, must_serve: bool) -> list[str]:
        """Raise CannotRun if the index refuses us; else return warnings.

        A bucket answers 403 for a name that it lacks. So that counts as a refusal only where
        the index `must_serve` one of `names`, and answers 403 for them all.
        """
        if not re.match(r"([\w-]+=)?https?://", index):
            return []
        shown = self._uv.redactor.mask(re.sub(r"//[^/]*@", "//", index))
        forbidden = []
        for name in names or ["pip"]:
            answer = self._ask(index, name)
            if _UNAUTHORIZED in answer:
                raise _refused(shown, _UNAUTHORIZED)
            if _FORBIDDEN in answer:
                forbidden.append(name)
            elif "No solution found" not in answer:
                return []  # it cannot be reached, which the install will say
        if not names or not forbidden:
            return []
        if must_serve and len(forbidden) == len(names):
            raise _refused(shown, f"{_FORBIDDEN} for {', '.join(names)}")
        return [
            f"warning: the index {shown} answers {_FORBIDDEN} for {', '.join(forbidden)}, "
            "so other indexes are used for that"
        ]

    def _ask(self, index: str, name: str) -> str:
        """Ask this index alone, for a version that nobody has, so that nothing is fetched."""
        alone = {"UV_INDEX": index, "UV_DEFAULT_INDEX": index, "UV_INDEX_STRATEGY": "first-index"}
        unconstrained = {"UV_CONSTRAINT": "", "UV_OVERRIDE": "", "UV_HTTP_RETRIES": "0"}
        command = [*self._command, "--refresh-package", name, f"{name}==0.0.0.0.0.1"]
        return " ".join(
            self._uv.run(command, self._variables | alone | unconstrained).output.split()
        )


def _refused(index: str, answer: str) -> CannotRun:
    return CannotRun(
        State.INSTALL_FAILED,
        f"the index {index} refuses us: {answer}. Check its credentials, or stop naming it. "
        "No other index is tried, since it may have a stranger's package under the same name.",
    )
