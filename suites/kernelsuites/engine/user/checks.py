"""Tries a user's kernel on one case, in each of the ways that a kind of check does."""

from __future__ import annotations

import types
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from typing import Any, TypeVar

from torch import Tensor

from kernelgrid import Unsupported
from kernelgrid.model.facts import notebook
from kernelsuites.engine import layouts, memory, state
from kernelsuites.engine.calls import Call
from kernelsuites.engine.cases import dtype_name
from kernelsuites.engine.expectation import BadReference, Expectation, named_outputs, on_the_cpu
from kernelsuites.engine.judging import Finding, Judgement, worse_of
from kernelsuites.engine.memory import Fill
from kernelsuites.engine.staging import Staging, same_bits
from kernelsuites.engine.user.case import NORMAL, UPSTREAM, BadUse, Case
from kernelsuites.engine.user.passes import layouts_of, prepare
from kernelsuites.engine.user.subject import Subject
from kernelsuites.triton_cpu.configurations import Tuning, choosing

Result = TypeVar("Result")


@dataclass(frozen=True)
class Outcome:
    """How one case went."""

    judgement: Judgement = field(default_factory=lambda: Judgement({}))
    error: Exception | None = None  # what the kernel raised, or what it did wrong besides values
    obstacle: str = ""  # why the case could not be tried
    tuning: Tuning = field(default_factory=Tuning)

    @property
    def fault(self) -> object:
        """What two failures share if they are of one kind. None if this is no failure."""
        return type(self.error) if self.error else ("values" if self.judgement.complaint else None)

    @property
    def passed(self) -> bool:
        return not (self.fault or self.obstacle or self.judgement.doubts)


class Attempt:
    """One case, ready for the kernel, with or without its backward pass."""

    def __init__(self, subject: Subject, case: Case, *, with_gradients: bool = False) -> None:
        __tracebackhide__ = True
        self._subject, self._case = subject, case
        kernel, grad = subject.kernel, subject.grad if with_gradients else ()
        call = subject.call_for(case)
        with on_the_cpu():
            self._passes, call = prepare(subject.reference, call, grad, kernel, case.seed)
        self._layouts = layouts_of(case, call.by_path, subject)
        tensors = call.by_path
        self._call = call.with_tensors(
            {path: layouts.values_in(tensors[path], name) for path, name in self._layouts.items()}
        )
        self._kernel = replace(kernel, function=self._passes.around(kernel.function))
        self._expectation: Expectation | None = None

    def once(self, fill: Fill) -> Judgement:
        __tracebackhide__ = True
        return self._judged(
            lambda: self._run(Staging(self._kernel, self._call, self._layouts, fill))
        )

    def after_a_decoy(self, fill: Fill) -> Judgement:
        __tracebackhide__ = True
        kernel, call, decoy = self._kernel, self._call, self._decoy()
        return self._judged(lambda: state.after_a_decoy(kernel, call, decoy, fill, named_outputs))

    def around_a_decoy(self, fill: Fill) -> Judgement:
        """Another call comes between the forward and the backward pass, as in any deep model."""
        __tracebackhide__ = True
        other = Staging(self._kernel, self._decoy(), fill=fill)
        function = self._passes.around(self._subject.kernel.function, meanwhile=other.run)
        staging = Staging(replace(self._kernel, function=function), self._call, fill=fill)
        return self._judged(lambda: self._run(staging))

    def ignored_inputs(self) -> list[str]:
        """Name each input whose new values in the same buffer change only the reference."""
        others, ignored = self._decoy().by_path, []
        reference = self._passes.around(self._subject.reference)
        staging = Staging(self._kernel, self._call, fill=memory.NANS)
        expected = named_outputs(self._call.map(Tensor.clone).to(reference))
        for path in self._call.by_path:
            changed = self._call.with_tensors({path: others[path]})
            if _are_same(expected, named_outputs(changed.map(Tensor.clone).to(reference))):
                continue
            staging.refill(self._call)
            before = self._run(staging)
            staging.refill(changed)
            if _are_same(before, self._run(staging)):
                ignored.append(self._call.name_of(path))
        return ignored

    def _decoy(self) -> Call:
        redrawn = self._subject.call_for(replace(self._case, seed=self._case.seed + 1))
        if self._passes.grad:
            redrawn.kwargs[UPSTREAM] = self._call.kwargs[UPSTREAM]
        return state.decoy_for(self._call, redrawn)

    @staticmethod
    def _run(staging: Staging) -> dict[str, Any]:
        __tracebackhide__ = True
        return staging.fetch(named_outputs(staging.run()))

    def _judged(self, run: Callable[[], dict[str, Any]]) -> Judgement:
        """The kernel goes first, or memory that it leaves unwritten could hold the baseline."""
        __tracebackhide__ = True
        try:
            outputs = run()
        except Exception:
            self._expect()  # if the reference raises too, the kernel is not to blame
            raise
        with on_the_cpu():
            judgement = self._expect().judge(outputs)
        if judgement.complaint and not self._case.is_kept and self._expect().overflows:
            raise Unsupported(f"an output is near the limit of {dtype_name(self._subject.dtype)}")
        return judgement

    def _expect(self) -> Expectation:
        __tracebackhide__ = True
        if self._expectation is None:
            reference = self._passes.around(self._subject.reference)
            with on_the_cpu():
                self._expectation = Expectation(reference, self._call, self._kernel.precision)
        return self._expectation


def _are_same(one: dict[str, Any], other: dict[str, Any]) -> bool:
    return all(same_bits(x, other[name]) for name, x in one.items() if isinstance(x, Tensor))


Check = Callable[[Subject, Case, Fill], Iterator[Judgement]]


def check_values(subject: Subject, case: Case, fill: Fill) -> Iterator[Judgement]:
    __tracebackhide__ = True
    yield Attempt(subject, case).once(fill)


def check_gradients(subject: Subject, case: Case, fill: Fill) -> Iterator[Judgement]:
    __tracebackhide__ = True
    yield Attempt(subject, case, with_gradients=True).once(fill)


def check_memory(subject: Subject, case: Case, fill: Fill) -> Iterator[Judgement]:
    __tracebackhide__ = True
    if not memory.can_guard(subject.kernel.device):
        raise Unsupported(f"guard bands cannot be laid on {subject.kernel.device}")
    attempt = Attempt(subject, case, with_gradients=True)
    yield attempt.once(fill)
    if fill == memory.NANS:
        yield attempt.once(memory.LARGE_NUMBERS)


def check_state(subject: Subject, case: Case, fill: Fill) -> Iterator[Judgement]:
    __tracebackhide__ = True
    yield Attempt(subject, case).after_a_decoy(fill)
    if subject.grad:
        yield Attempt(subject, case, with_gradients=True).around_a_decoy(fill)


def outcome_of(check: Check, subject: Subject, case: Case, fill: Fill = memory.NANS) -> Outcome:
    """Raises BadUse if the inputs or the reference are at fault."""
    __tracebackhide__ = True
    with choosing(case.config) as tuning:
        return replace(_outcome_of(check, subject, case, fill), tuning=tuning)


def _outcome_of(check: Check, subject: Subject, case: Case, fill: Fill) -> Outcome:
    __tracebackhide__ = True
    try:
        return _announced(str(case), lambda: Outcome(_worst(check(subject, case, fill))))
    except Unsupported as why:
        return Outcome(obstacle=str(why) or "the kernel does not support it")
    except (BadReference, BadUse) as error:
        if not case.is_kept and (set(case.values) != {NORMAL} or case.layout in layouts.REPEATING):
            return Outcome(obstacle=str(error))  # such as a matrix that has become singular
        message = f"{error}\nThat was in the case {case}. If it is not valid, narrow `inputs`."
        raise BadUse(message) from error.__cause__
    except Exception as error:
        return Outcome(error=error)


def _worst(judgements: Iterator[Judgement]) -> Judgement:
    """Return the first that complains, or else the worst finding for each output."""
    __tracebackhide__ = True
    findings: dict[str, Finding] = {}
    for judgement in judgements:
        if judgement.complaint:
            return judgement
        for name, finding in judgement.findings.items():
            findings[name] = worse_of(finding, findings.get(name, finding))
    return Judgement(findings)


def _announced(case: str, run: Callable[[], Result]) -> Result:
    """Call `run`, so that a crash or a hang names the case.

    kernelgrid reads it from the journal. Plain pytest dumps the stack, where a frame bears it.
    """
    __tracebackhide__ = True

    def frame(run: Callable[[], Result]) -> Result:
        __tracebackhide__ = True
        return run()

    named = types.FunctionType(frame.__code__.replace(co_name=f"the case {case}"), globals())
    notebook().announce(case)
    result: Result = named(run)
    return result
