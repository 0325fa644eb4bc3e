"""Image references, read as Docker reads them."""

import ipaddress
import re
from contextlib import suppress
from dataclasses import dataclass
from urllib.parse import urlsplit

from provisioner.api.errors import SourceError

DOCKER_HUB = "index.docker.io"
DIGEST = re.compile(r"sha256:[0-9a-f]{64}|sha512:[0-9a-f]{128}")
TAG = re.compile(r"\w[\w.-]{0,127}", re.ASCII)

_HOST = re.compile(r"([a-z0-9][a-z0-9._-]*|\[[0-9a-f:.]+\])(:[0-9]{1,5})?")
_PART = re.compile(r"[a-z0-9]+(?:(?:[._]|__|-+)[a-z0-9]+)*")


@dataclass(frozen=True)
class Reference:
    host: str  # With its port.
    repository: str
    tag: str = ""
    digest: str = ""

    @property
    def name(self) -> str:
        return f"{self.host}/{self.repository}"

    @property
    def is_loopback(self) -> bool:
        host = re.sub(r":\d+$", "", self.host).strip("[]")
        try:
            return ipaddress.ip_address(host).is_loopback
        except ValueError:
            return host == "localhost"


def parse(text: str, *, has_host: bool = False) -> Reference:
    """The errors do not quote the text, where someone may have put a password."""
    rest, pinned, digest = text.partition("@")
    if pinned and not DIGEST.fullmatch(digest):
        raise _invalid("after @ comes sha256: and 64 lowercase hex digits; credentials go in a Secret")
    host, slash, path = rest.partition("/")
    looks_like_host = host == "localhost" or "." in host or ":" in host or host != host.lower()
    if not has_host and not (slash and looks_like_host):
        host, path = DOCKER_HUB, rest
    repository, tagged, tag = path.partition(":")
    host = host.lower()
    if not _is_host(host):
        raise _invalid("the registry must be a host, with an optional port from 1 to 65535")
    if not all(_PART.fullmatch(part) for part in repository.split("/")):
        raise _invalid("a repository's name has only lowercase letters and digits, with . _ - or / between them")
    if tagged and not TAG.fullmatch(tag):
        raise _invalid("a tag has 1 to 128 letters, digits, dots, dashes and underscores")
    if host in ("docker.io", DOCKER_HUB):
        host, repository = DOCKER_HUB, repository if "/" in repository else f"library/{repository}"
    return Reference(host, repository, tag or ("" if digest else "latest"), digest)


def _is_host(text: str) -> bool:
    with suppress(ValueError):  # urlsplit checks the port, and an IPv6 address.
        return bool(_HOST.fullmatch(text) and urlsplit(f"//{text}").port != 0)
    return False


def _invalid(rule: str) -> SourceError:
    return SourceError(f"the reference is not valid: {rule}.")
