"""The credentials of a source, for the redactor."""

import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from urllib.parse import unquote

from provisioner.api import kubeyaml, manifests
from provisioner.api.passwords import in_url
from provisioner.api.redaction import SHORTEST_INSIDE_A_WORD
from provisioner.api.source_spec import Source


def in_source(source: Source) -> Iterator[str]:
    """A query may be a signature."""
    urls = [member.repository for member in (source.git, source.helm) if member]
    for url in urls + ([source.http.url] if source.http else []):
        if parts := re.match(r"((?:https?|oci)://[^/?#]*)[^?#]*\??([^#]*)", url, re.IGNORECASE):
            yield from in_url(parts[1])
            if len(parts[2]) >= SHORTEST_INSIDE_A_WORD:
                yield from (parts[2], unquote(parts[2]))


def in_auth_secret(data: Mapping[str, bytes]) -> Iterator[str]:
    for key, value in data.items():
        if key in (".dockerconfigjson", ".dockercfg"):
            with suppress(ValueError):
                yield from _in_docker_config(kubeyaml.load_all(value))
        elif key in ("password", "bearerToken") or (key == "username" and not data.get("password")):
            yield value.decode(errors="replace")


def _in_docker_config(node: object) -> Iterator[str]:
    if isinstance(node, list):
        for document in node:
            yield from _in_docker_config(document)
    elif isinstance(node, dict):
        for key, value in node.items():
            if key == "auth":
                yield from (form.split(":", 1)[-1] for form in manifests.with_decoded(str(value)))
            elif key in ("password", "identitytoken", "registrytoken"):
                yield str(value)
            else:
                yield from _in_docker_config(value)
