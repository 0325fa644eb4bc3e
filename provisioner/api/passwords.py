"""The passwords in addresses, for the redactor."""

import re
from collections.abc import Iterator, Mapping
from urllib.parse import unquote


def in_url(url: str) -> Iterator[str]:
    """No parser is used, because an address that it refuses is the one that an error will quote."""
    login = re.sub(r"^\w[\w+.-]*://", "", url.strip()).rpartition("@")[0]
    password = login.partition(":")[2]
    for secret in (login, password):  # With its user, even a very short password is masked. A user may be a token.
        yield from (secret, unquote(secret))
    if re.search("[/?#]", password):  # A parser ends the login there, and reports a part as the host or the port.
        yield from re.split("[/?#@:]", password)


def of_proxies(environment: Mapping[str, str]) -> Iterator[str]:
    for name, url in environment.items():
        if name.lower() in ("http_proxy", "https_proxy", "all_proxy"):
            yield from in_url(url)
