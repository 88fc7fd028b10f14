"""Reads what setup.py passes to `setup`, without running it."""

from __future__ import annotations

import ast
import contextlib

from kernelgrid.commands.init.imports import called_name, parse

UNKNOWN = ...  # stands for a value that only running the script would tell


class SetupScript:
    def __init__(self, source: str) -> None:
        tree = parse(source)
        self._nodes = list(ast.walk(tree)) if tree else []
        self._known: dict[str, object] = {}

    def argument(self, name: str) -> object:
        """Work out a keyword's value from literals, variables and functions. None, if absent."""
        for node in self._nodes:
            if isinstance(node, ast.keyword) and node.arg == name:
                with contextlib.suppress(RecursionError):
                    return self._value(node.value)
        return None

    def _value(self, node: ast.expr | None) -> object:
        match node:
            case ast.Constant(value=value):
                return value
            case ast.List(elts=items) | ast.Tuple(elts=items):
                return list(map(self._value, items))
            case ast.Dict(keys=keys, values=values):
                pairs = zip(keys, values, strict=True)
                return {str(self._value(key)): self._value(item) for key, item in pairs}
            case ast.BinOp(left=left, op=ast.Add(), right=right):
                return [*self._list(left), *self._list(right)]
            case ast.Call(keywords=keywords) if called_name(node) == "dict":
                return {one.arg: self._value(one.value) for one in keywords}
            case ast.Name(id=name) | ast.Call(func=ast.Name(id=name)):
                if name not in self._known:
                    self._known[name] = UNKNOWN  # in case it is made of itself
                    is_call = isinstance(node, ast.Call)
                    self._known[name] = self._returned(name) if is_call else self._variable(name)
                return self._known[name]
        return UNKNOWN

    def _list(self, node: ast.expr) -> list[object]:
        value = self._value(node)
        return value if isinstance(value, list) else [UNKNOWN]

    def _variable(self, name: str) -> object:
        assigned: list[ast.expr | None] = []
        entries = {}
        may_grow = False
        for node in self._nodes:
            match node:
                case ast.Assign([ast.Name(own)]) | ast.AnnAssign(ast.Name(own)) if own == name:
                    assigned.append(node.value)
                case ast.Assign([ast.Subscript(ast.Name(own), ast.Constant(key))]) if own == name:
                    entries[key] = self._value(node.value)
                case ast.AugAssign(ast.Name(own)) | ast.Attribute(ast.Name(own)) if own == name:
                    may_grow = True
        value = self._value(assigned[0]) if len(assigned) == 1 else UNKNOWN
        if entries:
            return {**value, **entries} if isinstance(value, dict) else entries
        return [*value, UNKNOWN] if may_grow and isinstance(value, list) else value

    def _returned(self, name: str) -> object:
        """A function with several ways out may ask which hardware there is."""
        functions = (n for n in self._nodes if isinstance(n, ast.FunctionDef) and n.name == name)
        inside = (node for function in functions for node in ast.walk(function))
        returns = [node.value for node in inside if isinstance(node, ast.Return)]
        return self._value(returns[0]) if len(returns) == 1 else UNKNOWN
