"""Puts a stand-in in the place of each comparison function, which tells of its calls."""

from __future__ import annotations

import contextlib
import functools
import importlib
import pkgutil
import sys
import threading
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from types import FrameType, MethodType, ModuleType
from typing import Any

import pytest

from kernelsuites.slack.after_import import AfterImport
from kernelsuites.slack.pairs import Pair

_FUNCTIONS = {
    "numpy": ("allclose", "isclose"),
    "numpy.testing": ("assert_allclose", "assert_almost_equal", "assert_array_almost_equal"),
    "torch": ("allclose", "isclose", "Tensor.allclose", "Tensor.isclose"),
    "torch.testing": ("assert_allclose", "assert_close"),
}

_thread = threading.local()


@dataclass(frozen=True)
class Call:
    """A comparison that has been made."""

    library: str
    name: str
    args: tuple[Any, ...]
    kwargs: dict[str, Any]
    caller: FrameType
    answer: Any  # what it returned; False if it raised AssertionError

    @property
    def has_passed(self) -> bool:
        return bool(self.answer.all()) if self.name == "isclose" else self.answer is not False

    @property
    def has_partly_passed(self) -> bool:
        return self.name == "isclose" and bool(self.answer.any()) and not self.has_passed

    @contextlib.contextmanager
    def read(self) -> Iterator[list[Pair]]:
        """Give what was compared, in a context in which to measure it."""
        readers = importlib.import_module(f"kernelsuites.slack.{self.library}_calls")
        with readers.unobserved():
            yield getattr(readers, self.name)(*self.args, **self.kwargs)


class Watcher:
    def __init__(self, listener: Callable[[Call], None]) -> None:
        self._listener = listener
        self._patches = pytest.MonkeyPatch()
        self._imports = AfterImport(_FUNCTIONS, self._watch)

    def close(self) -> None:
        self._imports.close()
        self._patches.undo()

    def _watch(self, module: ModuleType) -> None:
        for path in _FUNCTIONS.get(module.__name__, ()):
            class_name, _, name = path.rpartition(".")
            owner = getattr(module, class_name, None) if class_name else module
            if original := getattr(owner, name, None):  # a version may lack it
                stand_in = _StandIn(f"{module.__name__}.{path}", original, self._listener)
                self._patches.setattr(owner, name, stand_in)
        if module.__name__ == "torch":
            # TorchScript knows its built-in functions by their identity.
            with contextlib.suppress(AttributeError):
                for name in ("allclose", "isclose"):
                    module.jit._builtins._register_builtin(getattr(module, name), f"aten::{name}")


class _StandIn:
    """Equals its original, since array classes look up their overrides by the function."""

    def __init__(self, path: str, original: Any, listener: Callable[[Call], None]) -> None:
        self._original = original
        self._path = path
        self._listener = listener
        functools.update_wrapper(self, original, updated=())

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        __tracebackhide__ = True
        if _is_compiling() or getattr(_thread, "is_comparing", False):
            return self._original(*args, **kwargs)
        _thread.is_comparing = True
        try:
            answer = self._original(*args, **kwargs)
        except AssertionError:
            self._tell(args, kwargs, answer=False)
            raise
        else:
            self._tell(args, kwargs, answer=answer)
            return answer
        finally:
            _thread.is_comparing = False

    def _tell(self, args: tuple[Any, ...], kwargs: dict[str, Any], *, answer: Any) -> None:
        library, *_, name = self._path.split(".")
        with contextlib.suppress(Exception):  # such as for a thread that has no calling frame
            self._listener(Call(library, name, args, kwargs, sys._getframe(2), answer))

    def __get__(self, instance: object, owner: type | None = None) -> Any:
        """Become a method only where the original would."""
        if instance is None or not hasattr(type(self._original), "__get__"):
            return self
        return MethodType(self, instance)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._original, name)

    def __eq__(self, other: object) -> bool:
        return other is self or other is self._original

    def __hash__(self) -> int:
        return hash(self._original)

    def __repr__(self) -> str:
        return repr(self._original)

    def __reduce__(self) -> tuple[Any, ...]:
        return pkgutil.resolve_name, (self._path,)


def _is_compiling() -> bool:
    """Whether torch.compile is tracing this code, which it must do without the audit."""
    ask = getattr(sys.modules.get("torch.compiler"), "is_dynamo_compiling", None)
    return ask is not None and bool(ask())
