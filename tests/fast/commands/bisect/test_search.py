import itertools
import random

import pytest

from kernelgrid.base.errors import Error
from kernelgrid.commands.bisect.search import EndsAgree, Tally, search

OUTCOMES = {
    "p": Tally(passes=1),
    "F": Tally(failures=1),
    "i": Tally(failures=1, is_unloaded=True),
    "?": Tally(message="it does not install"),
}


class Bench:
    """A letter for each point. A digit is a test that fails so many times in ten."""

    def __init__(self, letters, seed=0):
        self.letters, self.random, self.tallies = letters, random.Random(seed), {}

    def trial(self, point, runs):
        letter, tally = self.letters[int(point)], self.tallies.get(point, Tally())
        while tally.runs < runs and letter != "?":
            tally += OUTCOMES.get(letter) or OUTCOMES["pF"[self.random.random() < int(letter) / 10]]
        self.tallies[point] = tally if tally.runs else OUTCOMES["?"]
        return self.tallies[point]

    def find(self, line=None, repeat=3, **options):
        found = search(
            line or list(map(str, range(len(self.letters)))), self.trial, repeat, **options
        )
        return "broke" if found.is_break else "mended", list(map(int, found.suspects))


@pytest.mark.parametrize(("old", "new", "word"), [("p", "F", "broke"), ("F", "p", "mended")])
def test_every_place_of_the_change_with_every_set_of_gaps(old, new, word):
    for change, gaps in itertools.product(range(1, 8), itertools.product([0, 1], repeat=6)):
        truth = old * change + new * (8 - change)
        letters = "".join(
            "?" if gap else one for one, gap in zip(truth, (0, *gaps, 0), strict=True)
        )
        suspects = list(range(letters.rindex(old) + 1, letters.index(new) + 1))
        assert Bench(letters).find() == (word, suspects)


def test_a_thousand_points_take_a_dozen_steps():
    bench = Bench("p" * 700 + "F" * 300)
    assert bench.find() == ("broke", [700])
    assert len(bench.tallies) <= 12


@pytest.mark.parametrize("letters", ["pFp", "FpF", "ipi", "5p5"])
def test_ends_that_agree_end_it_at_once(letters):
    bench = Bench(letters)
    with pytest.raises(EndsAgree, match="both ends agree"):
        bench.find(repeat=10)
    assert set(bench.tallies) == {"0", "2"}


@pytest.mark.parametrize(("letters", "end"), [("?pF", 0), ("pF?", 2), ("ipF", 0)])
def test_an_end_without_a_verdict_is_named(letters, end):
    with pytest.raises(Error, match=f"the end {end} cannot be judged"):
        Bench(letters).find()


def test_a_failed_import_counts_only_if_an_end_fails_so():
    assert Bench("ppipF").find() == ("broke", [4])
    assert Bench("ppiFF").find() == ("broke", [2, 3])
    assert Bench("ppiii").find() == ("broke", [2])


@pytest.mark.parametrize(
    ("letters", "answer"),
    [
        ("ppppp555", ("broke", [5])),
        ("555ppppp", ("mended", [3])),
        ("55555FFF", ("broke", [5])),
        ("FFF55555", ("mended", [3])),
        ("ppp5ppFF", ("broke", [6])),
        ("ppp5FFFF", ("broke", [3, 4])),
    ],
)
def test_a_flaky_test_is_placed_rightly(letters, answer):
    assert sum(_answer(letters, seed, repeat=10) == answer for seed in range(200)) >= 196


@pytest.mark.parametrize(
    "outcomes", [("pppFpFpFpF", "pF", "F"), ("p", "p", "ppppF")], ids=["old end", "new end"]
)
def test_an_end_that_seemed_steady_is_found_to_be_flaky(outcomes):
    runs = {str(point): itertools.cycle(letters) for point, letters in enumerate(outcomes)}
    tallies = dict.fromkeys(runs, Tally())

    def trial(point, count):
        while tallies[point].runs < count:
            tallies[point] += OUTCOMES[next(runs[point])]
        return tallies[point]

    assert search(list(runs), trial, 3).suspects == ["2"]


@pytest.mark.parametrize(
    ("branch", "suspects"),
    [("pFF", [4]), ("ppp", [2]), ("p?F", [4, 5]), ("pp?", [5, 2]), ("pF?", [4])],
)
def test_a_merge_is_followed_into_its_branch(branch, suspects):
    def branches(before, point):
        return [["0", "3", "4", "5"]] if (before, point) == ("1", "2") else []

    assert Bench("ppF" + branch).find(["0", "1", "2"], branches=branches) == ("broke", suspects)


def test_a_branch_that_failed_from_its_start_is_not_blamed():
    def branches(before, point):
        return [["2", "3"]] if point == "1" else []

    assert Bench("pFFF").find(["0", "1"], branches=branches) == ("broke", [1])


def _answer(letters, seed, repeat):
    try:
        return Bench(letters, seed).find(repeat=repeat)
    except EndsAgree:
        return None
