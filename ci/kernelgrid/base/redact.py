"""Keeps the values of secret-looking variables out of everything that is stored or shown."""

from __future__ import annotations

import os
import re
from collections.abc import Mapping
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

secrets: list[str] = []  # longest first, since one may hold another


def learn(variables: Mapping[str, str]) -> None:
    found = set(secrets)
    for name, value in variables.items():
        values = []
        for user, password in _URL_LOGIN.findall(value):
            is_token = not password or password == "x-oauth-basic" or len(user) >= _LONG_USER
            values += [password, *[user] * is_token]
        is_count = value.isdigit() and "TOKEN" in name.upper()  # as in MAX_TOKENS
        if _SECRET_NAME.search(name) and not _PLACE_NAME.search(name) and not is_count:
            values += [line.strip() for line in value.splitlines()]
        for one in values:
            if len(one) >= _SHORTEST:  # as it is, and as a traceback or a URL spells it
                found |= {one, repr(one)[1:-1], quote(os.fsencode(one), safe=""), unquote(one)}
    secrets[:] = sorted(found, key=len, reverse=True)


def redact(text: str) -> str:
    for secret in secrets:
        text = text.replace(secret, MASK)
    return text


learn(os.environ)
