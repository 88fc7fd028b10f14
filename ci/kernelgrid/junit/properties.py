"""Our JUnit XML is standard enough for any viewer. All else is in properties, as coded here."""

from __future__ import annotations

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields, replace
from typing import Any, TypeVar

from kernelgrid.base.errors import UsageError
from kernelgrid.base.plain_data import from_plain, to_plain
from kernelgrid.junit.bare_passes import only_at
from kernelgrid.junit.parse import NotJUnit
from kernelgrid.junit.type_check import check_type
from kernelgrid.model.census import Census
from kernelgrid.model.facts import NO_FACTS, Facts, Scale
from kernelgrid.model.locations import Location
from kernelgrid.model.results import Attempt, Result
from kernelgrid.model.runs import Run
from kernelgrid.model.shards import Cases, Shard
from kernelgrid.model.words import Evidence, Proof, State, Status

T = TypeVar("T")

FORMAT = 1
PREFIX = "kernelgrid."
# The suite that holds an environment's state when no real suite does. It has no results.
STATE_SUITE = "_environment"

_RUN_TEXTS = (
    "reason",
    "started",
    "commit",
    "edits",
    "template",
    "vendor",
    "chip",
    "driver",
    "command",
    "setup",
    "split",
)
_LISTED = "known"  # the status that a result had before expected.toml applied


@dataclass(frozen=True)
class Heading:
    """What a <testsuite> of ours says about itself."""

    suite: str
    runs: Sequence[Run]  # the last one first
    listed: Sequence[str] = ()  # all suites that were written with it


def encode_heading(heading: Heading) -> dict[str, str]:
    run, *others = heading.runs
    ours = {
        "format": str(FORMAT),
        "env": run.env,
        "suite": heading.suite,
        "sdk": " ".join(run.sdk),
        "state": run.state.value,
        "evidence": run.evidence.value,
        "run": run.id,
        **{name: getattr(run, name) for name in _RUN_TEXTS},
        "partial": "true" if run.is_partial else "",
        "not-selected": _json(run.not_selected),
        "scripts": _json(run.scripts),
        "needs-proof": "true" if run.needs_proof else "",
        "cases": _json(to_plain(run.cases)),
        "census": _json(run.census),
        **{f"axis.{name}": value for name, value in run.axes.items()},
        **{f"version.{package}": version for package, version in run.versions.items()},
        "suites": _json(heading.listed),
        "runs": _json([_differences(other, run) for other in others]),
    }
    if run.shard.count > 1:
        ours[f"shard.{run.shard}"] = run.id
    return _with_prefix(ours)


def decode_heading(properties: Mapping[str, str]) -> Heading:
    ours = _under(PREFIX, properties)
    if ours["format"] != str(FORMAT):
        raise NotJUnit(f"it has format {ours['format']}, which needs a newer kernelgrid")
    texts: dict[str, Any] = {name: ours.get(name, "") for name in _RUN_TEXTS}
    run = Run(
        ours.get("env") or "unnamed",
        id=ours.get("run", ""),
        state=State(ours.get("state", State.RAN)),
        evidence=Evidence(ours.get("evidence", Evidence.UNVERIFIED)),
        axes=_under("axis.", ours),
        sdk=tuple(ours.get("sdk", "").split()),
        versions=_under("version.", ours),
        is_partial=bool(ours.get("partial")),
        not_selected=tuple(map(str, json.loads(ours.get("not-selected", "[]")))),
        scripts=tuple(map(str, json.loads(ours.get("scripts", "[]")))),
        needs_proof=bool(ours.get("needs-proof")),
        cases=_rebuilt(Cases, json.loads(ours.get("cases", "{}"))),
        census=_rebuilt(dict[str, Census], json.loads(ours.get("census", "{}"))),
        **texts,
    )
    runs = _of_each_shard(run, _under("shard.", ours)) or [run]
    for differences in json.loads(ours.get("runs", "[]")):
        other = _rebuilt(Run, {"env": run.env, **differences})
        runs.append(replace(runs[0], **{name: getattr(other, name) for name in differences}))
    listed = list(map(str, json.loads(ours.get("suites", "[]"))))
    return Heading(ours.get("suite") or "tests", runs, listed)


def _differences(run: Run, other: Run) -> dict[str, object]:
    names = (field.name for field in fields(Run))
    return {
        name: getattr(run, name) for name in names if getattr(run, name) != getattr(other, name)
    }


def _of_each_shard(run: Run, ids: Mapping[str, str]) -> list[Run]:
    """The first release listed all shards of a merged column, under one heading."""
    try:
        runs = [replace(run, id=id, shard=Shard.parse(shard)) for shard, id in ids.items()]
    except UsageError as error:
        raise ValueError(error) from None
    runs.sort(key=lambda one: one.id != run.id)
    # All that is known of the others' time is that they came first.
    return runs[:1] + [replace(one, started=one.started[:-1]) for one in runs[1:]]


def encode_result(result: Result, last_run: Run, *, has_element: bool) -> dict[str, str]:
    """`has_element` says that a <failure> or the like holds the status and the message."""
    facts = result.facts
    has_facts = facts.scales or facts.evidence or facts.proof or facts.kernels or facts.op
    if result.is_plain_pass and not has_facts and result.run.id == last_run.id:
        return {}
    properties = {
        name: text for name, text in result.facts.properties.items() if not name.startswith(PREFIX)
    }
    ours = {
        "attempts": _json(result.attempts),
        "scales": _json(result.facts.scales),
        "evidence": result.facts.evidence or "",
        "proof": result.facts.proof or "",
        "kernels": _json(result.facts.kernels),
        "op": result.facts.op,
        "listed": result.listed_status or "",
        "quarantined": "true" if result.is_quarantined else "",
    }
    if result.is_not_selected:
        ours["last-status"] = result.status
        ours["last-texts"] = _json([result.message, result.details])
    elif not has_element:
        ours["status"] = "" if result.status is Status.PASSED else result.status
        ours["message"], ours["details"] = result.message, result.details
    properties |= _with_prefix(ours)
    if result.listed_status:
        properties.setdefault(_LISTED, result.listed_status)
    if result.run.id != last_run.id:
        properties[f"{PREFIX}run"] = result.run.id
    return properties


def decode_result(outcome: Attempt, run: Run, location: Location | None = None) -> Result:
    """`outcome` is the <testcase> as any reader would take it."""
    ours = _under(PREFIX, outcome.facts.properties)
    own = {
        name: text for name, text in outcome.facts.properties.items() if not name.startswith(PREFIX)
    }
    if "last-status" in ours:  # it is written as a skip, so that no viewer takes it for new
        message, details = map(str, json.loads(ours["last-texts"]))
        status = Status(ours["last-status"])
        outcome = replace(outcome, status=status, message=message, details=details)
    listed = ours.get("listed")
    if outcome.status in (Status.XFAILED, Status.XPASSED) and own.get(_LISTED) in tuple(Status):
        listed = listed or own[_LISTED]  # all that the first release wrote
    if listed and own.get(_LISTED) == listed:
        del own[_LISTED]
    facts = Facts.of(own)
    if "scales" in ours or "evidence" in ours:
        facts |= Facts(
            scales=_rebuilt(dict[str, Scale], json.loads(ours.get("scales", "{}"))),
            evidence=Evidence(ours["evidence"]) if "evidence" in ours else None,
            proof=Proof(ours["proof"]) if "proof" in ours else None,
            kernels=tuple(map(str, json.loads(ours.get("kernels", "[]")))),
        )
    if location and facts is NO_FACTS and "op" not in ours:
        facts = only_at(location)
    elif location or "op" in ours:
        facts = replace(facts, location=location, op=ours.get("op", ""))
    is_flaky = outcome.status is Status.PASSED and ours.get("status") == Status.FLAKY
    return Result(
        Status.FLAKY if is_flaky else outcome.status,
        ours.get("message", outcome.message),
        ours.get("details", outcome.details),
        outcome.output,
        outcome.seconds,
        facts,
        run,
        _rebuilt(tuple[Attempt, ...], json.loads(ours["attempts"])) if "attempts" in ours else (),
        Status(listed) if listed else None,
        is_quarantined="quarantined" in ours,
    )


def _rebuilt(kind: type[T], data: object) -> T:
    value = from_plain(kind, data)
    check_type(kind, value)
    return value


def _json(value: object) -> str:
    return json.dumps(value, default=to_plain) if value else ""


def _with_prefix(values: Mapping[str, str]) -> dict[str, str]:
    return {PREFIX + name: str(text) for name, text in values.items() if text}


def _under(prefix: str, values: Mapping[str, str]) -> dict[str, str]:
    return {
        name.removeprefix(prefix): text for name, text in values.items() if name.startswith(prefix)
    }
