"""Runs the audit, and prints its tables as Markdown. Fails on a survivor or a false alarm."""

from __future__ import annotations

import argparse
import functools
import multiprocessing
import sys
from concurrent.futures import ProcessPoolExecutor

import torch
from benchmarks.audit import (
    attention,
    conv1d,
    fused,
    gdn,
    loss,
    norm,
    paged,
    quant,
    rope,
    sparse,
    tables,
    vae,
    winograd,
)
from benchmarks.audit.trying import Finding, try_seed

from kernelgrid.hardware.locks import machine_cores

FAMILIES = (fused, sparse, vae, winograd, attention, gdn, norm, rope, loss, conv1d, quant, paged)
SUBJECTS = [subject for family in FAMILIES for subject in family.SUBJECTS]
OPS = {subject.op.name: subject.op for subject in SUBJECTS}


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="nox -s audit --", description=__doc__)
    parser.add_argument("--op", action="append", choices=OPS, help="only this op; repeatable")
    parser.add_argument("--seeds", type=int, default=20, help="for correct kernels (default: 20)")
    parser.add_argument(
        "--library-seeds",
        type=int,
        default=0,
        help="how many of those the libraries get, which must then be installed (under nox: 5)",
    )
    parser.add_argument(
        "--details", action="store_true", help="also print a row for each bug and correct kernel"
    )
    args = parser.parse_args()
    if args.seeds < 1 or args.library_seeds < 0:
        parser.error("--seeds must be at least 1, and --library-seeds at least 0")
    args.library_seeds = min(args.library_seeds, args.seeds)
    return args


def run_job(args: argparse.Namespace, job: tuple[str, int]) -> list[Finding]:
    torch.set_num_threads(1)
    name, seed = job
    subjects = [subject for subject in SUBJECTS if subject.op.name == name]
    with_libraries = seed < args.library_seeds
    return try_seed(OPS[name], subjects, seed, with_libraries=with_libraries, counts=args.details)


def audit(args: argparse.Namespace) -> list[Finding]:
    """Run a job for each op and seed, and add up what the seeds found for each kernel."""
    names = [name for name in OPS if not args.op or name in args.op]
    jobs = [(name, seed) for seed in range(args.seeds) for name in names]
    totals: dict[tuple[str, str], Finding] = {}
    with ProcessPoolExecutor(machine_cores(), multiprocessing.get_context("fork")) as pool:
        for findings in pool.map(functools.partial(run_job, args), jobs):
            for finding in findings:
                total = totals.setdefault((finding.op, finding.name), finding)
                if total is not finding:
                    total.add(finding)
    return list(totals.values())


def main() -> int:
    args = parse_arguments()
    findings = audit(args)
    printed = [tables.headline(findings, args.seeds, args.library_seeds), tables.by_op(findings)]
    if args.details:
        printed += tables.details(findings)
    print(*printed, sep="\n\n")
    wrong = [finding for finding in findings if finding.is_wrong]
    for finding in wrong:
        story = "\n".join(finding.failures[:3]) or f"survived; at most {finding.worst}"
        print(f"\n{finding.op}, {finding.name}: {story}", file=sys.stderr)
    return bool(wrong)


if __name__ == "__main__":
    sys.exit(main())
