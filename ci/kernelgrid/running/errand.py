"""What the host asks of kernelgrid in a container. It travels in a folder that both can see."""

from __future__ import annotations

import pickle
from dataclasses import dataclass
from enum import Enum
from pathlib import Path
from typing import Any, cast

from kernelgrid.base.errors import Error, Exit
from kernelgrid.base.files import write_all, writing
from kernelgrid.config.project import Project
from kernelgrid.running.request import Request


class Task(Enum):
    RUN = "run"
    INSTALL = "install"
    HAND_BACK = "hand back"  # only give the files that root has left to their owner


@dataclass(frozen=True)
class Errand:
    task: Task
    project: Project
    request: Request
    written: list[Path]  # the host's folders that the container may have written to
    is_verbose: bool

    def send(self, folder: Path) -> None:
        with writing(folder), (folder / "errand").open("wb") as file:
            _Pickler(file, protocol=5).dump(self)

    @staticmethod
    def receive(folder: Path) -> Errand:
        return cast(Errand, pickle.loads((folder / "errand").read_bytes()))


def answer(folder: Path, error: Error | None) -> None:
    """Tell the host that the errand has ended in order, with this error or none."""
    write_all({folder / "answer": f"{error.code:d} {error}" if error else ""})


def is_answered(folder: Path) -> bool:
    return (folder / "answer").exists()


def raise_its_error(folder: Path) -> None:
    """Raise the answer's error, if any. It is plain text: a container's pickle is not trusted."""
    code, _, message = (folder / "answer").read_text(errors="replace").partition(" ")
    if message:
        error = Error(message)
        error.code = Exit(int(code))
        raise error


class _Pickler(pickle.Pickler):
    def reducer_override(self, value: Any) -> Any:
        # The two sides may have different Pythons, and 3.13 moved pathlib's classes.
        return (_path, (str(value),)) if isinstance(value, Path) else NotImplemented


def _path(text: str) -> Path:
    return Path(text)
