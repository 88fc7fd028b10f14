"""An accelerator, as the machine describes it."""

from __future__ import annotations

from dataclasses import dataclass


@dataclass(frozen=True)
class Device:
    """What one process can be given: a GPU, a slice of one, or a core."""

    id: str  # as the vendor's variable takes it
    arch: str
    locks: tuple[str, ...]  # names that mean the same hardware to every process on the machine
    name: str = ""
    driver: str = ""

    @property
    def chip(self) -> str:
        return f"{self.arch} ({self.name})" if self.name else self.arch
