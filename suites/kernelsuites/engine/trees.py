"""Arguments and outputs may be nested in tuples, lists, dicts and dataclasses. This walks them."""

from __future__ import annotations

import copy
import dataclasses
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import torch
from torch import Tensor

Path = tuple[Any, ...]  # the keys that lead to a leaf


def _branches(tree: Any) -> Mapping[Any, Any] | None:
    if isinstance(tree, dict):
        return tree
    if isinstance(tree, tuple | list):
        return dict(enumerate(tree))
    if dataclasses.is_dataclass(tree) and not isinstance(tree, type):
        return {field.name: getattr(tree, field.name, None) for field in dataclasses.fields(tree)}
    return None


def leaves(tree: Any, path: Path = ()) -> dict[Path, Any]:
    branches = _branches(tree)
    if branches is None:
        return {path: tree}
    found = {}
    for key, branch in branches.items():
        found.update(leaves(branch, (*path, key)))
    return found


def mapped(tree: Any, change: Callable[[Path, Any], Any], path: Path = ()) -> Any:
    """Return `tree` with each leaf changed. A container in which nothing changes is not copied."""
    old = _branches(tree)
    if old is None:
        return change(path, tree)
    new = {key: mapped(branch, change, (*path, key)) for key, branch in old.items()}
    if all(new[key] is old[key] for key in old):
        return tree
    if isinstance(tree, tuple | list):
        return getattr(tree, "_make", type(tree))(list(new.values()))  # `_make`: a namedtuple
    rebuilt = copy.copy(tree)
    for key, branch in new.items():
        if isinstance(rebuilt, dict):
            rebuilt[key] = branch
        else:
            object.__setattr__(rebuilt, key, branch)  # it may be frozen
    return rebuilt


def is_array(leaf: Any) -> bool:
    """Tell whether `leaf` is an array of NumPy, JAX or the like."""
    return hasattr(leaf, "__array__") and not isinstance(leaf, Tensor | np.generic | type)


def from_array(leaf: Any) -> Tensor:
    array = np.array(leaf, order="C")
    dtype = getattr(torch, array.dtype.name, None)
    if not isinstance(dtype, torch.dtype):
        raise TypeError(f"an array has dtype {array.dtype}, which PyTorch does not have")
    if array.dtype.isbuiltin == 2:  # an extension's type, such as bfloat16: torch takes the bits
        return torch.from_numpy(array.view(f"i{array.itemsize}")).view(dtype)
    return torch.from_numpy(array.astype(array.dtype.newbyteorder("="), copy=False))
