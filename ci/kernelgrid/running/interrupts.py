"""Turns the signals that end a run into one exception, at a point where it can be handled."""

from __future__ import annotations

import contextlib
import signal
from collections.abc import Iterator

from kernelgrid.base.errors import Interrupted

_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)


class Interrupts:
    """Signals wait while results are being saved, and only the first one counts."""

    def __init__(self) -> None:
        self.number = 0
        self._may_raise = False

    def __enter__(self) -> Interrupts:
        self._before = {number: signal.getsignal(number) for number in _SIGNALS}
        for number, handler in self._before.items():
            if number != signal.SIGHUP or handler != signal.SIG_IGN:  # as under nohup
                signal.signal(number, self._handle)
        return self

    def __exit__(self, *_: object) -> None:
        for number, handler in self._before.items():
            signal.signal(number, handler)
        if self.number:
            raise Interrupted(self.number) from None

    @contextlib.contextmanager
    def allowed(self) -> Iterator[None]:
        self._may_raise = True
        try:
            self._raise_if_due()
            yield
        finally:
            self._may_raise = False

    def _handle(self, number: int, _: object) -> None:
        self.number = self.number or number
        self._raise_if_due()

    def _raise_if_due(self) -> None:
        if self.number and self._may_raise:
            self._may_raise = False
            raise Interrupted(self.number)
