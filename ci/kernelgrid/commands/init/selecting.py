"""Finds the tests that a column without hardware cannot run."""

from __future__ import annotations

import ast
import contextlib
import math
import os
import re
import shlex
from collections.abc import Iterator
from pathlib import Path

from kernelgrid.commands.init import survey
from kernelgrid.commands.init.code import Code
from kernelgrid.commands.init.declared import Declared
from kernelgrid.commands.init.imports import called_name, parse, unconditional_packages
from kernelgrid.config.pytest_arguments import last_expression

MOST_CASES = 1000  # of one test, for an interpreter that takes about a second for each

# The words for each kind of hardware. The first kind that fits is taken.
_KINDS = {
    "several": r"multi_?(gpu|device|card)s?|\d+_?gpus?|gpus|nccl|rccl",
    "one-chip": r"sm_?\d+a?|[ahb][12]00|ampere|hopper|blackwell",
    "neuron": r"neuronx?|trainium|inferentia|trn\d|inf\d",
    "rocm": r"rocm|hip|amd|gfx\w+|mi\d{3}x?",
    "other": r"tpu|xpu|npu|hpu|mps|metal|gaudi|ascend",
    "cuda": r"cuda|nvidia",
    "gpu": r"gpu|accelerator|hardware",
}
_DENIALS = r"no|not|non|without|skip|skipif|xfail|cpu|sim|simulat\w+|interpret\w*|mock\w*|fake"
# Packages that come with a vendor's stack. With each is a word that is in its requirement's name.
_SDKS = {
    "cuda": "cuda",
    "cupy": "cupy",
    "cutlass": "cutlass",
    "flash_attn": "flash",
    "nki": "nki",
    "neuronxcc": "neuronx",
    "torch_neuronx": "neuronx",
    "torch_xla": "xla",
}
_REGISTERED = re.compile(r"""addinivalue_line\(\s*["']markers["']\s*,\s*\(?\s*["'](.*?)["']""")


def hardware_markers(root: Path, code: Code) -> dict[str, str]:
    """Find the markers that ask for hardware, each with the kind that it asks for."""
    lines = survey.texts(survey.pytest_settings(root).get("markers"))
    meanings: dict[str, str] = {}
    for text in code.tests.values():
        lines += _REGISTERED.findall(text)
        meanings |= dict.fromkeys(re.findall(r"\bmark\.(\w+)", text), "")
    for line in lines:
        if found := re.match(r"(\w+)[^:]*:?(.*)", line):
            meanings[found[1]] = found[2]
    kinds = {name: _kind(name, meanings[name]) for name in sorted(meanings)}
    return {name: kind for name, kind in kinds.items() if kind}


def _kind(name: str, meaning: str) -> str:
    if _has_word(_DENIALS, name):
        return ""
    need = re.search(r"(?i)\b(?:requir\w+|need\w*) ([^.;(]*)", meaning)
    says = need[1] if need and not _has_word(_DENIALS, meaning[: need.end()]) else ""
    says = re.sub(r"(?i)(a|one|single|nvidia|cuda) gpus", r"\1 gpu", says)
    return next((kind for kind, words in _KINDS.items() if _has_word(words, f"{name} {says}")), "")


def _has_word(words: str, text: str) -> bool:
    return bool(re.search(rf"(?i)(?<![a-z\d])({words})(?![a-z\d])", text))


def own_expression(root: Path) -> str:
    """Find the `-m` in the project's addopts, which a column's would replace."""
    addopts = survey.pytest_settings(root).get("addopts")
    words = survey.texts(addopts)
    if isinstance(addopts, str):
        with contextlib.suppress(ValueError):
            words = shlex.split(addopts)
    return last_expression("-m", words)


def distributed_tests(code: Code) -> Iterator[str]:
    """Yield the ids of tests that start a group of processes, in which no CPU poses as a GPU."""
    for path, text in code.tests.items():
        tree = parse(text) if "spawn" in text and "init_process_group" in text else None
        tests = dict(_tests_in(tree.body, path.as_posix())) if tree else {}
        for name, test in tests.items():
            if any(called_name(node) == "spawn" for node in ast.walk(test)):
                # --deselect takes the start of an id, and must catch no other test.
                if not any(other.startswith(name) and other != name for other in tests):
                    yield name
                elif any(called_name(one) == "parametrize" for one in test.decorator_list):
                    yield f"{name}["


def ignored_by_make(root: Path) -> list[str]:
    """List what the project's own `make test` leaves out."""
    recipe = re.search(r"(?m)^tests?[ \t]*:.*\n((?:\t.*\n?)+)", survey.text_of(root / "Makefile"))
    if not recipe or len(re.findall(r"\bpytest\b", recipe[1])) != 1:  # a second may run the rest
        return []
    paths = re.findall(r"--ignore[= ]([\w./-]+)(?!\S)", recipe[1])
    return [path.rstrip("/") for path in paths if os.path.exists(root / path)]


def files_for_sdks(code: Code, declared: Declared) -> Iterator[str]:
    """Yield the test files that cannot be imported without a vendor's package that is not there."""
    required = " ".join(one.name.lower() for one in declared.requirements())
    lacking = {sdk for sdk, word in _SDKS.items() if word not in required}
    for path, text in code.tests.items():
        if survey.is_test_file(path) and any(sdk in text for sdk in lacking):
            # find_spec("a.b") imports a.
            probed = re.findall(r"""(?m)^\w+ = [\w.]*find_spec\(["'](\w+)\.""", text)
            needed = lacking & {*unconditional_packages(text), *probed}
            if not all(map(code.has_module, needed)):
                yield path.as_posix()


def sweeping_files(code: Code) -> Iterator[str]:
    """Yield the files in which one test has too many cases. Even collecting them takes minutes."""
    for path, text in code.tests.items():
        tree = parse(text) if "parametrize" in text and survey.is_test_file(path) else None
        if tree and any(_fewest_cases(test) > MOST_CASES for _, test in _tests_in(tree.body, "")):
            yield path.as_posix()


def _fewest_cases(test: ast.FunctionDef) -> int:
    """Count only the lists that are written out."""
    lengths = []
    for decorator in test.decorator_list:
        match decorator:
            case ast.Call(args=[_, ast.List(values) | ast.Tuple(values), *_]):
                lengths.append(len(values) if called_name(decorator) == "parametrize" else 1)
    return math.prod(lengths)


def _tests_in(body: list[ast.stmt], parent: str) -> Iterator[tuple[str, ast.FunctionDef]]:
    for node in body:
        if isinstance(node, ast.ClassDef):
            yield from _tests_in(node.body, f"{parent}::{node.name}")
        elif isinstance(node, ast.FunctionDef) and node.name.startswith("test"):
            yield f"{parent}::{node.name}", node
