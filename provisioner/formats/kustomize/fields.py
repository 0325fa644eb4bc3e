"""The fields of a kustomization, and of the configuration of a built-in plugin, that name other files.

kustomize would fetch a URL or read an absolute path in any of them, so each must be listed here.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from difflib import get_close_matches
from enum import Enum, auto
from typing import Any

from provisioner.api.errors import ContentError
from provisioner.api.names import Object

FILE_NAMES = ("kustomization.yaml", "kustomization.yml", "Kustomization")


class Role(Enum):
    RESOURCE = auto()  # A file of objects, or a folder with a kustomization.
    PLUGIN = auto()  # The same for configurations of plugins, or one that stands inline.
    PATCH = auto()  # A file, or a patch that stands inline.
    YAML = auto()
    ENV = auto()
    DATA = auto()  # Any file, perhaps after `key=`.


@dataclass(frozen=True)
class Mention:
    field: str
    text: str
    role: Role


_GENERATOR = {"files": Role.DATA, "envs": Role.ENV, "env": Role.ENV}
_IN_KUSTOMIZATION = {
    **dict.fromkeys(("resources", "bases", "components"), Role.RESOURCE),
    **dict.fromkeys(("generators", "transformers", "validators"), Role.PLUGIN),
    **dict.fromkeys(("crds", "configurations", "openapi.path", "replacements.path"), Role.YAML),
    **dict.fromkeys(("patches.path", "patchesJson6902.path"), Role.YAML),
    "patchesStrategicMerge": Role.PATCH,
    **{f"{kind}Generator.{name}": role for kind in ("configMap", "secret") for name, role in _GENERATOR.items()},
}
_IN_PLUGIN = {
    **dict.fromkeys(("path", "replacements.path", "targetFilePath"), Role.YAML),
    "paths": Role.PATCH,
    **_GENERATOR,
}
_HELM = ("helmCharts", "helmGlobals", "helmChartInflationGenerator")
_KNOWN = {
    *(path.partition(".")[0] for path in _IN_KUSTOMIZATION),
    *("apiVersion", "kind", "metadata", "namespace", "namePrefix", "nameSuffix", "labels", "commonLabels"),
    *("commonAnnotations", "images", "imageTags", "replicas", "vars", "sortOptions", "generatorOptions"),
    *("buildMetadata", *_HELM),
}
_ONLY_LISTING = {"apiversion", "kind", "metadata", "resources", "bases"}
_NO_HELM = "Helm charts are not inflated; make the chart a bundle of the class core-rukpak-io-helm, with `patches`."


def in_kustomization(file: str, kustomization: Object) -> Iterator[Mention]:
    known = {name.casefold() for name in _KNOWN}
    for key in kustomization:
        if key.casefold() not in known:  # A later kustomize might read a file through it.
            meant = get_close_matches(key[:100], _KNOWN, 1)
            advice = f"did you mean {meant[0]}?" if meant else "remove it."
            raise ContentError(f"{file}: a kustomization has no field {key[:100]!r}; {advice}")
    for name in _HELM:
        if any(values_at(kustomization, name)):
            raise ContentError(f"{file}: {name}: {_NO_HELM}")
    return _mentions(kustomization, _IN_KUSTOMIZATION)


def in_plugin(where: str, configuration: Any) -> Iterator[Mention]:
    body = configuration if isinstance(configuration, dict) else {}
    if body.get("apiVersion") != "builtin" or "items" in body:
        raise ContentError(
            f"{where}: {str(body.get('kind') or 'this')[:100]} is not built into kustomize, and plugins and functions "
            "are not run; use one with `apiVersion: builtin`, or commit the output."
        )
    if body.get("kind") == "HelmChartInflationGenerator":
        raise ContentError(f"{where}: {_NO_HELM}")
    return _mentions(body, _IN_PLUGIN)


def require_only_listing(file: str, kustomization: Object) -> None:
    """A patch of a plugin's configuration could make it name any file."""
    if others := [key for key, value in kustomization.items() if value and key.casefold() not in _ONLY_LISTING]:
        raise ContentError(
            f"{file}: {others[0]}: a kustomization of generators or transformers may only list `resources`; "
            "write the change into their files."
        )


def is_inline(text: str) -> bool:
    return bool(re.search(r"\n|:\s|^\s*(\{|\[\s*\{)", text))


def inline_patches(body: Object) -> Iterator[Mention]:
    paths = ("patches.patch", "patchesJson6902.patch", "patchesStrategicMerge", "patch", "jsonOp", "paths")
    return (mention for mention in _mentions(body, dict.fromkeys(paths, Role.PATCH)) if is_inline(mention.text))


def values_at(body: Any, path: str) -> Iterator[Any]:
    return (value for _, value in _located(body, path.split("."), ""))


def _mentions(body: Object, roles: dict[str, Role]) -> Iterator[Mention]:
    for path, role in roles.items():
        for field, value in _located(body, path.split("."), ""):
            if value not in (None, "") and not isinstance(value, dict):  # kustomize reports a wrong type.
                yield Mention(field, str(value), role)


def _located(value: Any, keys: list[str], field: str) -> Iterator[tuple[str, Any]]:
    """Like Go's JSON decoder, this takes a key in any case."""
    if isinstance(value, list):
        for index, item in enumerate(value):
            yield from _located(item, keys, f"{field}[{index}]")
    elif not keys:
        yield field.removeprefix("."), value
    elif isinstance(value, dict):
        for key, inner in value.items():
            if key.casefold() == keys[0].casefold():
                yield from _located(inner, keys[1:], f"{field}.{key}")
