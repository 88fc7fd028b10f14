"""Conformance suites, one per kernel family, and the backends that they run against."""

import importlib
from typing import TYPE_CHECKING

# The public names are imported on first use, since they need torch and kernelsuites.slack does not.
_MODULES = {
    "Draw": "kernelsuites.engine.user.drawing",
    "assert_close": "kernelsuites.engine.compare",
    "kernel_test": "kernelsuites.engine.user.api",
    "precision": "kernelsuites.engine.precision",
}

__all__ = ["Draw", "assert_close", "kernel_test", "precision"]

if TYPE_CHECKING:
    from kernelsuites.engine.compare import assert_close
    from kernelsuites.engine.precision import precision
    from kernelsuites.engine.user.api import kernel_test
    from kernelsuites.engine.user.drawing import Draw
else:  # so that a type checker still refuses a name that is misspelt

    def __getattr__(name: str) -> object:
        if name not in _MODULES:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(importlib.import_module(_MODULES[name]), name)
