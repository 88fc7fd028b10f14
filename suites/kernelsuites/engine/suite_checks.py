"""The kinds of check that the built-in suites make: of values, layouts, memory and state."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Iterator

import torch

from kernelgrid import Unsupported
from kernelgrid.model.facts import notebook
from kernelsuites.engine import layouts, memory, state
from kernelsuites.engine.calls import Kernel
from kernelsuites.engine.cases import Check
from kernelsuites.engine.layouts import CONTIGUOUS, HUGE_STRIDE
from kernelsuites.engine.memory import Fill
from kernelsuites.engine.trees import Path
from kernelsuites.engine.trial import Trial, require_layout

# `strided` and `transposed` are not here, since they have ids of their own.
_LAYOUTS = ("pitch", "offset", "sliced", "permuted", "expanded", HUGE_STRIDE)
_UPSTREAM_LAYOUTS = ("broadcast", "transposed")  # as from `sum()`, and from a product
_MOST_TRIED_ALONE = 3  # more take too long in a simulator, and are left to `layouts-singly`
_FILLS = {"NaN": memory.NANS, "large numbers": memory.LARGE_NUMBERS}

Arrangement = tuple[str, list[Path]]  # a layout, and the tensors that are in it


def check_layouts(trial: Trial, kernel: Kernel) -> None:
    """Try each layout on all tensors at once and, if few have rows, `pitch` on each of those.

    The second shows a kernel that takes one tensor's strides for another's. Upstream gradients
    also get the layouts that autograd often hands over, whatever the inputs' are.
    """
    __tracebackhide__ = True
    together = [*_arrangements(trial, kernel), *_upstream_arrangements(trial, kernel)]
    tensors = trial.calls[0].by_path
    alone = [("pitch", [path]) for path, x in tensors.items() if x.ndim > 1]
    is_cheap = 1 < len(alone) <= _MOST_TRIED_ALONE
    _try_each(trial, kernel, together + alone if is_cheap else together)


def check_layouts_singly(trial: Trial, kernel: Kernel) -> None:
    """Try each layout on each tensor alone."""
    __tracebackhide__ = True
    alone = [(layout, [path]) for layout, paths in _arrangements(trial, kernel) for path in paths]
    _try_each(trial, kernel, alone)


def check_memory(trial: Trial, kernel: Kernel) -> None:
    """Put guard bands round the inputs and all that the kernel allocates, with each fill."""
    __tracebackhide__ = True
    if kernel.copies_inputs:
        raise Unsupported("guard bands cannot be laid round the copies that this backend makes")
    if not memory.can_guard(kernel.device):
        raise Unsupported(f"guard bands cannot be laid on {kernel.device}")
    for name, fill in _FILLS.items():
        with _naming(f"with {name} round the inputs and in fresh memory"):
            trial.check_once(kernel, {}, fill)


def check_state(trial: Trial, kernel: Kernel) -> None:
    """Call the kernel on other values first, in the same buffers."""
    __tracebackhide__ = True
    redrawn = Trial(trial.op, trial.case, trial.dtype, trial.seed + 1)
    decoys = map(state.decoy_for, trial.calls, redrawn.calls)
    kernel = trial.op.observed(kernel)
    with _naming("after a call with other values in the same buffers"):
        draws = [
            state.after_a_decoy(kernel, call, decoy, _fill_for(kernel), trial.named)
            for call, decoy in zip(trial.calls, decoys, strict=True)
        ]
        trial.judge(draws, kernel).enforce()


def check_zero_rows(trial: Trial, kernel: Kernel) -> None:
    """Call the kernel with no rows, and then with some, where a failed launch may first show."""
    __tracebackhide__ = True
    with_rows = [path for path, x in trial.calls[0].by_path.items() if x.ndim > 1]
    empty = trial.with_inputs(lambda path, x: x[:0] if path in with_rows else x)
    with _naming("with no rows"):
        empty.check_once(kernel, {}, _fill_for(kernel))
    with _naming("after a call with no rows"):
        trial.check_once(kernel, {}, _fill_for(kernel))


CHECKS: dict[Check, Callable[[Trial, Kernel], object]] = {
    "values": Trial.check,
    "layouts": check_layouts,
    "layouts-singly": check_layouts_singly,
    "memory": check_memory,
    "state": check_state,
    "zero-rows": check_zero_rows,
}


def _arrangements(trial: Trial, kernel: Kernel) -> Iterator[Arrangement]:
    """Yield each layout that exists on the kernel's device, with the tensors that it changes."""
    for layout in _LAYOUTS:
        if layout == HUGE_STRIDE and torch.device(kernel.device).type != "cpu":
            continue
        if paths := _changed_by(layout, trial, kernel):
            yield layout, paths


def _upstream_arrangements(trial: Trial, kernel: Kernel) -> Iterator[Arrangement]:
    for layout in _UPSTREAM_LAYOUTS:
        changed = _changed_by(layout, trial, kernel)
        if paths := [path for path in changed if path[0] in trial.op.upstream]:
            yield layout, paths


def _changed_by(layout: str, trial: Trial, kernel: Kernel) -> list[Path]:
    """List the tensors that can be put in `layout`, and to which that makes a difference."""
    tensors = trial.calls[0].by_path
    paths = [path for path, x in tensors.items() if layouts.changes(x.contiguous(), layout)]
    if layout not in layouts.REPEATING:
        return paths
    # Repeats cannot be written in place. Autograd hands them over even so.
    written = set(kernel.inplace) - set(trial.op.upstream)
    floats = (path for path in paths if tensors[path].is_floating_point())  # offsets must differ
    return [path for path in floats if path[0] not in (*trial.op.never_expanded, *written)]


def _try_each(trial: Trial, kernel: Kernel, arrangements: list[Arrangement]) -> None:
    """Raises Unsupported if the kernel takes none of them."""
    __tracebackhide__ = True
    gaps = []
    for layout, paths in arrangements:
        laid_out = dict.fromkeys(paths, layout)
        tensors = trial.calls[0].name_of(paths[0]) if len(paths) == 1 else "the inputs"
        try:
            require_layout(kernel, layout)
            with _naming(f"with {tensors} in the layout {layout}"):
                _repeated_for(trial, laid_out).check_once(kernel, laid_out, _fill_for(kernel))
        except Unsupported as why:
            gaps.append((layout, str(why)))
    if len(gaps) == len(arrangements):
        raise Unsupported(gaps[0][1])
    if gaps:
        notebook().note(not_checked="\n".join(f"{name}: {why}" for name, why in dict(gaps).items()))


def _repeated_for(trial: Trial, laid_out: dict[Path, str]) -> Trial:
    """Make the inputs repeat where these layouts have a stride of 0."""
    if not any(layout in layouts.REPEATING for layout in laid_out.values()):
        return trial  # and so keep its references
    return trial.with_inputs(lambda path, x: layouts.values_in(x, laid_out.get(path, CONTIGUOUS)))


def _fill_for(kernel: Kernel) -> Fill | None:
    """Guard bands turn a stray store into a message, where it would corrupt the heap."""
    return None if kernel.copies_inputs else memory.NANS


@contextlib.contextmanager
def _naming(circumstance: str) -> Iterator[None]:
    """Make a failure, a crash or a hang within this block name the circumstance."""
    __tracebackhide__ = True
    notebook().announce(circumstance)
    try:
        yield
    except Unsupported:
        raise
    except AssertionError as error:
        error.args = (f"{circumstance}: {error}",)
        raise
    except Exception as error:
        raise AssertionError(f"{circumstance}: {type(error).__name__}: {error}") from error
    finally:
        notebook().announce("")
