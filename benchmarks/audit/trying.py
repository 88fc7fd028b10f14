"""Tries all the kernels of one op on one seed's tests. They share each test's references."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from enum import Enum

from benchmarks.audit import fixed_tolerances, libraries
from benchmarks.audit.subjects import Subject

from kernelgrid import Unsupported
from kernelgrid.model.facts import BUDGET, begin_notebook
from kernelsuites.engine.calls import Kernel
from kernelsuites.engine.cases import Op, dtype_name
from kernelsuites.engine.suite_checks import CHECKS
from kernelsuites.engine.trial import Trial


class Kind(Enum):
    BUG = "planted bug"
    VARIANT = "correct variant"
    LIBRARY = "library's kernel"


@dataclass
class Finding:
    """How one kernel did."""

    op: str
    name: str
    kind: Kind
    fixed_rejects: bool | None = None  # None: there is no such check
    verdicts: int = 0
    failures: list[str] = field(default_factory=list)
    worst: tuple[float, str] = (0, "")  # the most budget that a passing test used, and which

    @property
    def is_wrong(self) -> bool:
        return (self.kind is Kind.BUG) != bool(self.failures)

    def add(self, other: Finding) -> None:
        """Add what a later seed found."""
        self.verdicts += other.verdicts
        self.failures += other.failures
        self.worst = max(self.worst, other.worst)


def try_seed(
    op: Op, subjects: Sequence[Subject], seed: int, *, with_libraries: bool, counts: bool
) -> list[Finding]:
    """Bugs get only seed 0, the suites' own. Without `counts`, each stops at its first failure."""
    ours = [(s, _finding_of(s, seed)) for s in subjects if seed == 0 or not s.is_bug]
    theirs = {column: Finding(op.name, column, Kind.LIBRARY) for column in libraries.BACKENDS}
    for case, dtype in op.cases_in("smoke"):
        trial = Trial(op, case, dtype, seed)
        for subject, finding in ours:
            if counts or not (subject.is_bug and finding.failures):
                _try(Kernel(subject, budget_factor=subject.budget_factor), trial, finding)
        for column, kernel in libraries.kernels(op, dtype) if with_libraries else ():
            _try(kernel, trial.suited_to(kernel), theirs[column])
    if unused := [subject.how.name for subject, _ in ours if not subject.how.was_read]:
        raise LookupError(f"{op.name} has no switch {unused[0]!r}")
    return [*(finding for _, finding in ours), *(f for f in theirs.values() if f.verdicts)]


def _finding_of(subject: Subject, seed: int) -> Finding:
    kind = Kind.BUG if subject.is_bug else Kind.VARIANT
    fixed_rejects = fixed_tolerances.rejects(subject) if seed == 0 else None
    return Finding(subject.op.name, subject.how.name, kind, fixed_rejects)


def _try(kernel: Kernel, trial: Trial, finding: Finding) -> None:
    label = f"{trial.case.name}-{dtype_name(trial.dtype)}"
    if trial.seed:
        label += f", seed {trial.seed}"
    notebook = begin_notebook()
    try:
        CHECKS[trial.case.check](trial, kernel)
        used = float(notebook.facts.properties[BUDGET])
        finding.worst = max(finding.worst, (used, label))
    except Unsupported:
        if finding.kind is Kind.LIBRARY:
            return
        raise
    except AssertionError as error:  # anything else is a fault of the audit, and catches nothing
        finding.failures.append(label if finding.kind is Kind.BUG else f"{label}: {error}")
    finding.verdicts += 1
