"""Finds the smallest case that still fails, and what it is about that case that matters."""

from __future__ import annotations

import random
import time
from collections.abc import Iterator
from dataclasses import replace

from kernelsuites.engine import memory
from kernelsuites.engine.layouts import CONTIGUOUS
from kernelsuites.engine.user import checks
from kernelsuites.engine.user.case import NORMAL, UPSTREAM, VALUES, BadUse, Case
from kernelsuites.engine.user.checks import Check, Outcome
from kernelsuites.engine.user.drawing import Axis, TooLarge
from kernelsuites.engine.user.fitting import Sample, sample
from kernelsuites.engine.user.subject import Subject

_MOST_TRIES = 200
_MOST_SECONDS = 30  # a device may compile anew for each size
_MOST_STEPS = 8


class Shrinker:
    """`case` and `outcome` are those of the smallest failure so far."""

    def __init__(self, check: Check, subject: Subject, case: Case, outcome: Outcome) -> None:
        self._check, self._subject = check, subject
        self.case, self.outcome = case, outcome
        self._tried = {str(case): outcome}
        self._deadline = time.monotonic() + _MOST_SECONDS

    def shrink(self) -> None:
        self._simplify()
        self._shrink_picks()
        for _ in range(_MOST_STEPS):  # Hypothesis may have stopped short
            smaller = [self._stepped(axis, -1) for axis in self._sample().axes.values()]
            if not any(self._adopt(case) for case in smaller if case):
                break
        self._simplify()

    def what_matters(self) -> Iterator[str]:
        """Yield a sentence for each change that makes the failure go away."""
        case = self.case
        if self._run(self._check, case).passed:
            yield "It passed when it ran again, so it depends on earlier calls or on chance."
            return
        if self._check is checks.check_state and self._passes_alone():
            yield "A single call is right. It fails beside a call with other values."
        if self.outcome.fault == "values" and self._run(self._check, case, memory.ZEROS).passed:
            yield (
                "It passes if unset memory holds zeros. So the kernel leaves part of an output "
                "unwritten, or reads memory that is fresh or outside its inputs."
            )
        for axis in self._sample().axes.values():
            yield from self._about_axis(axis)
        if set(case.values) != {NORMAL} and self._passes(replace(case, values=(NORMAL,))):
            yield f"It fails with {self._describe_values()}, and passes with {VALUES[NORMAL]}."
        if case.layout != CONTIGUOUS and self._passes(replace(case, layout=CONTIGUOUS, only="")):
            yield (
                f"It fails with {case.only or 'its inputs'} in the layout {case.layout!r}, and "
                "passes with contiguous tensors. If it need not take that, limit `layouts`."
            )

    def _simplify(self) -> None:
        """Drop whatever the failure does not need, besides sizes and choices."""
        self._adopt(replace(self.case, layout=CONTIGUOUS, only=""))
        if self.case.layout != CONTIGUOUS and not self.case.only:
            names = [path[0] for path in self._sample().forms]
            names += [UPSTREAM] if self._check is checks.check_gradients else []
            any(self._adopt(replace(self.case, only=name)) for name in dict.fromkeys(names))
        if not self._adopt(replace(self.case, values=(NORMAL,))):
            for place in range(len(self._sample().drawn)):
                values = self._each_tensors_values()
                self._adopt(
                    replace(self.case, values=(*values[:place], NORMAL, *values[place + 1 :]))
                )
        self._adopt(replace(self.case, seed=0))

    def _shrink_picks(self) -> None:
        import hypothesis
        from hypothesis import strategies

        start, axes = self.case, list(self._sample().axes.values())
        limits = [axis.index(start.picks[axis.name]) for axis in axes]

        def case_at(places: tuple[int, ...]) -> Case:
            pairs = zip(axes, map(min, places, limits), strict=True)
            picks = {axis.name: axis.options[place] for axis, place in pairs}
            return replace(start, picks=picks, is_kept=False)

        # Hypothesis shrinks only what it has drawn. Most draws are cut to the case at hand.
        places = strategies.tuples(*(strategies.integers(0, 1000 * limit) for limit in limits))
        settings = hypothesis.settings(
            database=None,
            max_examples=_MOST_TRIES,
            phases=[hypothesis.Phase.generate, hypothesis.Phase.shrink],
            verbosity=hypothesis.Verbosity.quiet,
        )
        try:
            found = hypothesis.find(
                places.map(case_at), self._fails_in_time, settings=settings, random=random.Random(0)
            )
        except hypothesis.errors.NoSuchExample:
            return
        self._adopt(found)

    def _fails_in_time(self, case: Case) -> bool:
        is_spent = len(self._tried) > _MOST_TRIES or time.monotonic() > self._deadline
        if is_spent and str(case) not in self._tried:
            return False
        return self._outcome(case).fault == self.outcome.fault

    def _adopt(self, case: Case) -> bool:
        """Take `case` as the smallest, if it fails in the same way."""
        outcome = self._outcome(case)
        if outcome.fault != self.outcome.fault:
            return False
        self.case, self.outcome = sample(self._subject, case).case, outcome
        return True

    def _outcome(self, case: Case) -> Outcome:
        if str(case) not in self._tried:
            self._tried[str(case)] = self._run(self._check, case)
        return self._tried[str(case)]

    def _passes(self, case: Case) -> bool:
        return self._outcome(case).passed

    def _passes_alone(self) -> bool:
        return self._run(checks.check_gradients, self.case).passed

    def _run(self, check: Check, case: Case, fill: memory.Fill = memory.NANS) -> Outcome:
        try:
            return checks.outcome_of(check, self._subject, case, fill)
        except (BadUse, TooLarge) as error:  # the failure at hand matters more
            return Outcome(obstacle=str(error))

    def _sample(self) -> Sample:
        return sample(self._subject, self.case)

    def _stepped(self, axis: Axis, step: int) -> Case | None:
        """Return the case with the next size or choice, if there is one."""
        pick = self.case.picks[axis.name]
        place = axis.index(pick) + step
        if not 0 <= place < len(axis.options) or (axis.is_size and pick > axis.options[-1]):
            return None
        return replace(self.case.with_picks({axis.name: axis.options[place]}), is_kept=False)

    def _about_axis(self, axis: Axis) -> Iterator[str]:
        for step in (-1, 1):
            other = self._stepped(axis, step)
            if other and self._passes(other):
                name = axis.name
                yield f"{name} {self.case.picks[name]!r} fails, {other.picks[name]!r} passes."
                return

    def _each_tensors_values(self) -> list[str]:
        values = self.case.values
        return [values[place % len(values)] for place in range(len(self._sample().drawn))]

    def _describe_values(self) -> str:
        pairs = enumerate(zip(self._sample().drawn, self._each_tensors_values(), strict=True), 1)
        return ", and ".join(
            f"{values} values ({VALUES[values]}) in {name or f'drawn tensor number {number}'}"
            for number, (name, values) in pairs
            if values != NORMAL
        )
