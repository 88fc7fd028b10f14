"""How the score on real bugs is kept. `nox -s real-bugs` runs the releases themselves."""

from pathlib import Path

import pytest
from benchmarks.real_bugs.bugs import BUGS, Bug
from benchmarks.real_bugs.running import Run
from benchmarks.real_bugs.verdicts import Verdict

REPOSITORY = Path(__file__).parents[3]
CAUGHT = Bug("liger-op", "1", "2", "pull/1", "a fault", symptom="width 3 fails")
MISSED = Bug("liger-op", "1", "2", "pull/1", "a fault")
PASSES, FAILS = Run(passed=["values"]), Run(failures={"values": "width 3 fails, 2 passes"})


@pytest.mark.parametrize(
    ("bug", "affected", "fixed", "caught_by", "objection"),
    [
        (CAUGHT, FAILS, PASSES, "values", ""),
        (CAUGHT, PASSES, PASSES, "", "it is published as caught, but 1 passes"),
        (CAUGHT, FAILS, FAILS, "", "the fixed release, 2, fails values"),
        (CAUGHT, Run(failures={"values": "ImportError"}), PASSES, "", "1 fails values, but not as"),
        (CAUGHT, Run(trouble="no test ran"), PASSES, "", "on 1, no test ran"),
        (MISSED, PASSES, PASSES, "", ""),
        (MISSED, FAILS, PASSES, "", ""),
        (MISSED, PASSES, FAILS, "", "the fixed release, 2, fails values"),
    ],
)
def test_verdict(bug, affected, fixed, caught_by, objection):
    verdict = Verdict(bug, affected, fixed)
    assert verdict.caught_by == caught_by
    assert verdict.objection.startswith(objection)
    assert bool(verdict.objection) == bool(objection)


@pytest.mark.parametrize("bug", BUGS, ids=lambda bug: bug.name)
def test_the_manual_publishes_each_bug(bug):
    caught, missed = (REPOSITORY / "docs/real-bugs.md").read_text().split("## What was missed")
    link = f"[{bug.name}]({bug.url})"
    assert (link in caught, link in missed) == (bool(bug.symptom), not bug.symptom)
    assert (REPOSITORY / f"benchmarks/real_bugs/ops/{bug.op}.py").exists()
