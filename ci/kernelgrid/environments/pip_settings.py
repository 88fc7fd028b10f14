"""Carries pip's settings over to uv, which does not read them."""

from __future__ import annotations

import configparser
import os
import sys
from collections.abc import Mapping
from pathlib import Path
from urllib.parse import unquote, urlparse

from kernelgrid.environments.arguments import Argument
from kernelgrid.model.words import CannotRun, State

SOURCES = ("UV_FIND_LINKS", "UV_DEFAULT_INDEX", "UV_INDEX", "UV_INDEX_URL", "UV_EXTRA_INDEX_URL")
_EXTRA_INDEXES = ("UV_INDEX", "UV_EXTRA_INDEX_URL")
_FILES = {
    "UV_CONSTRAINT": "-c",
    "UV_BUILD_CONSTRAINT": "-b",
    "UV_OVERRIDE": "--override",
    "UV_EXCLUDE": "--exclude",
    "UV_CONFIG_FILE": "--config-file",
}
_RESOLUTION = ("UV_EXCLUDE_NEWER", "UV_PRERELEASE", "UV_RESOLUTION", "UV_TORCH_BACKEND")


class PipSettings:
    def __init__(self, environ: Mapping[str, str]) -> None:
        pip = _read(environ)
        self.no_index = pip.get("no-index", "").lower() in ("1", "true", "yes", "on")

        variables = dict(environ)
        for name, key, separator in (
            ("UV_FIND_LINKS", "find-links", ","),
            ("UV_EXTRA_INDEX_URL", "extra-index-url", " "),
        ):
            places = [os.path.expanduser(place) for place in pip.get(key, "").split()]
            places = [environ.get(name, ""), *filter(_is_there, places)]
            if joined := separator.join(filter(None, places)):
                variables[name] = joined
        for name, key in (
            ("UV_INDEX_URL", "index-url"),
            ("UV_INSECURE_HOST", "trusted-host"),
            ("SSL_CERT_FILE", "cert"),
            ("SSL_CLIENT_CERT", "client-cert"),
            ("HTTPS_PROXY", "proxy"),
        ):
            if pip.get(key):
                variables.setdefault(name, " ".join(pip[key].split()))
        for name, key in (
            ("UV_CONSTRAINT", "constraint"),
            ("UV_BUILD_CONSTRAINT", "build-constraint"),
        ):
            files = [*environ.get(name, "").split(), *pip.get(key, "").split()]
            if joined := " ".join(os.path.expanduser(file) for file in files if file != os.devnull):
                variables[name] = joined
        self.variables = variables  # not flags, where `ps` would show a password

    @property
    def has_own_index(self) -> bool:
        """Whether something stands in for PyPI, as on an air-gapped runner."""
        return "UV_INDEX_URL" in self.variables or "UV_DEFAULT_INDEX" in self.variables

    @property
    def sources(self) -> list[object]:
        return [self.no_index, *map(self.variables.get, (*SOURCES, *_FILES, *_RESOLUTION))]

    @property
    def extra_indexes(self) -> list[str]:
        """Those that are asked beside PyPI, or beside what stands in for it."""
        return [url for name in _EXTRA_INDEXES for url in self.variables.get(name, "").split()]

    @property
    def files(self) -> list[Argument]:
        """The files of pins that hold for every step, as if its arguments named them."""
        return [
            Argument(option, file)
            for name, option in _FILES.items()
            for file in self.variables.get(name, "").split()
        ]


def _read(environ: Mapping[str, str]) -> dict[str, str]:
    parser = configparser.RawConfigParser(strict=False)
    try:
        parser.read(_files(environ), encoding="utf-8-sig")
    except (configparser.Error, UnicodeDecodeError) as error:
        raise CannotRun(State.INSTALL_FAILED, f"pip's configuration is broken: {error}") from None
    pairs = [
        pair for name in ("global", "install") if name in parser for pair in parser.items(name)
    ]
    pairs += [(name[4:].lower(), v) for name, v in environ.items() if name.startswith("PIP_") and v]
    return {key.replace("_", "-"): value for key, value in pairs}


def _files(environ: Mapping[str, str]) -> list[Path]:
    """pip's configuration files, weakest first."""
    named = environ.get("PIP_CONFIG_FILE", "")
    if named == os.devnull:
        return []
    home = Path(environ.get("HOME") or Path.home())
    shared = (environ.get("XDG_CONFIG_DIRS") or "/etc/xdg").split(os.pathsep)
    system = [*(Path(folder, "pip/pip.conf") for folder in shared), Path("/etc/pip.conf")]
    site = Path(sys.prefix, "pip.conf")
    if os.path.isfile(named):
        return [*system, site, Path(named)]
    user = Path(environ.get("XDG_CONFIG_HOME") or home / ".config", "pip/pip.conf")
    return [*system, home / ".pip/pip.conf", user, site]


def _is_there(place: str) -> bool:
    """pip passes over a folder that does not exist, where uv would stop."""
    try:
        url = urlparse(place)
    except ValueError:  # as for a [ in a password. uv takes the address, or says what is wrong
        return True
    return url.scheme not in ("", "file") or os.path.exists(unquote(url.path))
