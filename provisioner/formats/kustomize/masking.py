"""kustomize's errors quote patches, literals and whole objects. This leaves the secrets out."""

import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from provisioner.api import kubeyaml, manifests
from provisioner.api.redaction import MASK, Redactor
from provisioner.formats.kustomize import fields
from provisioner.formats.kustomize.reach import Reached
from provisioner.formats.source_files import joined

_QUOTES = re.compile(
    r'(patch: )"(?:[^"\\]|\\.)*"|(literal sources ).*(?=: invalid literal)|(invalid literal source ).*(?=, expected)'
    r"|(map\[string\]interface ?\{\} ?).*|(-- bad object --|\nnode contents:).*",
    re.DOTALL,
)
_CONFIGURATION = re.compile(r"trouble configuring builtin \w+ with config: `.*`: ", re.DOTALL)
_NOT_UTF8 = re.compile(r"line \[[\d ]*\] has invalid utf8.*", re.DOTALL)


def masked(text: str, reached: Reached) -> str:
    redactor = Redactor()
    redactor.learn(set(_secrets(reached)))
    text = _NOT_UTF8.sub("a line is not UTF-8; save the file as that", _CONFIGURATION.sub("", text))
    return redactor(_QUOTES.sub(lambda match: f"{match[match.lastindex or 0]}{MASK}", text))


def _secrets(reached: Reached) -> Iterator[str]:
    for content in reached.files.values():
        yield from _in_yaml(content)
    for _, folder, settings in reached.settings:
        is_generator = settings.get("kind") == "SecretGenerator"
        for generator in [settings] if is_generator else fields.values_at(settings, "secretGenerator"):
            for literal in fields.values_at(generator, "literals"):
                yield from _assigned(literal) if isinstance(literal, str) else kubeyaml.texts(literal)
            for name in ("envs", "env", "files"):
                for path in fields.values_at(generator, name):
                    content = reached.files.get(joined(folder, str(path).rpartition("=")[2]) or "", b"")
                    for line in content.decode(errors="replace").splitlines():
                        yield from [line] if name == "files" else _assigned(line)
        for patch in fields.inline_patches(settings):
            yield from _in_yaml(patch.text.encode())


def _assigned(line: str) -> Iterator[str]:
    _, equals, value = line.partition("=")
    yield value.strip("\"'") if equals else line


def _in_yaml(content: bytes) -> Iterator[str]:
    """In a Secret, a patch of one, or a JSON patch that may be one."""
    with suppress(ValueError):
        for document in kubeyaml.load_all(content):
            for body in document if isinstance(document, list) else manifests.unlisted(document):
                for text in kubeyaml.texts(_secret_parts(body)):
                    yield from manifests.with_decoded(text)


def _secret_parts(body: Any) -> list[Any]:
    if not isinstance(body, dict):
        return []
    if body.get("kind") in ("Secret", None) and "op" not in body:
        return [body.get("data"), body.get("stringData")]
    return [body.get("value")] if str(body.get("path")).startswith(("/data", "/stringData")) else []
