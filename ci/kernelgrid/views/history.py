"""The history in a terminal: run by run for a few tests, or else what has changed."""

from __future__ import annotations

import itertools
import sys
from collections import defaultdict
from collections.abc import Sequence

from rich.text import Text

from kernelgrid.base.wording import abbreviate, at_most, join_distinct, natural, plural
from kernelgrid.matrix.history_notes import Notes, notes_on
from kernelgrid.matrix.history_spells import Spell
from kernelgrid.matrix.run_changes import label
from kernelgrid.matrix.whole_runs import whole_runs
from kernelgrid.model.history import History, Point
from kernelgrid.model.test_ids import full_name
from kernelgrid.model.words import State
from kernelgrid.views.console import show
from kernelgrid.views.history_table import duration, share, show_runs, style_of

_MOST_TABLES = 12  # each is of one test in one environment
_FEW = 40  # results, all of which can be listed
_MOST_GROUPS, _MOST_IN_GROUP, _MOST_NOTES = 12, 4, 8
_MOST_STRETCHES = 4
_LEAST_SECONDS = 0.1  # a smaller change in a test's time is chance


def show_history(
    history: History,
    envs: Sequence[str],
    spells: Sequence[Spell],
    *,
    is_asked_for: bool,
    is_whole: bool,
) -> None:
    """`is_asked_for` says that a pattern chose the tests, and `is_whole` that nothing is cut."""
    notes = notes_on(history, (one.place for one in spells if is_asked_for or not one.is_gone))
    if is_asked_for:
        envs = list({spell.place.env for spell in spells})
    if len(spells) <= _MOST_TABLES or (is_whole and is_asked_for):
        _show_tables(history, spells, notes, is_whole)
    else:
        is_whole = is_whole or len(spells) <= _FEW
        left = _show_groups(history, spells, is_asked_for, is_whole)
        _show_notes(notes, is_whole)
        if left:
            show(left)
        show(Text("`kernelgrid history SUITE::TEST --env ENV` shows a test run by run.\n", "dim"))
    extents = defaultdict(list)
    for env in sorted(envs, key=natural):
        extents[_extent(history, env)].append(env)
    for extent, names in extents.items():
        show(Text(f"{', '.join(names)}: {extent}", "dim"))


def _show_tables(history: History, spells: Sequence[Spell], notes: Notes, is_whole: bool) -> None:
    ordered = sorted(spells, key=_by_test)
    for key, group in itertools.groupby(ordered, lambda one: one.place[1:]):
        show(Text(full_name(*key), "bold"), wrap=False)
        for spell in group:
            show(_heading(spell, spell.place.env), indent=2, wrap=False)
            for _, note in notes.get(spell.place, ()):
                show(Text(note, "yellow"), indent=4)
            show_runs(history.series(*spell.place), is_whole=is_whole)
            show("")


def _show_groups(
    history: History, spells: Sequence[Spell], is_asked_for: bool, is_whole: bool
) -> str:
    """Tests that changed together are listed together. Returns a line on those left out."""
    is_choosy = not (is_asked_for or is_whole)
    listed = [one for one in spells if not is_choosy or _is_news(one)]
    groups: dict[str, list[Spell]] = defaultdict(list)
    for one in sorted(listed, key=lambda one: (one.gone_at or one.first).started, reverse=True):
        groups[one.in_words].append(one)
    ordered = sorted(groups.values(), key=lambda group: _rank(group[0]))
    most_groups, most = (sys.maxsize,) * 2 if is_whole else (_MOST_GROUPS, _MOST_IN_GROUP)
    for group in ordered[:most_groups]:
        _show_group(history, group, most)

    counts = {
        "more not listed": sum(map(len, ordered[most_groups:])),
        "unchanged in all kept runs": len(spells) - len(listed),
    }
    left = ", ".join(f"{count:,} {words}" for words, count in counts.items() if count)
    return left and f"Of {len(spells):,} results: {left}. --all lists them."


def _show_group(history: History, group: Sequence[Spell], most: int) -> None:
    group = sorted(group, key=_by_test)
    envs = sorted({one.place.env for one in group}, key=natural)
    show(_heading(group[0], abbreviate(envs, most)), wrap=False)
    tests = [list(same) for _, same in itertools.groupby(group, lambda one: one.place[1:])]
    lines = []
    for same in tests[:most]:
        lines.append(full_name(*same[0].place[1:]))
        shown = same if most > _MOST_IN_GROUP else same[:1]
        for one in shown:
            trace = _trace(history.series(*one.place))
            lines.append(f"    {one.place.env}: {trace}" if envs[1:] else f"    {trace}")
        if others := [one.place.env for one in same[len(shown) :]]:
            lines[-1] += f" (also in {abbreviate(others, 1)})"
    if tests[most:]:
        lines.append(f"and {plural(len(tests) - most, 'more test')}")
    show("\n".join(lines) + "\n", indent=4, wrap=False)


def _is_news(spell: Spell) -> bool:
    return spell.is_gone or spell.status.is_bad or spell.was is not None


def _rank(spell: Spell) -> tuple[bool, ...]:
    """What is bad comes first, then what has changed, then what has gone."""
    return not _is_news(spell), spell.is_gone, not spell.status.is_bad


def _heading(spell: Spell, envs: str) -> Text:
    style = "dim" if spell.is_gone else style_of(spell.status)
    return Text.assemble((envs, "bold"), ": ", (spell.in_words, style))


def _trace(points: Sequence[Point]) -> str:
    """Such as "12 passed, 3 failed; budget 20% -> 140%; time 1.20 s"."""
    runs = itertools.groupby(point.status for point in points)
    stretches = [f"{len(list(same))} {status}" for status, same in runs]
    if len(stretches) > _MOST_STRETCHES:
        stretches = ["...", *stretches[-_MOST_STRETCHES:]]
    parts = [", ".join(stretches)]
    if budgets := [share(point.budget) for point in points if point.budget is not None]:
        parts.append(f"budget {_from_to(budgets)}")
    if times := [point.seconds for point in points if point.status.has_run]:
        is_news = abs(times[-1] - times[0]) > max(_LEAST_SECONDS, min(times[0], times[-1]) / 2)
        parts.append(
            f"time {_from_to([duration(times[0 if is_news else -1]), duration(times[-1])])}"
        )
    return "; ".join(parts)


def _from_to(values: Sequence[str]) -> str:
    return join_distinct(" -> ", [values[0], values[-1]])


def _by_test(spell: Spell) -> tuple[object, ...]:
    env, suite, test = spell.place
    return suite, natural(test), test, natural(env)


def _show_notes(notes: Notes, is_whole: bool) -> None:
    sections = defaultdict(list)
    for (env, suite, test), found in notes.items():
        for heading, note in found:
            sections[heading].append(f"{env} {full_name(suite, test)}: {note}")
    for heading, lines in sorted(sections.items()):
        show(Text(heading, "bold yellow"))
        show("\n".join(lines if is_whole else at_most(lines, _MOST_NOTES)) + "\n", indent=4)


def _extent(history: History, env: str) -> str:
    runs = history.runs(env)
    last = runs[-1]
    span = join_distinct(" to ", [label(runs[0]), label(last)])
    line = f"{plural(len(whole_runs(history.table(env).kept)), 'run')} kept, {span}"
    if last.commit:
        line += f", the last on {last.started[:10]}"
    if last.state is not State.RAN:
        line += f" ({last.state.words}: {last.reason}".removesuffix(": ") + ")"
    return line
