"""What `kernelgrid --verbose` and `nox --verbose` add."""

from __future__ import annotations

import logging

_LEVEL = logging.DEBUG - 1  # Nox always shows DEBUG, and this level with its own --verbose
_logger = logging.getLogger("kernelgrid")


def explain(message: str) -> None:
    """Say why something is done, or how, to those who have asked."""
    _logger.log(_LEVEL, "%s", message)


def is_on() -> bool:
    return _logger.isEnabledFor(_LEVEL)


def switch_on() -> None:
    _logger.addHandler(logging.StreamHandler())
    _logger.setLevel(_LEVEL)
