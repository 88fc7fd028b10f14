"""Runs one kind of check over its cases, and says how that went."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from typing import NoReturn

from kernelgrid import Unsupported
from kernelgrid.model.facts import notebook
from kernelsuites.engine import timing
from kernelsuites.engine.harness import is_simulated
from kernelsuites.engine.staging import Staging
from kernelsuites.engine.user import checks
from kernelsuites.engine.user.case import Case
from kernelsuites.engine.user.checks import Check, Outcome
from kernelsuites.engine.user.diagnosis import what_matters
from kernelsuites.engine.user.planning import Plan
from kernelsuites.engine.user.shrinking import Shrinker
from kernelsuites.engine.user.subject import Subject

_MOST_NAMED = 3


Tried = Iterator[tuple[Case, Outcome]]


def each_case(check: Check, subject: Subject, cases: Iterable[Case]) -> Tried:
    __tracebackhide__ = True
    for case in cases:
        yield case, checks.outcome_of(check, subject, case)


def and_each_config(check: Check, subject: Subject, tried: Tried, plan: Plan, most: int) -> Tried:
    """If those cases met an autotuner, go on with up to `most` of its configurations."""
    __tracebackhide__ = True
    count = 0
    for case, outcome in tried:
        count = max(count, outcome.tuning.count)
        yield case, outcome
    if count > 1:
        wanted = min(most, count)
        numbers = [round(n * (count - 1) / max(1, wanted - 1)) for n in range(wanted)]
        passed = set()
        for case, outcome in each_case(check, subject, plan.with_configs(numbers)):
            if outcome.passed:
                passed.add(case.config)
            yield case, outcome
        notebook().note(configs=f"{len(passed)} of {count}")


def conclude(check: Check, subject: Subject, tried: Tried, left_out: Sequence[str] = ()) -> None:
    """Raises AssertionError at a failure, and Unsupported if an output was never judged."""
    __tracebackhide__ = True
    gaps, passes = list(left_out), 0
    judged: set[str] = set()
    doubted: dict[str, str] = {}
    for case, outcome in tried:
        if outcome.fault:
            _fail(check, subject, case, outcome)
        doubts = {
            name: f"{name}: {_first_line(why)}" for name, why in outcome.judgement.doubts.items()
        }
        judged |= outcome.judgement.findings.keys() - doubts.keys()
        doubted = doubts | doubted
        if outcome.passed:
            passes += 1
        else:
            gaps.append(f"{case}: {_first_line(outcome.obstacle) or next(iter(doubts.values()))}")
        if not outcome.obstacle:
            outcome.judgement.record()
    notebook().announce("")
    notebook().note(checked=f"{passes} of {passes + len(gaps)} cases")
    if gaps:
        more = [f"and {len(gaps) - _MOST_NAMED} more"] if len(gaps) > _MOST_NAMED else []
        notebook().note(not_checked="\n".join([*gaps[:_MOST_NAMED], *more]))
        print("Not checked:", *gaps, sep="\n  ")
    for name in sorted(doubted.keys() - judged):
        raise Unsupported(f"no case could be judged for {doubted[name]}")
    if not judged:
        raise Unsupported(f"no case could be checked. {gaps[-1] if gaps else 'None applies.'}")


def time_case(subject: Subject, case: Case) -> None:
    __tracebackhide__ = True
    if is_simulated():
        raise Unsupported("a simulator is never timed")
    conclude(checks.check_values, subject, each_case(checks.check_values, subject, [case]))
    notebook().announce(str(case))
    call = Staging(subject.kernel, subject.call_for(case)).call
    notebook().note(**timing.measure(subject.kernel, call))


def _first_line(text: object) -> str:
    return str(text).partition("\n")[0]


def _fail(check: Check, subject: Subject, case: Case, outcome: Outcome) -> NoReturn:
    __tracebackhide__ = True
    remarks = ["The device no longer works, so this case was not shrunk."]
    if _is_alive(subject):
        shrinker = Shrinker(check, subject, case, outcome)
        shrinker.shrink()
        found = list(what_matters(shrinker))
        if _is_alive(subject):  # on a dead one, every case fails
            case, outcome, remarks = shrinker.case, shrinker.outcome, found
    notebook().announce("")
    error, complaint = outcome.error, outcome.judgement.complaint
    if error:
        is_ours = type(error).__module__.startswith("kernelsuites.")
        complaint = str(error) if is_ours else f"the kernel raised {type(error).__name__}: {error}"
        error = None if is_ours else error
    else:
        outcome.judgement.record()
    lines = [complaint, *remarks, f"To keep the smallest case that fails: cases=[{case}]"]
    raise AssertionError("\n".join(lines)) from error


def _is_alive(subject: Subject) -> bool:
    try:
        subject.kernel.synchronize()
    except LookupError:  # torch cannot ask this device
        return True
    except RuntimeError:
        return False
    return True
