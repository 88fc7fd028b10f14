"""How a known failure changes a result."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

from kernelgrid.base.text import matches
from kernelgrid.model.results import Result


@dataclass(frozen=True)
class Known:
    """An entry of expected.toml that applies to the environment at hand."""

    test: str
    status: str
    reason: str
    message: str = "*"


def judge(known: Sequence[Known], suite: str, test: str, result: Result) -> Result:
    """`xfailed` if the test failed as listed, `xpassed` if it is listed but passed."""
    entries = [entry for entry in known if matches(entry.test, f"{suite}::{test}")]
    if entries and result.good:
        message = (
            f"passed, but is listed as a known failure ({entries[0].reason}). "
            f"Remove or narrow the entry {entries[0].test!r} in expected.toml."
        )
        properties = {**result.properties, "known": result.status}
        return replace(result, status="xpassed", message=message, properties=properties)
    for entry in entries:
        if result.status == entry.status and matches(f"*{entry.message}*", result.message):
            return replace(
                result,
                status="xfailed",
                message=entry.reason,
                details=result.details or result.message,
                properties={**result.properties, "known": result.status},
            )
    return result
