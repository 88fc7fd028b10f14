"""The journal: a file of JSON lines for each suite, and the only source of truth about a run.

Any number of processes append to it, each event in one write, as it happens. Text is masked and
clipped on its way in, and never again.
"""

from __future__ import annotations

import contextlib
import errno
import os
from collections.abc import Iterator
from dataclasses import replace
from json import JSONEncoder, loads
from pathlib import Path
from typing import Any

from kernelgrid.base.errors import WriteError
from kernelgrid.base.files import writing
from kernelgrid.base.plain_data import from_plain, to_plain
from kernelgrid.base.redact import Redactor
from kernelgrid.base.syscalls import real
from kernelgrid.base.text import MESSAGE_CAP, OUTPUT_CAP, clip
from kernelgrid.protocol.events import Busy, Event, Finished

ENVIRONMENT = "_environment"  # the journal of what belongs to no suite; none can have this name

_EVENTS = {kind.__name__: kind for kind in Event.__subclasses__()}
_ENCODER = JSONEncoder(default=to_plain, check_circular=False)
# The fields of events that hold free text, with the most that is kept of each.
_TEXT_FIELDS = {
    **dict.fromkeys(("error", "reason", "text"), MESSAGE_CAP),
    **dict.fromkeys(("output", "stdout", "stderr"), OUTPUT_CAP),
    "case": MESSAGE_CAP // 3,  # so that it stays whole in the tail of a clipped message
}


class Journal:
    """An open journal, to append to and to follow."""

    def __init__(self, path: str | Path, redactor: Redactor | None = None) -> None:
        """Without a `redactor`, the secrets are those among this process's variables."""
        self.redactor = redactor or Redactor(os.environ)
        self._path = Path(os.path.realpath(path))
        with writing(self._path):
            self._fd = os.open(path, os.O_RDWR | os.O_APPEND | os.O_CREAT, 0o666)
        self._offset = 0

    @property
    def address(self) -> str:
        """A path by which other processes can open it, even after a test has deleted it."""
        return f"{os.path.realpath('/proc/self')}/fd/{self._fd}"

    def add(self, event: Event) -> None:
        # The first newline keeps a torn line from spoiling this one.
        line = f"\n{encode(self._captured(event))}\n".encode()
        try:
            if real.write(self._fd, line) < len(line):
                raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
        except OSError as error:
            raise WriteError(self._path, error) from None

    def new_events(self) -> list[Event]:
        """What has been appended since the last call."""
        size = os.fstat(self._fd).st_size
        data = os.pread(self._fd, size - self._offset, self._offset)
        whole_lines = data[: data.rfind(b"\n") + 1]
        self._offset += len(whole_lines)
        return list(map(decode, entries(whole_lines)))

    def skip_to_end(self) -> None:
        self._offset = os.fstat(self._fd).st_size

    def rewind(self) -> None:
        self._offset = 0

    def close(self) -> None:
        os.close(self._fd)

    def _captured(self, event: Event) -> Event:
        if isinstance(event, Busy):  # the commonest, and without text
            return event
        if isinstance(event, Finished):
            attempt = event.attempt.captured(self.redactor)
            if attempt is event.attempt and not event.earlier:
                return event
            earlier = tuple(one.captured(self.redactor) for one in event.earlier)
            return replace(event, attempt=attempt, earlier=earlier)
        texts: dict[str, Any] = {
            name: clip(text, _TEXT_FIELDS[name], self.redactor)
            for name, text in vars(event).items()
            if name in _TEXT_FIELDS
        }
        return replace(event, **texts) if texts else event


def encode(event: Event) -> str:
    return _ENCODER.encode({"event": type(event).__name__, **to_plain(event)})


def decode(entry: dict[str, Any]) -> Event:
    fields = dict(entry)
    return from_plain(_EVENTS[fields.pop("event")], fields)


def entries(data: bytes) -> Iterator[dict[str, Any]]:
    """The JSON of each line, but for those that a full disk or a power cut has torn."""
    for line in filter(None, data.split(b"\n")):
        with contextlib.suppress(ValueError):
            yield loads(line.decode())
