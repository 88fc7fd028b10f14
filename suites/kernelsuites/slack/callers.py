"""What the place of a call tells: whose comparison it is, and which argument is the output."""

from __future__ import annotations

import ast
import functools
import linecache
import re
from pathlib import PurePath
from types import FrameType

# These may be installed from a checkout, so their paths do not tell.
_LIBRARIES = {"kernelgrid", "kernelrefs", "kernelsuites", "numpy", "torch"}
_INSTALLED = {"site-packages", "dist-packages"}
_REFERENCE = re.compile(
    r"(?<![a-z])(refs?|reference|expect|expected|desired|want|gold|golden|truth|baseline|zeros)"
    r"(?![a-z])",
    re.IGNORECASE,
)


def is_tests_own(caller: FrameType, test_module: str) -> bool:
    """Whether the caller is the test or one of its helpers, as opposed to a library."""
    module = str(caller.f_globals.get("__name__"))
    package = module.partition(".")[0]
    if module == test_module:
        return True
    if package in _LIBRARIES:
        return False
    if package == test_module.partition(".")[0]:  # tests may be installed too
        return True
    return not _INSTALLED.intersection(PurePath(caller.f_code.co_filename).parts)


def is_swapped(caller: FrameType, name: str) -> bool:
    """Whether the source names only the first argument as a reference, as in `(ref, out)`."""
    return (caller.f_lineno, name) in _swapped_calls(caller.f_code.co_filename)


@functools.cache
def _swapped_calls(file: str) -> set[tuple[int, str]]:
    """Each line of each such call, with the function's name."""
    try:
        tree = ast.parse("".join(linecache.getlines(file)))
    except (SyntaxError, ValueError):
        return set()
    found: set[tuple[int, str]] = set()
    for call in ast.walk(tree):
        if isinstance(call, ast.Call) and (name := _name_if_swapped(call)):
            lines = range(call.lineno, (call.end_lineno or call.lineno) + 1)
            found.update((line, name) for line in lines)
    return found


def _name_if_swapped(call: ast.Call) -> str:
    function, arguments = call.func, call.args
    name = function.attr if isinstance(function, ast.Attribute) else getattr(function, "id", "")
    if not name.endswith(("close", "almost_equal")):
        return ""
    if isinstance(function, ast.Attribute) and len(arguments) == 1:  # as in ref.allclose(out)
        arguments = [function.value, *arguments]
    references = [bool(_REFERENCE.search(ast.unparse(one))) for one in arguments[:2]]
    return name if references == [True, False] else ""
