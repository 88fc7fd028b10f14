"""Shows a run as it goes: live bars on a terminal, plain lines in a log."""

from __future__ import annotations

import time
from collections.abc import Mapping

from rich.progress import BarColumn, MofNCompleteColumn, Progress, TaskID, TextColumn
from rich.text import Text

from kernelgrid.matrix.matrix import Cell
from kernelgrid.model.known_failures import Known, judge
from kernelgrid.model.results import Result
from kernelgrid.protocol.journal import Event, Ledger
from kernelgrid.views.console import console, counts

_HEARTBEAT = 30  # seconds between lines for a suite that has nothing else to say in a log


def say(env: str, message: str | Text) -> None:
    console().print(Text.assemble((f"{env}: ", "cyan"), message), soft_wrap=True)


class Display:
    def __init__(self, env: str, ledgers: Mapping[str, Ledger], known: list[Known], echo: bool):
        self._env = env
        self._ledgers = ledgers
        self._known = known
        self._echo = echo
        self._current: dict[str, str] = {}
        self._tasks: dict[str, TaskID] = {}
        self._last_heartbeat = time.monotonic()
        self.bars = Progress(
            TextColumn("{task.description}", markup=False),
            BarColumn(20),
            MofNCompleteColumn(),
            TextColumn("{task.fields[current]}", style="dim", markup=False),
            console=console(),
            transient=True,
            auto_refresh=False,
            disable=not console().is_terminal,
        )

    def update(self) -> None:
        for suite, ledger in self._ledgers.items():
            for event in ledger.update():
                self._show(suite, ledger, event)
        is_due = time.monotonic() - self._last_heartbeat > _HEARTBEAT
        for suite, task in self._tasks.items():
            ledger, current = self._ledgers[suite], self._current.get(suite, "")
            done = len(ledger.results)
            total = max(done, len(ledger.collected)) or None
            self.bars.update(task, completed=done, total=total, current=current[-40:])
            if is_due and self.bars.disable:
                say(self._env, f"{suite}: {done} of {total or '?'} done, at {current or 'start'}")
        if is_due:
            self._last_heartbeat = time.monotonic()
        self.bars.refresh()

    def _show(self, suite: str, ledger: Ledger, event: Event) -> None:
        match event["event"]:
            case "waiting":
                say(self._env, f"waiting for {event['what']} that another run holds")
            case "started":
                self._tasks[suite] = self.bars.add_task(suite, total=None, current="")
                if self.bars.disable:
                    say(self._env, f"{suite}: started")
            case "busy" if event["step"]["test"]:
                self._current[suite] = event["step"]["test"]
            case "result":
                result = judge(self._known, suite, event["test"], Result(**event["result"]))
                if result.bad:
                    line = Text.assemble((result.status, "red"), f" {suite}::{event['test']}")
                    say(self._env, line)
            case "done":
                if suite in self._tasks:
                    self.bars.remove_task(self._tasks.pop(suite))
                if self._echo and event.get("output"):
                    console().print(event["output"].rstrip(), soft_wrap=True)
                cell = Cell()
                for test, result in ledger.final_results("").items():
                    cell.counts[judge(self._known, suite, test, result).status] += 1
                seconds = f" in {event.get('seconds', 0):.1f} s"
                say(self._env, Text.assemble(f"{suite}: ", counts(cell) or "no tests", seconds))
