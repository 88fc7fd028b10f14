"""Translates the first release's journal, which had no format number, into today's events."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Iterator
from typing import Any

from kernelgrid.model.facts import Facts
from kernelgrid.model.known_failures import Known
from kernelgrid.model.results import Attempt
from kernelgrid.model.runs import Run
from kernelgrid.model.scope import Scope
from kernelgrid.model.shards import Shard
from kernelgrid.model.words import Evidence, State, Status
from kernelgrid.protocol import events

_Entry = dict[str, Any]
_ATTEMPT_FIELDS = ("message", "details", "output", "seconds")
_TEXTS = ("reason", "started", "commit", "vendor", "chip", "driver", "command", "setup", "split")


def is_heading(entry: _Entry) -> bool:
    return entry.get("event") == "column" and "planned" in entry.get("fields", ())


def events_of(entries: Iterable[_Entry]) -> Iterator[events.Event]:
    """For the environment's journal or a suite's."""
    column: _Entry = {}
    tries: Counter[str] = Counter()
    for entry in entries:
        match entry["event"]:
            case "column":
                column |= entry["fields"]
                if is_heading(entry):
                    yield events.Opened(
                        1, _run(column), tuple(column["planned"]), tuple(column["keep"])
                    )
                yield events.Described(_run(column), tuple(map(_known, column.get("known", ()))))
            case "collected" if entry["first"]:
                yield events.Collected(tuple(entry["tests"]), _scope(entry))
            case "result":
                # It took any second result for a retry.
                yield events.Finished(
                    entry["test"], _attempt(entry["result"]), tries[entry["test"]]
                )
                tries[entry["test"]] += 1
            case "stopped":
                yield events.Stopped(entry["reason"])
            case "done":
                yield events.Done()


def _run(column: _Entry) -> Run:
    return Run(
        column["name"],
        id=column["run"],
        state=State(column["state"]),
        evidence=Evidence(column["evidence"]),
        sdk=tuple(column["sdk"]),
        versions=column["versions"],
        shard=Shard.parse(next(iter(column["shards"]), "1/1")),
        is_partial=bool(column["partial"]),
        **{name: column[name] for name in _TEXTS},
    )


def _known(entry: _Entry) -> Known:
    return Known(entry["test"], Status(entry["status"]), entry["reason"], entry["message"])


def _scope(entry: _Entry) -> Scope:
    """It kept too little to prove that a test is gone."""
    is_partial = bool(entry["deselected"] or entry["skips_files"])
    return Scope(is_narrowed=True, is_partial=is_partial, searched_everywhere=False)


def _attempt(result: _Entry) -> Attempt:
    kept = {name: result[name] for name in _ATTEMPT_FIELDS if name in result}
    return Attempt(Status(result["status"]), facts=Facts.of(result.get("properties", {})), **kept)
