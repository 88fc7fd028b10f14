"""Reads one <testcase>, in every dialect."""

from __future__ import annotations

from xml.etree.ElementTree import Element

from kernelgrid.base.text import MESSAGE_CAP, clip, last_lines, printable
from kernelgrid.model.facts import Facts
from kernelgrid.model.results import Attempt
from kernelgrid.model.words import Status

# Worst first.
_ELEMENTS = {"error": Status.ERROR, "failure": Status.FAILED, "skipped": Status.SKIPPED}
_NOT_RUN = ("notrun", "disabled", "skipped", "suppressed")
_FAILED = ("fail", "failed", "failure", "error")


def outcome_of(case: Element) -> Attempt:
    status, message, details = _by_children(case)
    if not status.is_bad:
        for word in (case.get("status", "").lower(), case.get("result", "").lower()):
            if word in _FAILED:
                status, message = Status.FAILED, word
            elif word in _NOT_RUN and status.is_good:
                status, message = Status.SKIPPED, word
    facts = Facts.of(properties_of(case))
    return Attempt(status, message, details, output_of(case), number(case.get("time")), facts)


def _by_children(case: Element) -> tuple[Status, str, str]:
    """The status, the message and the details."""
    verdict = verdict_of(case)
    if verdict is not None:
        failures = [part for part in case if part.tag in ("error", "failure")]
        message = message_of(verdict)
        return _status(case, verdict, message), message, _joined_details(failures or [verdict])
    if tries := [part for part in case if part.tag.startswith(("flaky", "rerun"))]:
        # Surefire's rerunFailure is a try that failed and was never made good.
        status = Status.FLAKY if tries[-1].tag.startswith("flaky") else Status.FAILED
        return status, message_of(tries[0]), _joined_details(tries)
    return Status.PASSED, "", ""


def _status(case: Element, verdict: Element, message: str) -> Status:
    if verdict.tag == "skipped" and "xfail" in verdict.get("type", "").lower():
        return Status.XFAILED
    if message.startswith("[XPASS(strict)]"):
        return Status.XPASSED
    if verdict.tag == "skipped" and _could_not_start(case, message):
        return Status.ERROR
    return _ELEMENTS[verdict.tag]


def is_from_ctest(case: Element) -> bool:
    return case.get("classname") == case.get("name") and "status" in case.attrib


def _could_not_start(case: Element, message: str) -> bool:
    """CTest fails such a test, for a missing file or a failed fixture, but writes a skip."""
    if is_from_ctest(case) and case.get("status") == "notrun" and message:
        return not message.startswith(("SKIP_", "Disabled"))
    return message == "Unable to find executable"


def _joined_details(verdicts: list[Element]) -> str:
    if len(verdicts) == 1:
        return clip(verdicts[0].text or "")
    return clip("\n\n".join(verdict.text or verdict.get("message", "") for verdict in verdicts))


def verdict_of(element: Element) -> Element | None:
    for tag in _ELEMENTS:
        child = element.find(tag)
        if child is not None:
            return child
    return None


def message_of(verdict: Element) -> str:
    return clip(verdict.get("message") or last_lines(verdict.text or ""), MESSAGE_CAP)


def output_of(element: Element) -> str:
    streams = (*element.findall("system-out"), *element.findall("system-err"))
    parts = [stream.text for stream in streams if stream.text]
    return clip("\n".join(parts)) if parts else ""


def properties_of(element: Element) -> dict[str, str]:
    properties = {}
    for group in element.findall("properties"):
        for entry in group:
            name, text = entry.get("name", ""), entry.get("value") or entry.text or ""
            is_ours = name.startswith("kernelgrid.")  # which may hold JSON, and must stay whole
            properties[printable(name)] = printable(text) if is_ours else clip(text)
    return properties


def number(text: str | None) -> float:
    """A duration or a count; 0 for anything else."""
    try:
        value = float(text or 0)
    except ValueError:
        return 0.0
    return value if 0 < value < 1e12 else 0.0
