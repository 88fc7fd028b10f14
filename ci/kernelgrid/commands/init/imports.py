"""Finds what Python source imports, without running it."""

from __future__ import annotations

import ast
import functools
import re
import warnings
from collections.abc import Iterator

_IMPORT = re.compile(r"(?m)^[ \t]*((?:from [\w.]+ import \([^)]*\))|(?:import|from) .*)")
_IMPORTERS = ("importorskip", "import_module", "__import__")


@functools.cache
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
        elif name := _imported_by_call(node):
            names.add(name)
    packages = {name.partition(".")[0] for name in names}
    modules = {package: package for package in packages} | modules
    for node in nodes:
        match node:
            case ast.Attribute(value=ast.Name(id=name)) if name in modules:
                names.add(f"{modules[name]}.{node.attr}")
            case ast.Name():
                names |= {f"{module}.{node.id}" for module in starred}
    return names | packages


def unconditional_packages(source: str) -> set[str]:
    """List the packages without which it does not import at all."""
    tree = parse(source)
    names = []
    for node in tree.body if tree else []:
        if isinstance(node, ast.Import):
            names += [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom) and node.module and not node.level:
            names.append(node.module)
    return {name.partition(".")[0] for name in names}


def import_lines(source: str) -> list[str]:
    """Find what looks like an import. This is far quicker than parsing."""
    return _IMPORT.findall(source)


def called_name(node: ast.AST) -> str:
    """The last part of the name that a call calls, or nothing if `node` is no such call."""
    match node:
        case ast.Call(func=ast.Name(id=name) | ast.Attribute(attr=name)):
            return name
    return ""


def _imported_by_call(node: ast.AST) -> str:
    match node:
        case ast.Call(args=[ast.Constant(value=str(name)), *_]) if called_name(node) in _IMPORTERS:
            return name
    return ""


def _nodes(source: str) -> Iterator[ast.AST]:
    """A file that does not parse may be for a newer Python, so its imports are read one by one."""
    whole = parse(source)
    trees = [whole] if whole else filter(None, map(parse, import_lines(source)))
    for tree in trees:
        yield from ast.walk(tree)


def parse(source: str) -> ast.Module | None:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # such as of a bad escape, which is not ours to point out
        try:
            return ast.parse(source)
        except (SyntaxError, ValueError, RecursionError, MemoryError):
            return None
