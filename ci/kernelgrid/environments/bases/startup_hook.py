"""Copied into an environment, where a .pth file calls it: adds a base's packages behind its own."""

from __future__ import annotations

import os
import site
import sys

_is_done = False


def add_base(path: list[str], sites: list[str], skipped: list[str], bytecode: str) -> None:
    """`skipped` names the .pth files of packages that the environment has its own copy of."""
    global _is_done
    if _is_done:  # some versions of Python read a virtual environment's .pth files twice
        return
    _is_done = True
    if not (sys.dont_write_bytecode or sys.pycache_prefix):
        sys.pycache_prefix = bytecode  # or else imports would write into the base
    # setuptools puts the finder of an editable install last, where the base's copy would win.
    sys.meta_path.sort(key=lambda one: not getattr(one, "__module__", "").startswith("__editable"))
    for entry in path:
        if entry not in sys.path:
            sys.path.append(entry)
        if entry in sites and os.path.isdir(entry):
            for name in sorted(os.listdir(entry)):
                if name.endswith(".pth") and name[0] != "." and name not in skipped:
                    site.addpackage(entry, name, None)
