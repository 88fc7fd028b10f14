"""Finds what Python source imports, without running it."""

from __future__ import annotations

import ast
import re
import warnings
from collections.abc import Iterator

_IMPORT = re.compile(r"(?m)^[ \t]*((?:from [\w.]+ import \([^)]*\))|(?:import|from) .*)")


def imported_names(source: str) -> set[str]:
    """List in full the modules that it imports, and the names that it takes from them."""
    nodes = list(_nodes(source))
    names: set[str] = set()
    modules: dict[str, str] = {}  # by the name that the source knows them by
    starred: list[str] = []
    for node in nodes:
        if isinstance(node, ast.Import):
            names |= {alias.name for alias in node.names}
            modules |= {alias.asname or alias.name: alias.name for alias in node.names}
        elif isinstance(node, ast.ImportFrom) and node.module and not node.level:
            names |= {f"{node.module}.{alias.name}" for alias in node.names}
            starred += [node.module for alias in node.names if alias.name == "*"]
    packages = {name.partition(".")[0] for name in names}
    modules = {package: package for package in packages} | modules
    for node in nodes:
        match node:
            case ast.Attribute(value=ast.Name(id=name)) if name in modules:
                names.add(f"{modules[name]}.{node.attr}")
            case ast.Name():
                names |= {f"{module}.{node.id}" for module in starred}
    return names | packages


def _nodes(source: str) -> Iterator[ast.AST]:
    """A file that does not parse may be for a newer Python, so its imports are read one by one."""
    whole = _parse(source)
    trees = [whole] if whole else filter(None, map(_parse, _IMPORT.findall(source)))
    for tree in trees:
        yield from ast.walk(tree)


def _parse(source: str) -> ast.Module | None:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # such as of a bad escape, which is not ours to point out
        try:
            return ast.parse(source)
        except (SyntaxError, ValueError, RecursionError, MemoryError):
            return None
