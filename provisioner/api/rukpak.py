"""What differs between a release as rukpak left it and as we would install it."""

from collections.abc import Iterator
from typing import Any

from provisioner.api import manifests, ownership
from provisioner.api.names import Object


def without_owner(manifest: str) -> str:
    """As Helm writes a manifest, and with nothing that would give the objects back to garbage collection."""

    def freed(body: Object) -> Object:
        metadata = {key: value for key, value in body["metadata"].items() if key != "ownerReferences"}
        links = ownership.without_bundle_references(body)
        return {**body, "metadata": metadata | ({"ownerReferences": links} if links else {})}

    return manifests.join([document.rewritten(freed).text for document in manifests.split(manifest)])


def rendered_fields(wanted: Any, installed: Any, path: str = "") -> Iterator[str]:
    """The fields with `{{` that were installed as something else: rukpak ran plain manifests through Helm."""
    if isinstance(wanted, dict) and isinstance(installed, dict):
        for key in wanted.keys() & installed.keys():
            yield from rendered_fields(wanted[key], installed[key], f"{path}.{key}")
    elif isinstance(wanted, list) and isinstance(installed, list):
        for index, pair in enumerate(zip(wanted, installed, strict=False)):
            yield from rendered_fields(*pair, f"{path}[{index}]")
    elif isinstance(wanted, str) and "{{" in wanted and wanted != installed:
        yield path.removeprefix(".")
