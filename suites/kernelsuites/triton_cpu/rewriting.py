"""Rewrites a kernel's source, so that Python gives it the meaning that Triton's compiler does."""

from __future__ import annotations

import ast
import functools
import inspect
import types
from collections.abc import Callable
from typing import Any

import triton.language as tl
from triton.runtime import interpreter
from triton.runtime.interpreter import interpreter_semantic

from kernelsuites.triton_cpu.language import loop


def _assigned(value: Any) -> Any:
    """A number becomes a scalar when it is assigned, and so does each one in a tuple."""
    if type(value) is tuple:
        return tuple(map(_assigned, value))
    return interpreter_semantic.to_tensor(value, False)


def _combined(method: str, *operands: Callable[[], Any]) -> Any:
    """`and` and `or` are elementwise on tensors. Only a constant cuts them short."""
    tensors = []
    for operand in operands:
        value = operand()
        if isinstance(value, tl.tensor):
            tensors.append(value)
        elif bool(value) == (method == "logical_or"):
            return value
    return functools.reduce(getattr(tl.tensor, method), tensors) if tensors else value


def _negated(value: Any) -> Any:
    return value.__not__() if isinstance(value, tl.tensor) else not value


def _extreme(of_numbers: Callable[..., Any], of_tensors: str, *values: Any) -> Any:
    if any(isinstance(x, tl.tensor) for x in values):
        return functools.reduce(getattr(tl, of_tensors), values)
    return of_numbers(*values)


# What a rewritten kernel finds in its closure.
_HELPERS = {
    "_assigned_": _assigned,
    "_and_": functools.partial(_combined, "logical_and"),
    "_or_": functools.partial(_combined, "logical_or"),
    "_not_": _negated,
    "_min_": functools.partial(_extreme, min, "minimum"),
    "_max_": functools.partial(_extreme, max, "maximum"),
    "_range_": loop,
    "_InterpreterComparison": getattr(interpreter, "_InterpreterComparison", None),  # from 3.9 on
}


def _call_of(helper: str, *arguments: ast.expr) -> ast.Call:
    return ast.Call(ast.Name(helper, ast.Load()), list(arguments), [])


def _parameters(*names: str) -> ast.arguments:
    return ast.arguments([], [ast.arg(name) for name in names], None, [], [], None, [])


class _Transformer(interpreter.ASTTransformer):  # type: ignore[misc]
    def __init__(self, shadowed: set[str]) -> None:
        self._builtins = {"min", "max", "range"} - shadowed

    def visit_Assign(self, node: ast.Assign) -> ast.AST:
        self.generic_visit(node)
        node.value = ast.copy_location(_call_of("_assigned_", node.value), node.value)
        return node

    def visit_BoolOp(self, node: ast.BoolOp) -> ast.AST:
        self.generic_visit(node)
        operands = [ast.Lambda(_parameters(), value) for value in node.values]
        helper = "_and_" if isinstance(node.op, ast.And) else "_or_"
        return ast.copy_location(_call_of(helper, *operands), node)

    def visit_UnaryOp(self, node: ast.UnaryOp) -> ast.AST:
        self.generic_visit(node)
        if isinstance(node.op, ast.Not):
            return ast.copy_location(_call_of("_not_", node.operand), node)
        return node

    def visit_Call(self, node: ast.Call) -> ast.AST:
        self.generic_visit(node)
        if isinstance(node.func, ast.Name) and node.func.id in self._builtins:
            node.func.id = f"_{node.func.id}_"
        return node


@functools.cache
def rewritten(function: types.FunctionType) -> Callable[..., Any]:
    """Return the function to run. It keeps its file and lines, and sees the same variables."""
    cells = zip(function.__code__.co_freevars, function.__closure__ or (), strict=True)
    closure = {name: cell.cell_contents for name, cell in cells}
    transformer = _Transformer({*closure, *function.__globals__, *function.__code__.co_varnames})
    definition = _definition_of(function)
    definition.body = [transformer.visit(statement) for statement in definition.body]

    # A function round it hands it the helpers, so its module gets no new names.
    closure |= _HELPERS
    module = ast.parse(f"def outer({', '.join(closure)}): return _kernel_")
    module.body[0].body.insert(0, definition)  # type: ignore[attr-defined]
    code = compile(ast.fix_missing_locations(module), function.__code__.co_filename, "exec")
    defined: dict[str, Any] = {}
    exec(code, function.__globals__, defined)
    kernel: types.FunctionType = defined["outer"](**closure)
    kernel.__code__ = kernel.__code__.replace(co_name=function.__name__)
    kernel.__qualname__ = function.__qualname__
    kernel.__defaults__, kernel.__kwdefaults__ = function.__defaults__, function.__kwdefaults__
    return kernel


def _definition_of(function: types.FunctionType) -> ast.FunctionDef:
    """Parse the function, and drop all that was evaluated when it was defined."""
    lines, first = inspect.getsourcelines(function)
    # Under `if`, it may be indented. To dedent it would move the columns of its tracebacks.
    opening = ["if 1:\n"] if lines[0][0].isspace() else []
    tree = ast.increment_lineno(ast.parse("".join(opening + lines)), first - 1 - len(opening))
    definition = next(node for node in ast.walk(tree) if isinstance(node, ast.FunctionDef))
    definition.name, definition.decorator_list, definition.returns = "_kernel_", [], None
    parameters = definition.args
    parameters.defaults, parameters.kw_defaults = [], [None] * len(parameters.kwonlyargs)
    for node in ast.walk(parameters):
        if isinstance(node, ast.arg):
            node.annotation = None
    return definition
