"""The ConfigMaps and Secrets that stand beside the bundles in the files, as `kubectl apply` would leave them."""

import base64
import json
import re
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from provisioner.api import drift, kubeyaml, manifests
from provisioner.api.errors import ProvisionerError
from provisioner.api.manifests import Ref
from provisioner.api.names import LAST_APPLIED, Object
from provisioner.api.spec import Spec
from provisioner.cluster.client import ApiError, Cluster

KINDS = ("ConfigMap", "Secret")
_FIELDS = ("data", "binaryData")


@dataclass(frozen=True)
class Given:
    ref: Ref
    live: Object | None  # Both have only their kind, their name and their data.
    wanted: Object

    @property
    def secrets(self) -> set[str]:
        sides = [self.live, self.wanted] if self.ref.kind == "Secret" else []
        texts = kubeyaml.texts([side.get("data") for side in sides if side])
        return {form for text in texts for form in manifests.with_decoded(text)}


class Overlaid(Cluster):
    """The same cluster, in which these objects are applied already."""

    def __init__(self, cluster: Cluster, given: Iterable[Given]) -> None:
        vars(self).update(vars(cluster))
        self.bodies = {_path(item.ref): item.wanted for item in given}

    async def request(self, method: str, path: str, body: object = None, **options: Any) -> Object:
        if method == "GET" and path in self.bodies:
            return self.bodies[path]
        return await super().request(method, path, body, **options)


def read_by(spec: Spec, system_namespace: str) -> set[Ref]:
    refs = {Ref("v1", kind, system_namespace, name) for kind, name in spec.source.references}
    return refs | {
        Ref("v1", entry.reference[0], entry.namespace or system_namespace, entry.reference[1])
        for entry in spec.config.values_from
    }


async def choose(cluster: Cluster, bodies: Iterable[Object], wanted: set[Ref]) -> tuple[list[Given], list[str]]:
    """Those that are `wanted`, and remarks on the ones that are nearly so. Of namesakes, the last counts."""
    chosen: dict[Ref, Object] = {}
    notes = []
    for body in bodies:
        ref = Ref.of(body)
        for namesake in sorted(other for other in wanted if (other.kind, other.name) == (ref.kind, ref.name)):
            if ref.namespace in ("", namesake.namespace):
                chosen[namesake] = body
            if not ref.namespace:
                notes.append(f"{ref} names no namespace, and counts here as applied in {namesake.namespace}.")
            elif ref.namespace != namesake.namespace and Ref("v1", ref.kind, ref.namespace, ref.name) not in wanted:
                notes.append(f"{ref} has no effect, since the bundle reads it in the namespace {namesake.namespace}.")
    return [await _applied(cluster, ref, body) for ref, body in chosen.items()], notes


async def _applied(cluster: Cluster, ref: Ref, body: Object) -> Given:
    _check(ref, body)
    live = None
    try:
        live = await cluster.get(_path(ref))
    except ApiError as error:  # The file may stand in for what its reader may not see.
        if error.code != 403:
            raise
    stored, dropped = drift.as_stored(body), _applied_before(live or {})
    head = {"apiVersion": "v1", "kind": ref.kind, "metadata": {"name": ref.name, "namespace": ref.namespace}}
    wanted = {}
    for field in _FIELDS:
        others = {key: text for key, text in (live or {}).get(field, {}).items() if key not in dropped}
        wanted[field] = others | {key: text or "" for key, text in (stored.get(field) or {}).items()}
    return Given(ref, live and head | _content(live), head | _content(wanted))


def _check(ref: Ref, body: Object) -> None:
    for field in (*_FIELDS, "stringData"):
        if not isinstance(data := body.get(field) or {}, dict):
            raise ProvisionerError(f"{ref}: {field} must be a mapping from keys to texts; correct the file.")
        for key, text in data.items():
            if not isinstance(text, str | None):
                raise ProvisionerError(f"{ref}: {field}.{key} must be text; quote it, or write it after `|`.")
            if field == ("data" if ref.kind == "Secret" else "binaryData") and not _is_base64(text or ""):
                raise ProvisionerError(f"{ref}: {field}.{key} is not base64; encode it, or use stringData for text.")


def _is_base64(text: str) -> bool:
    with suppress(ValueError):
        base64.b64decode(re.sub("[\r\n]", "", text), validate=True)
        return True
    return False


def _applied_before(live: Object) -> set[str]:
    """The keys that an apply removes when the file no longer has them. Those of stringData always stay."""
    with suppress(KeyError, TypeError, ValueError):
        last = json.loads(live["metadata"]["annotations"][LAST_APPLIED])
        return {key for field in _FIELDS for key in last.get(field) or {}}
    applies = [entry for entry in live.get("metadata", {}).get("managedFields", []) if entry["operation"] == "Apply"]
    owned = [entry["fieldsV1"] for entry in applies if entry["manager"] == "kubectl" or len(applies) == 1]
    return {key.removeprefix("f:") for fields in owned for field in _FIELDS for key in fields.get(f"f:{field}", {})}


def _content(body: Mapping[str, Any]) -> Object:
    return {field: body[field] for field in _FIELDS if body.get(field)}


def _path(ref: Ref) -> str:
    return f"/api/v1/namespaces/{ref.namespace}/{ref.kind.lower()}s/{ref.name}"
