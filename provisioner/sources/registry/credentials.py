"""Finds a registry's credentials in a pull secret."""

import base64
import json
import re
from collections.abc import Mapping
from dataclasses import dataclass
from fnmatch import fnmatchcase
from typing import Any

from provisioner.api.errors import SourceError
from provisioner.sources.registry.reference import DOCKER_HUB, Reference

KEYS = (".dockerconfigjson", ".dockercfg")


@dataclass(frozen=True, repr=False)
class Credentials:
    authorization: str = ""  # The header's value.
    refresh_token: str = ""

    def __bool__(self) -> bool:
        return bool(self.authorization or self.refresh_token)


def find(secret: str, data: Mapping[str, bytes], reference: Reference) -> Credentials:
    """The most specific entry. Without one the pull is anonymous, as the kubelet's is."""
    key = next((name for name in KEYS if name in data), None)
    if key is None:
        raise SourceError(
            f'the Secret "{secret}" needs the key .dockerconfigjson, but has {", ".join(sorted(data)) or "none"}; '
            "make it with `kubectl create secret docker-registry`."
        )
    try:
        config = json.loads(data[key])
        entries = config.get("auths", config)
        ranked = [(rank, name) for name in entries if (rank := _rank(name, reference))]
        return _read(entries[max(ranked)[1]]) if ranked else Credentials()
    except (ValueError, TypeError, AttributeError, RecursionError):
        raise SourceError(
            f'{key} in the Secret "{secret}" is not a valid Docker config; '
            "make it with `kubectl create secret docker-registry`."
        ) from None


def _rank(key: str, reference: Reference) -> tuple[int, bool] | None:
    host, _, path = re.sub(r"^https?://", "", key.strip().lower()).partition("/")
    path = re.sub(r"^v[12](/|$)", "", path).strip("/")
    pattern, actual = _canonical(host).split("."), _canonical(reference.host).split(".")
    # A star stands for one label of the name, and never for a port.
    matches = pattern == actual or (
        len(pattern) == len(actual)
        and pattern[-1].partition(":")[2] == actual[-1].partition(":")[2]
        and all(map(fnmatchcase, actual, pattern))
    )
    if matches and (not path or f"{reference.repository}/".startswith(f"{path}/")):
        return len(path), pattern == actual
    return None


def _canonical(host: str) -> str:
    host = host.removesuffix(":443")
    return DOCKER_HUB if host in ("docker.io", "registry-1.docker.io", "registry.hub.docker.com") else host


def _read(entry: Mapping[str, Any]) -> Credentials:
    if token := entry.get("registrytoken"):
        if not token.strip().isprintable():
            raise ValueError("It cannot be sent as a header.")
        return Credentials(f"Bearer {token.strip()}")
    if entry.get("auth"):
        pair = base64.b64decode(entry["auth"] + "==")
    else:
        pair = f"{entry.get('username', '')}:{entry.get('password', '')}".encode()
    pair = pair.rstrip(b"\r\n")  # `echo user:password | base64` leaves one.
    basic = "" if pair == b":" else "Basic " + base64.b64encode(pair).decode()
    return Credentials(basic, str(entry.get("identitytoken") or ""))
