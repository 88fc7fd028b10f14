"""Makes what a test printed fit for a report: printable, and of bounded size."""

from __future__ import annotations

import re

from kernelgrid.base.redact import Redactor

OUTPUT_CAP = 16_000
MESSAGE_CAP = 2_000
CUT = "\n[... the middle is cut ...]\n"

_ANSI = re.compile(r"\x1b(?:\[[0-?]*[ -/]*[@-~]|\][^\x07\x1b\n]*(?:\x07|\x1b\\))")
_UNPRINTABLE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\ud800-\udfff\ufffe\uffff]")
_NO_SECRETS = Redactor()


def without_ansi(text: str) -> str:
    return _ANSI.sub("", text)


def printable(text: str) -> str:
    """Drop colours, and spell out what XML cannot hold or a terminal would obey."""
    if text.isprintable():
        return text
    text = without_ansi(text).replace("\r\n", "\n").replace("\r", "\n")
    return _UNPRINTABLE.sub(lambda match: ascii(match[0])[1:-1], text)


def shorten(text: str) -> str:
    """Bound a flood, but keep more of each end than `clip` will, so that no secret is halved."""
    if len(text) <= 2 * OUTPUT_CAP + len(CUT):
        return text
    return text[:OUTPUT_CAP] + CUT + text[-OUTPUT_CAP:]


def clip(text: str, cap: int = OUTPUT_CAP, redactor: Redactor = _NO_SECRETS) -> str:
    """The head and the tail of `text`, printable and masked, in at most `cap` characters."""
    text = redactor.mask(printable(shorten(text)))
    if len(text) <= cap:
        return text
    half = (cap - len(CUT)) // 2
    return text[:half] + CUT + text[-half:]


def last_lines(text: str, count: int = 1) -> str:
    """The last lines of `text` that are not blank."""
    lines = [line.rstrip() for line in text.splitlines() if line.strip()]
    return "\n".join(lines[-count:])
