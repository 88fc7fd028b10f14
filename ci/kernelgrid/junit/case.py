"""Reads one <testcase>, in every dialect. Its other tries, if any, are left to `tries`."""

from __future__ import annotations

import re
from xml.etree.ElementTree import Element

from kernelgrid.base.text import MESSAGE_CAP, clip, printable
from kernelgrid.junit import lit
from kernelgrid.junit.messages import message_of, reason_in
from kernelgrid.junit.numbers import seconds
from kernelgrid.junit.status_words import status_named
from kernelgrid.model.facts import Facts
from kernelgrid.model.results import Attempt
from kernelgrid.model.words import Status

# Worst first.
_ELEMENTS = {"error": Status.ERROR, "failure": Status.FAILED, "skipped": Status.SKIPPED}
# A plain <failure> does not tell these apart, so a word that does is believed.
_KINDS_OF_FAILURE = (Status.CRASHED, Status.TIMEOUT, Status.XPASSED)
_UNEXPECTED_PASS = ("[XPASS(strict)]", "Unexpected success", "Failed: Unexpected success")
_CATCH2_SIGNAL = re.compile(r"^SIG[A-Z]+ - .* signal$", re.MULTILINE)
_CATCH2_MAY_FAIL = "TEST_CASE tagged with !mayfail"  # also for !shouldfail
_LIT_NEVER_RAN = "User interrupt"  # also after --max-failures and --max-time


def outcome_of(case: Element, decimal_mark: str = "") -> Attempt:
    output = output_of(case)
    status, message, details = _by_children(case, output)
    for attribute in ("status", "result"):
        if word := case.get(attribute, "").strip():
            status, message = _by_word(word, status, message, output)
    time = seconds(case.get("time", ""), decimal_mark)
    return Attempt(status, message, details, output, time, Facts.of(properties_of(case)))


def _by_word(word: str, status: Status, message: str, output: str) -> tuple[Status, str]:
    """The status and the message, once a status word is heeded. It never makes them better."""
    named = status_named(word)
    if named is None:
        if not status.is_good:
            return status, message
        return Status.ERROR, clip(f"its status is {word!r}, which is no known word", MESSAGE_CAP)
    if status.is_bad:
        return (named if named in _KINDS_OF_FAILURE else status), message
    if named is Status.FAILED:
        return named, clip(reason_in(output) or word, MESSAGE_CAP)
    if named.is_bad or (status.is_good and named is not Status.PASSED):
        return named, printable(word)
    return status, message


def _by_children(case: Element, output: str) -> tuple[Status, str, str]:
    """The status, the message and the details."""
    verdict = verdict_of(case)
    if verdict is None or verdict.tag == "skipped":
        for part in case:  # such as <timeout>, or Catch2's <internalError>
            named = status_named(part.tag)
            if named and (named.is_bad or (verdict is None and named is not Status.PASSED)):
                return named, message_of(part) or part.tag, clip(part.text or "")
    if verdict is None:
        return Status.PASSED, "", ""
    if verdict.tag == "skipped":
        message = message_of(verdict)
        return _status_of_skip(case, verdict, message), message, clip(verdict.text or "")
    details = _joined_details([part for part in case if part.tag in ("error", "failure")])
    if "message" not in verdict.attrib and (from_lit := lit.failure_in(details)):
        return *from_lit, details
    message = message_of(verdict, output)
    return _status_of_failure(case, verdict, message, details), message, details


def _status_of_skip(case: Element, verdict: Element, message: str) -> Status:
    if "xfail" in verdict.get("type", "").lower():
        return Status.XFAILED
    if message == _LIT_NEVER_RAN:
        return Status.MISSING
    return Status.ERROR if _could_not_start(case, message) else Status.SKIPPED


def _status_of_failure(case: Element, verdict: Element, message: str, details: str) -> Status:
    for word in (
        verdict.get("type", ""),
        verdict.get("message", "") if is_from_ctest(case) else "",
    ):
        if (named := status_named(word)) and named in _KINDS_OF_FAILURE:
            return named
    if message.startswith(_UNEXPECTED_PASS):
        return Status.XPASSED
    if details.lstrip().startswith("FAILED:") and _CATCH2_SIGNAL.search(details):
        return Status.CRASHED
    if any(skip.get("message") == _CATCH2_MAY_FAIL for skip in case.findall("skipped")):
        return Status.XFAILED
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
