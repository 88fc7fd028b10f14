"""A script that runs a sample of the `full` tier from the source folders that it is given.

It writes waited.json: the seconds that the tests spent outside the backend, and their outcomes.
"""

from __future__ import annotations

import importlib
import json
import os
import sys
import time
from collections.abc import Callable, Generator
from pathlib import Path
from typing import Any

import pytest

SUITES = ("fused", "sparse", "vae", "attention", "gdn")  # the released ones
BACKEND = "kernelsuites.backends.pytorch"
EVERY = 3  # the middle one of so many tests is taken, in the order of their names
_STAGES = {"gdn_cumsum", "gdn_kkt_solve", "gdn_prepare_h", "gdn_fused_fwd"}  # of test_gdn_chained
# Left out: they take minutes, nearly all in the reference, and so would flatter a cache.
_LARGEST = ("4096+4096", "2048+2048")


class Stopwatch:
    """A pytest plugin that picks the sample, and times it."""

    def __init__(self) -> None:
        self.seconds = 0.0
        self.outcomes: dict[str, tuple[str, float]] = {}

    def not_counting(self, kernel: Callable[..., Any]) -> Callable[..., Any]:
        def timed(*args: Any, **kwargs: Any) -> Any:
            start = time.perf_counter()
            try:
                return kernel(*args, **kwargs)
            finally:
                self.seconds -= time.perf_counter() - start

        return timed

    def pytest_collection_modifyitems(self, items: list[pytest.Function]) -> None:
        items[:] = sorted(filter(_is_candidate, items), key=lambda item: item.name)[
            EVERY // 2 :: EVERY
        ]
        backend = importlib.import_module(BACKEND)
        for op in {item.originalname.removeprefix("test_") for item in items} | _STAGES:
            if hasattr(backend, op):
                setattr(backend, op, self.not_counting(getattr(backend, op)))

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_call(self, item: pytest.Item) -> Generator[None]:
        properties, status = _fresh_properties(), "failed"
        start = time.perf_counter()
        try:
            yield
            status = "passed"
        finally:
            self.seconds += time.perf_counter() - start
            self.outcomes[item.name] = (status, float(properties().get("budget_used", "nan")))


def _is_candidate(item: pytest.Function) -> bool:
    """Tell whether this is a released bfloat16 test that the `full` tier adds."""
    case: Any = item.callspec.params["case"]
    is_released = "layouts-singly" not in case.name
    is_largest = case.name.endswith(_LARGEST)
    return "bfloat16" in item.name and case.tier == "full" and is_released and not is_largest


def _fresh_properties() -> Callable[[], Any]:
    """Forget the last test's properties, and return a way to read the next one's."""
    try:
        facts = importlib.import_module("kernelgrid.model.facts")
    except ImportError:  # the released commit
        current = importlib.import_module("kernelgrid.properties").current
        current.clear()
        return lambda: current
    notebook = facts.begin_notebook()
    return lambda: notebook.facts.properties


def main(sources: list[str]) -> int:
    sys.path[:1] = sources  # ahead of an installed kernelgrid, and in place of this folder
    os.environ.update(KERNELGRID_BACKEND=BACKEND, KERNELGRID_TIER="full")
    os.environ["PYTEST_DISABLE_PLUGIN_AUTOLOAD"] = "1"
    stopwatch = Stopwatch()
    code = pytest.main(["--pyargs", *(f"kernelsuites.{name}" for name in SUITES)], [stopwatch])
    if not str(sys.modules[BACKEND].__file__).startswith(tuple(sources)):
        raise SystemExit(f"the suites did not come from {sources}")
    found = {"seconds": stopwatch.seconds, "outcomes": stopwatch.outcomes}
    Path("waited.json").write_text(json.dumps(found))
    return code


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
