"""Says whether a bug was caught, and what in its two runs should fail the session."""

from __future__ import annotations

import re
from dataclasses import dataclass

from benchmarks.real_bugs.bugs import Bug
from benchmarks.real_bugs.running import Run


@dataclass(frozen=True)
class Verdict:
    bug: Bug
    affected: Run
    fixed: Run

    @property
    def caught_by(self) -> str:
        """The id that fails as this bug does, and passes on the fixed release; or nothing."""
        symptom = self.bug.symptom
        for name, message in self.affected.failures.items():
            if symptom and re.search(symptom, message, re.DOTALL) and name in self.fixed.passed:
                return name
        return ""

    @property
    def objection(self) -> str:
        """Why the published score no longer holds; or nothing."""
        bug = self.bug
        for version, run in ((bug.affected, self.affected), (bug.fixed, self.fixed)):
            if run.trouble:
                return f"on {version}, {run.trouble}"
        for name, message in self.fixed.failures.items():
            return f"the fixed release, {bug.fixed}, fails {name}: {message}"
        if self.caught_by or not bug.symptom:
            return ""
        for name, message in self.affected.failures.items():
            return f"{bug.affected} fails {name}, but not as this bug does: {message}"
        return f"it is published as caught, but {bug.affected} passes"
