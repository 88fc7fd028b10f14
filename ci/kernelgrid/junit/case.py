"""One <testcase> to a Result, in every dialect."""

from __future__ import annotations

import sys
from xml.etree.ElementTree import Element

from kernelgrid.base.text import MESSAGE_CAP, clean, clip, last_lines
from kernelgrid.junit import PREFIX, STRUCTURE
from kernelgrid.model.results import NO_PROPERTIES, Result

_ELEMENTS = {"error": "error", "failure": "failed", "skipped": "skipped"}  # worst first
_NOT_RUN = ("notrun", "disabled", "skipped", "suppressed")
_FAILED = ("fail", "failed", "failure", "error")


def result_of(case: Element) -> Result:
    result = Result("passed", "", "", "", number(case.get("time")), "", NO_PROPERTIES)
    if len(case):
        _read_children(case, result)
    if (case.get("status") or case.get("result")) and not result.bad:
        for word in (case.get("status", "").lower(), case.get("result", "").lower()):
            if word in _FAILED or (word in _NOT_RUN and result.good):
                result.status, result.message = "failed" if word in _FAILED else "skipped", word
    return result


def _read_children(case: Element, result: Result) -> None:
    result.output, result.properties = output_of(case), properties_of(case)
    if (verdict := verdict_of(case)) is not None:
        result.status, result.message = _ELEMENTS[verdict.tag], message_of(verdict)
        result.details = _story([p for p in case if p.tag in ("error", "failure")] or [verdict])
        if verdict.tag == "skipped" and "xfail" in verdict.get("type", "").lower():
            result.status = "xfailed"
        elif result.message.startswith("[XPASS(strict)]"):
            result.status = "xpassed"
        elif verdict.tag == "skipped" and _could_not_start(case, result.message):
            result.status = "error"
    elif tries := [part for part in case if part.tag.startswith(("flaky", "rerun"))]:
        # Surefire's rerunFailure is a try that failed and was never made good.
        result.status = "flaky" if tries[-1].tag.startswith("flaky") else "failed"
        result.message, result.details = message_of(tries[0]), _story(tries)


def is_from_ctest(case: Element) -> bool:
    return case.get("classname") == case.get("name") and "status" in case.attrib


def _could_not_start(case: Element, message: str) -> bool:
    """CTest fails such a test, for a missing file or a failed fixture, but writes a skip."""
    if is_from_ctest(case) and case.get("status") == "notrun" and message:
        return not message.startswith(("SKIP_", "Disabled"))
    return message == "Unable to find executable"


def _story(verdicts: list[Element]) -> str:
    texts = [
        verdict.text or verdict.get("message", "") * bool(verdicts[1:]) for verdict in verdicts
    ]
    return clip("\n\n".join(texts))


def verdict_of(element: Element) -> Element | None:
    for tag in _ELEMENTS:
        if (child := element.find(tag)) is not None:
            return child
    return None


def message_of(verdict: Element) -> str:
    return clip(verdict.get("message") or last_lines(verdict.text or ""), MESSAGE_CAP)


def output_of(element: Element) -> str:
    streams = (*element.findall("system-out"), *element.findall("system-err"))
    parts = [part.text for part in streams if part.text]
    return clip("\n".join(parts)) if parts else ""


def properties_of(element: Element) -> dict[str, str]:
    properties = {}
    for entry in (entry for group in element.findall("properties") for entry in group):
        name, value = entry.get("name", ""), entry.get("value") or entry.text or ""
        name = sys.intern(clean(name, mask=not name.startswith(PREFIX)))
        properties[name] = clean(value, mask=False) if name in STRUCTURE else clip(value)
    return properties


def number(text: str | None) -> float:
    try:
        value = float(text or 0)
    except ValueError:
        return 0.0
    return value if 0 < value < 1e12 else 0.0
