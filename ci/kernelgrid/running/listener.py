"""Whoever wants to hear of a run as it goes. The run itself prints nothing."""

from __future__ import annotations

from typing import Protocol

from kernelgrid.protocol.events import Event
from kernelgrid.protocol.ledger import SuiteLedger


class Listener(Protocol):
    def say(self, message: str) -> None:
        """Something is being done that may take a while, or the user should know something."""

    def hear(self, event: Event, suite: SuiteLedger | None) -> None:
        """An event has been journaled: in a suite's journal, or else in the environment's."""

    def tick(self) -> None:
        """Called several times a second while suites run."""
