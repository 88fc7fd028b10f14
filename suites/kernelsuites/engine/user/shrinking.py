"""Finds the smallest case that still fails."""

from __future__ import annotations

import random
import time
from dataclasses import replace

from kernelsuites.engine import memory
from kernelsuites.engine.layouts import CONTIGUOUS
from kernelsuites.engine.user import checks
from kernelsuites.engine.user.case import NORMAL, UPSTREAM, BadUse, Case
from kernelsuites.engine.user.checks import Check, Outcome
from kernelsuites.engine.user.drawing import Axis
from kernelsuites.engine.user.fitting import Sample, sample
from kernelsuites.engine.user.subject import Subject

_MOST_TRIES = 200
_MOST_SECONDS = 30  # a device may compile anew for each size
_MOST_STEPS = 8
_OTHER_DRAWS = 8
_GLARING = 30  # times the error budget


class Shrinker:
    """`case` and `outcome` are those of the smallest failure so far."""

    def __init__(self, check: Check, subject: Subject, case: Case, outcome: Outcome) -> None:
        self.check, self.subject = check, subject
        self.case, self.outcome = case, outcome
        self._tried = {str(case): outcome}
        self._deadline = time.monotonic() + _MOST_SECONDS

    def shrink(self) -> None:
        self._simplify()
        self._shrink_picks()
        for _ in range(_MOST_STEPS):  # Hypothesis may have stopped short
            steps = (self.stepped(axis, -1) for axis in self.sample().axes.values())
            smaller = [case for case in steps if case]
            if not any(map(self._adopt, smaller)) and not any(map(self._adopt_redrawn, smaller)):
                break
        self._simplify()
        for seed in range(1, _MOST_STEPS):  # by bad luck, a gross fault may look like rounding
            if 1 < (used := self.outcome.judgement.used) < _GLARING:
                self._adopt(replace(self.case, seed=seed), 3 * used)

    def _simplify(self) -> None:
        """Drop whatever the failure does not need, besides sizes and choices."""
        self._adopt(replace(self.case, layout=CONTIGUOUS, only=""))
        if self.case.layout != CONTIGUOUS and not self.case.only:
            names = [path[0] for path in self.sample().forms]
            names += [UPSTREAM] if self.check is checks.check_gradients else []
            for name in dict.fromkeys(names):
                if self._adopt(replace(self.case, only=name)):
                    break
        # Values that make a failure glaring are kept, even if others just fail too.
        glaring = min(_GLARING, self.outcome.judgement.used / 2)
        if not self._adopt(replace(self.case, values=(NORMAL,)), glaring):
            for place in range(len(self.sample().drawn)):
                values = self.case.values_of(len(self.sample().drawn))
                values[place] = NORMAL
                self._adopt(replace(self.case, values=tuple(values)), glaring)
        self._adopt(replace(self.case, seed=0), glaring)

    def _shrink_picks(self) -> None:
        import hypothesis
        from hypothesis import strategies

        start, axes = self.case, list(self.sample().axes.values())
        limits = [axis.index(start.picks[axis.name]) for axis in axes]

        def case_at(places: tuple[int, ...]) -> Case:
            pairs = zip(axes, map(min, places, limits), strict=True)
            picks = {axis.name: axis.options[place] for axis, place in pairs}
            return replace(start, picks=picks, is_kept=False)

        # Hypothesis shrinks only what it has drawn. Most draws are cut to the case at hand.
        places = strategies.tuples(*(strategies.integers(0, 1000 * limit) for limit in limits))
        settings = hypothesis.settings(
            database=None,
            deadline=None,
            suppress_health_check=list(hypothesis.HealthCheck),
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

    def _adopt(self, case: Case, least_used: float = 0) -> bool:
        """Take `case` as the smallest, if it fails in the same way."""
        outcome = self._outcome(case)
        if outcome.fault != self.outcome.fault or outcome.judgement.used < least_used:
            return False
        self.case, self.outcome = sample(self.subject, case).case, outcome
        return True

    def _adopt_redrawn(self, case: Case) -> bool:
        """A case may pass by the luck of its draw, as when no index has the value that matters."""
        glaring = min(_GLARING, self.outcome.judgement.used / 2)
        return any(
            time.monotonic() < self._deadline and self._adopt(replace(case, seed=seed), glaring)
            for seed in range(_OTHER_DRAWS)
        )

    def _outcome(self, case: Case) -> Outcome:
        if str(case) not in self._tried:
            self._tried[str(case)] = self.run(case)
        return self._tried[str(case)]

    def passes(self, case: Case) -> bool:
        return self._outcome(case).passed

    def run(self, case: Case, fill: memory.Fill = memory.NANS) -> Outcome:
        try:
            return checks.outcome_of(self.check, self.subject, case, fill)
        except BadUse as error:  # the failure at hand matters more
            return Outcome(obstacle=str(error))

    def sample(self) -> Sample:
        return sample(self.subject, self.case)

    def stepped(self, axis: Axis, step: int) -> Case | None:
        """Return the case with the next size or choice, if there is one."""
        pick = self.case.picks[axis.name]
        place = axis.index(pick) + step
        if not 0 <= place < len(axis.options) or (axis.is_size and pick > axis.options[-1]):
            return None
        return replace(self.case.with_picks({axis.name: axis.options[place]}), is_kept=False)
