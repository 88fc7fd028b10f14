"""Shows a run as it goes: live bars on a terminal, plain lines in a log."""

from __future__ import annotations

import time
from collections import Counter
from dataclasses import dataclass

from rich.progress import BarColumn, MofNCompleteColumn, Progress, TaskID, TextColumn
from rich.text import Text

from kernelgrid.matrix.cell import Cell, Kind
from kernelgrid.model.results import Result
from kernelgrid.model.test_ids import full_name
from kernelgrid.model.words import Evidence
from kernelgrid.protocol import events
from kernelgrid.protocol.ledger import SuiteLedger
from kernelgrid.views.console import console, counts

_HEARTBEAT = 30  # seconds between lines for a suite that has nothing else to say in a log


@dataclass
class _Running:
    ledger: SuiteLedger
    task: TaskID
    current: str = ""


class Display:
    """A run's listener. With `echo`, it also shows what pytest has printed."""

    def __init__(self, env: str, *, echo: bool) -> None:
        self._env = env
        self._echo = echo
        self._running: dict[str, _Running] = {}
        self._remarks: set[str] = set()
        self._last_heartbeat = time.monotonic()
        self._bars = Progress(
            TextColumn("{task.description}", markup=False),
            BarColumn(20),
            MofNCompleteColumn(),
            TextColumn("{task.fields[current]}", style="dim", markup=False),
            console=console(),
            transient=True,
            auto_refresh=False,
            redirect_stdout=False,
            redirect_stderr=False,
            disable=not console().is_terminal,
        )

    def __enter__(self) -> Display:
        return self

    def __exit__(self, *_: object) -> None:
        if self._bars.live.is_started:
            self._bars.stop()

    def say(self, message: str | Text) -> None:
        console().print(Text.assemble((f"{self._env}: ", "cyan"), message), soft_wrap=True)

    def hear(self, event: events.Event, suite: SuiteLedger | None) -> None:
        if isinstance(event, events.Waiting):
            self.say(f"waiting for {event.what} that another run holds")
        if not suite:
            return
        match event:
            case events.Started():
                self._begin(suite)
            case events.Remarked():
                self._show_remarks(suite)
            case events.Busy() if event.step.test:
                self._running[suite.name].current = event.step.test
            case events.Finished(is_rerun=False):
                status = suite.known.apply(suite.name, event.test, Result.of(event.attempt)).status
                if status.is_bad:
                    self.say(
                        Text.assemble((str(status), "red"), " ", full_name(suite.name, event.test))
                    )
            case events.Done():
                self._end(suite, event)

    def tick(self) -> None:
        is_due = time.monotonic() - self._last_heartbeat > _HEARTBEAT
        for name, running in self._running.items():
            done = len(running.ledger.tries)
            total = max(done, len(running.ledger.collected)) or None
            repeats = len(running.ledger.repeats)
            label = f"{name}, repeat {repeats + 1}" if repeats else name
            self._bars.update(
                running.task,
                description=label,
                completed=done,
                total=total,
                current=running.current[-40:],
            )
            if is_due and self._bars.disable:
                self.say(f"{label}: {done} of {total or '?'} done, at {running.current or 'start'}")
        if is_due:
            self._last_heartbeat = time.monotonic()
        self._bars.refresh()

    def _begin(self, suite: SuiteLedger) -> None:
        self._bars.start()
        task = self._bars.add_task(suite.name, total=None, current="")
        self._running[suite.name] = _Running(suite, task)
        if self._bars.disable:
            self.say(f"{suite.name}: started")

    def _show_remarks(self, suite: SuiteLedger) -> None:
        for remark in suite.remarks:
            if remark not in self._remarks:
                self._remarks.add(remark)
                self.say(remark)

    def _end(self, suite: SuiteLedger, done: events.Done) -> None:
        if suite.name in self._running:
            self._bars.remove_task(self._running.pop(suite.name).task)
        if self._echo and done.output:
            console().print(done.output.rstrip(), soft_wrap=True)
        results = suite.results().values()
        cell = Cell(Counter(Kind(result.status, Evidence.HOST, False) for result in results))
        summary = counts(cell, Evidence.HOST) or "no tests"
        self.say(Text.assemble(f"{suite.name}: ", summary, f" in {done.seconds:.1f} s"))
