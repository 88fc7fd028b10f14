"""What a test says about itself, beyond passing or failing: properties, and figures among them."""

from __future__ import annotations

import math
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

from kernelgrid.model.locations import Location
from kernelgrid.model.words import Evidence, Proof, Word

BUDGET = "budget_used"
ERROR_MAP = "error_map"  # a picture drawn in digits, so never a figure
TRITON_LAUNCHES = "triton_launches"  # of each test under kernelsuites.triton_cpu

NUMBER = re.compile(r"[-+]?(?:[0-9]+(?:\.[0-9]*)?|\.[0-9]+)(?:[eE][-+]?[0-9]+)?")


class Better(Word):
    LOWER = "lower"
    HIGHER = "higher"


@dataclass(frozen=True)
class Scale:
    """How a figure is to be read."""

    unit: str = ""
    better: Better | None = None


@dataclass(frozen=True)
class Figure:
    name: str
    value: float
    unit: str = ""
    better: Better | None = None

    def __str__(self) -> str:
        return f"{self.name} {self.value:g} {self.unit}".rstrip()


# The figures that the manual names. A plain property of such a name needs no scale of its own.
NAMED_SCALES = {
    BUDGET: Scale("", Better.LOWER),
    "precision": Scale(),
    "microseconds": Scale("µs", Better.LOWER),
    "tflops": Scale("TFLOPS", Better.HIGHER),
    "gb_per_s": Scale("GB/s", Better.HIGHER),
    "registers": Scale("", Better.LOWER),
    "spills": Scale("", Better.LOWER),
    "shared_memory": Scale("bytes", Better.LOWER),
}


@dataclass(frozen=True)
class Facts:
    """Properties are kept as the text that was recorded. Each finite number is also a figure."""

    properties: Mapping[str, str] = field(default_factory=dict)
    scales: Mapping[str, Scale] = field(default_factory=dict)
    evidence: Evidence | None = None  # None: nothing was observed
    proof: Proof | None = None
    kernels: tuple[str, ...] = ()  # those that it launched, where that is known
    location: Location | None = None  # where it failed; or else, where it is defined
    op: str = ""  # the operation that it tests

    @classmethod
    def of(cls, properties: Mapping[str, str]) -> Facts:
        """From plain properties, as pytest and JUnit XML have them."""
        if not properties:
            return NO_FACTS
        return cls(
            properties, evidence=Evidence.HOST if properties.get("device") == "cpu" else None
        )

    def __or__(self, other: Facts) -> Facts:
        """The facts of both. A test that says it ran on the CPU is believed, whatever was seen."""
        properties = {**self.properties, **other.properties}
        scales = {**self.scales, **other.scales}
        location, op = other.location or self.location, other.op or self.op
        seen = other if other.evidence else self
        if properties.get("device") == "cpu" and seen.evidence in (
            Evidence.DEVICE,
            Evidence.UNVERIFIED,
        ):
            return Facts(properties, scales, Evidence.HOST, location=location, op=op)
        return Facts(properties, scales, seen.evidence, seen.proof, seen.kernels, location, op)

    def figure(self, name: str) -> Figure | None:
        text = self.properties.get(name, "")
        if name == ERROR_MAP or not NUMBER.fullmatch(text) or not math.isfinite(float(text)):
            return None
        scale = self.scales.get(name) or NAMED_SCALES.get(name) or Scale()
        return Figure(name, float(text), scale.unit, scale.better)

    @property
    def figures(self) -> list[Figure]:
        return list(filter(None, map(self.figure, self.properties)))

    @property
    def texts(self) -> dict[str, str]:
        """The properties that are no figures."""
        return {name: text for name, text in self.properties.items() if not self.figure(name)}


NO_FACTS = Facts()


class Notebook:
    """Gathers the facts of one attempt at one test."""

    def __init__(self, journal_case: Callable[[str], None] | None = None) -> None:
        self.facts = NO_FACTS
        self._journal_case = journal_case
        self._case = ""

    @property
    def has_runner(self) -> bool:
        """Whether kernelgrid's runner began this notebook for a test, and will read it."""
        return self._journal_case is not None

    def announce(self, text: str) -> None:
        """Name the case that is about to run, so that a crash or a hang is reported with it."""
        if self._journal_case and text != self._case:
            self._case = text
            self._journal_case(text)

    def note(self, **properties: str) -> None:
        self.facts |= Facts.of(properties)

    def measure(self, name: str, value: float, scale: Scale) -> None:
        self.facts |= Facts({name: repr(value)}, {name: scale})


_current = Notebook()


def notebook() -> Notebook:
    """The running test's. Any helper can write in it, without a fixture."""
    return _current


def begin_notebook(journal_case: Callable[[str], None] | None = None) -> Notebook:
    """Start afresh, for the next attempt."""
    global _current
    _current = Notebook(journal_case)
    return _current


def record_figure(name: str, value: float, *, unit: str = "", better: str | None = None) -> None:
    """Store a number with the running test's result. `better` is "lower" or "higher"."""
    if not name or name.startswith("kernelgrid."):
        raise ValueError(f"{name!r} cannot be the name of a figure. Give one such as 'latency'.")
    if better not in (None, *Better):
        raise ValueError(f"better is {better!r}. Write 'lower' or 'higher', or leave it out.")
    scale = Scale(str(unit or ""), Better(better) if better else None)
    notebook().measure(name, float(value), scale)
