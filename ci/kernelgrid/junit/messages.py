"""Finds the message of a failure, also where its tool left it in the text or the output."""

from __future__ import annotations

import itertools
import re
from xml.etree.ElementTree import Element

from kernelgrid.base.text import MESSAGE_CAP, clip

# These say only that it went wrong; or, from ReFrame, in which phase.
_VAGUE = re.compile(
    r"(?:(?:test|collection) )?(?:failed|failure|error)|skipped"
    r"|startup|setup|(?:compile|run)(?:_wait|_complete)?|sanity|performance|cleanup",
    re.IGNORECASE,
)
_CATCH2 = re.compile(r"(?:FAILED:|SKIPPED)\n(.*)\nat [^\n]+", re.DOTALL)
_COMPLAINT = re.compile(
    r"(?:Error|Exception)\b"
    r"|(?i:\b(?:error|fatal|failure|failed|assertion|panic(?:ked)?|fault|aborted|not found)\b)"
)
_PLACE = re.compile(r"unknown file|\S+:\d+")  # with which GoogleTest begins
_FRAME = re.compile(r"\s+at ")  # of a stack, in Java and JavaScript
_TRACEBACK = "Traceback (most recent call last):"
_MOST_LINES = 8


def message_of(verdict: Element, output: str = "") -> str:
    """The message of a <failure> or the like. `output` is what the test printed."""
    message = verdict.get("message", "")
    text = clip(verdict.text or "").strip() or clip(verdict.findtext("stackTrace", "")).strip()
    if catch2 := _CATCH2.fullmatch(text):  # its message has at most the expression
        message = " ".join(catch2[1].split()) or message
    elif not message.strip():
        message = reason_in(text or output)
    elif _VAGUE.fullmatch(message):
        message = _with_reason(message, text or output)
    elif (typed := f"{verdict.get('type')}: {message}") in text:
        message = typed  # unittest and Java keep the exception's class apart
    return clip(message, MESSAGE_CAP)


def _with_reason(message: str, text: str) -> str:
    if text.startswith(f"{message}: "):
        return text
    return reason_in(text) or message


def reason_in(text: str) -> str:
    """The lines of a traceback or a log that say what went wrong."""
    lines = [line.rstrip() for line in text.splitlines()]
    if marked := [line[1:].strip() for line in lines if line.startswith("E   ")]:  # by pytest
        return "\n".join(marked[:_MOST_LINES])
    if _TRACEBACK in lines:
        after = text.rpartition(_TRACEBACK)[2].splitlines()
        if raised := list(itertools.dropwhile(lambda line: not line[:1].strip(), after)):
            return _paragraph(raised)
    if lines and _PLACE.fullmatch(lines[0]):
        return _paragraph(lines)
    for index, line in enumerate(lines):
        if _COMPLAINT.search(line) and not _FRAME.match(line):
            return _paragraph(lines[index:])
    worded = [line for line in lines if re.search(r"\w", line) and not _FRAME.match(line)]
    return worded[-1].strip() if worded else ""


def _paragraph(lines: list[str]) -> str:
    """The first line, and those that carry on from it. GoogleTest's log resumes with a bracket."""
    rest = itertools.takewhile(
        lambda line: line and not line.startswith("[") and not _FRAME.match(line),
        lines[1:_MOST_LINES],
    )
    return "\n".join([lines[0].strip(), *rest])
