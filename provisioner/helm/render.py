"""What Helm would apply, from a dry run against the cluster. Nothing is changed."""

import asyncio
import json
import re
import tempfile
import zlib
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from provisioner.api import manifests
from provisioner.api.manifests import Document
from provisioner.api.names import Object
from provisioner.api.redaction import Redactor
from provisioner.api.release import Hook
from provisioner.api.values import Layer
from provisioner.api.yaml_limits import Budget
from provisioner.helm.command import Helm, HelmCommand, HelmError
from provisioner.helm.gateway.server import Address

_HEADER = re.compile(r"(?:\A|\n)---\n# Source: (.*)\n")


@dataclass(frozen=True)
class Request:
    name: str
    namespace: str
    chart: Path
    values: Sequence[Layer]
    upgrade: bool
    brings_crds: bool
    adopt: bool
    validate: bool = True


@dataclass(frozen=True)
class Output:
    """All that is needed to render the same again."""

    texts: list[tuple[str, str]] = field(default_factory=list)  # Each document and hook, after its template's name.
    notes: str = ""
    metadata: Object = field(default_factory=lambda: {"apiVersion": "v2", "name": "chart", "version": "0.0.0"})
    defaults: Object = field(default_factory=dict)


@dataclass(frozen=True)
class Rendering:
    documents: list[Document]
    hooks: list[Hook] = field(default_factory=list)
    offline: bool = False  # Rendered without the cluster, so `lookup` found nothing.
    hook_documents: list[Document] = field(default_factory=list)
    output: Output = field(default_factory=Output)
    record_bytes: int = 0  # About as many as its Secret would hold, if that could be near the limit.


async def render(helm: Helm, request: Request, redactor: Redactor, gateway: Address | None = None) -> Rendering:
    """Teaches the redactor the rendered secrets, if it can even when it raises HelmError, which may quote them."""
    with tempfile.TemporaryDirectory(dir=helm.home) as scratch:
        return await dry_run(HelmCommand(helm, Path(scratch), gateway=gateway), request, redactor)


async def dry_run(command: HelmCommand, request: Request, redactor: Redactor) -> Rendering:
    arguments = [request.name, str(request.chart), f"--namespace={request.namespace}"]
    arguments += command.values_flags(request.values)
    verb = ["upgrade", "--reset-values"] if request.upgrade else ["install", "--replace"]
    verb += ["--take-ownership"] if request.adopt else []
    verb += [] if request.validate else ["--disable-openapi-validation"]
    try:
        answer = await command.run([*verb, *arguments, "--dry-run=server", "--output=json"])
    except HelmError as error:
        with suppress(HelmError):
            text = (await command.run(["template", *arguments])).decode()
            documents = await asyncio.to_thread(manifests.split, text)
            await _learn(redactor, documents)
            if request.brings_crds and "no matches for kind" in str(error):  # A dry run cannot install them first.
                objects = [document for document in documents if not document.is_hook]
                return Rendering(objects, offline=True, output=Output(_by_template(text)))
        raise
    rendering = await asyncio.to_thread(_rendering, answer)
    await _learn(redactor, rendering.documents + rendering.hook_documents)
    return rendering


def _rendering(answer: bytes) -> Rendering:
    record = answer.splitlines()[-1]  # Some versions of Helm print other lines first.
    release, budget = json.loads(record), Budget()
    hooks = [
        (document, frozenset(hook.get("events") or ()))
        for hook in release.get("hooks") or []
        for document in manifests.split(hook["manifest"], budget)
    ]
    texts = _by_template(release.get("manifest", ""))
    texts += [(hook["path"], hook["manifest"]) for hook in release.get("hooks") or []]
    chart = release["chart"]
    return Rendering(
        manifests.split(release.get("manifest", ""), budget),
        [Hook(ref, events, "") for document, events in hooks for ref in document.refs()],
        hook_documents=[document for document, _ in hooks],
        output=Output(texts, release["info"].get("notes", ""), chart["metadata"], chart.get("values") or {}),
        record_bytes=len(zlib.compress(record, 9)) * 4 // 3 if len(record) > 1 << 19 else 0,
    )


def _by_template(manifest: str) -> list[tuple[str, str]]:
    parts = _HEADER.split(manifest.removesuffix("\n"))
    return list(zip(parts[1::2], parts[2::2], strict=True))


async def _learn(redactor: Redactor, documents: list[Document]) -> None:
    redactor.learn(await asyncio.to_thread(lambda: {text for document in documents for text in document.secrets()}))
