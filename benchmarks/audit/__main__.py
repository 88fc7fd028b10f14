"""Runs the audit, and prints its tables as Markdown. Fails on a survivor or a false alarm."""

from __future__ import annotations

import argparse
import math
import multiprocessing
import sys
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass

import torch
from benchmarks.audit import (
    attention,
    conv1d,
    fixed_tolerances,
    fused,
    gdn,
    loss,
    norm,
    paged,
    quant,
    rope,
    sparse,
    vae,
)
from benchmarks.audit.subjects import Subject

from kernelgrid.hardware.locks import machine_cores
from kernelsuites.engine.calls import Kernel
from kernelsuites.engine.cases import Op, dtype_name
from kernelsuites.engine.suite_checks import CHECKS
from kernelsuites.engine.trial import Trial

FAMILIES = (fused, sparse, vae, attention, gdn, norm, rope, loss, conv1d, quant, paged)
SUBJECTS = [subject for family in FAMILIES for subject in family.SUBJECTS]
OPS = {subject.op.name: subject.op for subject in SUBJECTS}


@dataclass
class Finding:
    op: str
    name: str
    is_bug: bool
    fixed_rejects: bool | None
    failures: list[str]
    worst: tuple[float, str] = (0, "")

    @property
    def is_wrong(self) -> bool:
        return self.is_bug != bool(self.failures)


def audit(op_name: str, seeds: int) -> list[Finding]:
    """Bugs get the seed that the suites use. Variants get `seeds` of them."""
    torch.set_num_threads(1)
    subjects = [subject for subject in SUBJECTS if subject.op.name == op_name]
    findings = [
        Finding(op_name, s.how.name, s.is_bug, fixed_tolerances.rejects(s), []) for s in subjects
    ]
    for seed, label, trial in _trials(OPS[op_name], seeds):
        for subject, finding in zip(subjects, findings, strict=True):
            if not (subject.is_bug and seed):
                _try(subject, trial, f"{label}, seed {seed}" if seed else label, finding)
    if unused := [subject.how.name for subject in subjects if not subject.how.was_read]:
        raise LookupError(f"{op_name} has no switch {unused[0]!r}")
    return findings


def _trials(op: Op, seeds: int) -> Iterator[tuple[int, str, Trial]]:
    for seed in range(seeds):
        for case, dtype in op.cases_in("smoke"):
            yield seed, f"{case.name}-{dtype_name(dtype)}", Trial(op, case, dtype, seed)


def _try(subject: Subject, trial: Trial, label: str, finding: Finding) -> None:
    try:
        if trial.case.check == "values":
            finding.worst = max(finding.worst, (trial.check(Kernel(subject)), label))
        else:
            CHECKS[trial.case.check](trial, Kernel(subject))
    except AssertionError as error:  # anything else is a fault of the audit, and catches nothing
        finding.failures.append(label if subject.is_bug else f"{label}: {error}")


def report(findings: list[Finding], seeds: int) -> Iterator[str]:
    bugs = [finding for finding in findings if finding.is_bug]
    variants = [finding for finding in findings if not finding.is_bug]
    checked = [bug for bug in bugs if bug.fixed_rejects is not None]
    caught, alarms = sum(bool(b.failures) for b in bugs), sum(len(v.failures) for v in variants)
    fixed_caught, rejected = (sum(bool(f.fixed_rejects) for f in some) for some in (bugs, variants))
    yield "| | Bugs caught | False alarms |\n|---|---|---|"
    yield f"| The suites | {caught} of {len(bugs)} | {alarms} in {len(variants)} x {seeds} seeds |"
    yield f"| Fixed tolerances | {fixed_caught} of {len(checked)} | {rejected}, with one seed |"
    yield "\n| Op | Bug | Tests that fail | The first | Fixed tolerances |\n|---|---|---|---|---|"
    for bug in bugs:
        fixed = {True: "caught", False: "missed", None: "no check"}[bug.fixed_rejects]
        first = bug.failures[0] if bug.failures else "**SURVIVED**"
        yield f"| {bug.op} | {bug.name} | {len(bug.failures)} | {first} | {fixed} |"
    yield "\n| Op | Correct variant | Most budget used | Fixed tolerances |\n|---|---|---|---|"
    for variant in variants:
        used = (
            f"{math.ceil(variant.worst[0] * 100)}%" if not variant.failures else "**FALSE ALARM**"
        )
        fixed = {True: "rejected", False: "passed", None: "no check"}[variant.fixed_rejects]
        yield f"| {variant.op} | {variant.name} | {used} | {fixed} |"


def main() -> int:
    parser = argparse.ArgumentParser(prog="nox -s audit --", description=__doc__)
    parser.add_argument("--seeds", type=int, default=20, help="for the variants (default: 20)")
    parser.add_argument("--op", action="append", choices=OPS, help="only this op; repeatable")
    args = parser.parse_args()
    names = args.op or list(reversed(OPS))  # the slowest first
    with ProcessPoolExecutor(machine_cores(), multiprocessing.get_context("fork")) as pool:
        by_op = dict(zip(names, pool.map(audit, names, [args.seeds] * len(names)), strict=True))
    findings = [finding for name in OPS for finding in by_op.get(name, [])]
    print(*report(findings, args.seeds), sep="\n")
    for finding in findings:
        if finding.is_wrong:
            story = "\n".join(finding.failures[:3]) or f"survived; at most {finding.worst}"
            print(f"\n{finding.op}, {finding.name}: {story}", file=sys.stderr)
    return any(finding.is_wrong for finding in findings)


if __name__ == "__main__":
    sys.exit(main())
