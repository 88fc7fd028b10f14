"""What it takes for modules that were imported before a fork to behave as fresh ones."""

from __future__ import annotations

import contextlib
import sys
from collections.abc import Iterator


def reseed() -> None:
    """Seed anew, since a fresh interpreter would not draw the numbers that its siblings draw."""
    if numpy_random := sys.modules.get("numpy.random"):
        numpy_random.seed()
    if generator := getattr(sys.modules.get("torch"), "default_generator", None):
        generator.seed()


@contextlib.contextmanager
def writing_bytecode(write: bool) -> Iterator[None]:
    """Override PYTHONDONTWRITEBYTECODE. uv compiles nothing, so torch would take seconds."""
    setting = sys.dont_write_bytecode
    sys.dont_write_bytecode = setting and not write
    yield
    sys.dont_write_bytecode = setting
