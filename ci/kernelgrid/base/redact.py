"""Keeps the values of secret-looking variables out of what is captured."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable, Iterator, Mapping
from urllib.parse import quote, unquote

MASK = "***"
_SHORTEST = 6  # anything shorter would mask ordinary words and numbers
_LONG_USER = 20  # a user name of this length is a token

_SECRET_NAME = re.compile(
    r"SECRET|PASSW(OR)?D|PASSPHRASE|CREDENTIAL|(API|ACCESS|PRIVATE)KEY|TOKENS?(_|\d|$)"
    r"|(^|_)(KEY|PASS|PAT|AUTH|AUTHORIZATION|COOKIE|WEBHOOK)(_|\d|$)",
    re.IGNORECASE,
)
_PLACE_NAME = re.compile(r"_(FILE|PATH|DIR|SOCK)$", re.IGNORECASE)  # says where a secret is
_URL_LOGIN = re.compile(r"://([^/\s:@]*)(?::([^/\s@]*))?@")


class Redactor:
    """Masks the secrets that some sets of variables hold."""

    def __init__(self, *environs: Mapping[str, str]) -> None:
        spellings: set[str] = set()
        self._whole_values: set[str] = set()
        for environ in environs:
            for name, value in environ.items():
                for secret in _secrets_in(name, value):
                    if len(secret) >= _SHORTEST:
                        spellings |= _spellings(secret)
                        self._whole_values |= {secret, value}
        self._spellings = sorted(spellings, key=len, reverse=True)  # since one may hold another

    def mask(self, text: str) -> str:
        """Free text, such as a message or a log, without its secrets."""
        for spelling in self._spellings:
            text = text.replace(spelling, MASK)
        return text

    def mask_parameters(self, name: str, parameters: Iterable[object]) -> str:
        """A name such as `test[a-b]`, without those of its parameters that are secrets in full."""
        for parameter in parameters:
            if isinstance(parameter, bytes):
                parameter = os.fsdecode(parameter)
            if isinstance(parameter, str | int) and str(parameter) in self._whole_values:
                name = _mask_parameter(name, str(parameter))
        return name

    def mask_foreign_name(self, name: str) -> str:
        """The same for a name that another tool gave, of which only the text is known."""
        return self.mask_parameters(name, self._whole_values) if name.endswith("]") else name


def _secrets_in(name: str, value: str) -> Iterator[str]:
    for user, password in _URL_LOGIN.findall(value):
        yield password
        if not password or password == "x-oauth-basic" or len(user) >= _LONG_USER:
            yield user
    is_count = value.isdigit() and "TOKEN" in name.upper()  # as in MAX_TOKENS
    if _SECRET_NAME.search(name) and not _PLACE_NAME.search(name) and not is_count:
        yield from (line.strip() for line in value.splitlines())


def _spellings(secret: str) -> set[str]:
    """A secret as it is, and as a traceback or a URL spells it."""
    return {secret, repr(secret)[1:-1], quote(os.fsencode(secret), safe=""), unquote(secret)}


def _mask_parameter(name: str, secret: str) -> str:
    as_pytest_spells_it = secret.encode("unicode_escape").decode()
    spellings = "|".join(map(re.escape, (secret, as_pytest_spells_it)))
    # pytest numbers the cases that would otherwise share an id.
    return re.sub(rf"(?<=[\[-])(?:{spellings})(?=-|_?\d*\]$)", MASK, name)
