"""Puts the parts of a HelmRelease's conversion together."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from provisioner.api import kubeyaml
from provisioner.api.errors import ProvisionerError
from provisioner.api.flux import actions, checks, patches, records, values
from provisioner.api.flux.fields import Fields, without_empty
from provisioner.api.flux.given import RELEASE_GROUP, Given, Place, shortened
from provisioner.api.flux.logins import Logins
from provisioner.api.flux.source import SourceReader
from provisioner.api.names import API_VERSION, HELM_CLASS, KIND, LAST_APPLIED, Object
from provisioner.api.schema import schema_of
from provisioner.api.spec import Spec

_VERSIONS = [f"{RELEASE_GROUP}/{version}" for version in ("v2", "v2beta2", "v2beta1")]
_LONGEST_RELEASE_NAME = 53
_NAME = re.compile(r"[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*")
_MARKS = re.compile(r"([\w.-]+\.)?fluxcd\.io/|meta\.helm\.sh/")  # They would say that Flux or Helm owns the bundle.
_SERVERS_OWN = ("uid", "resourceVersion", "generation", "creationTimestamp", "managedFields", "selfLink")


@dataclass(frozen=True)
class Conversion:
    bundle: Object
    secrets: list[Object]  # Copies for the system namespace.
    notes: list[str]


def release_name(name: str, spec: Object) -> str:
    prefix = f"{spec['targetNamespace']}-" if spec.get("targetNamespace") else ""
    return shortened(spec.get("releaseName") or prefix + name, _LONGEST_RELEASE_NAME)


def convert(body: Object, given: Given) -> Conversion:
    notes: list[str] = []
    root, place, logins = Fields(body, notes), given.place(body), Logins(given)
    root.choice("apiVersion", *_VERSIONS)
    root.skip("kind", "status")
    metadata, spec = _metadata(root.at("metadata"), place, given), root.at("spec")
    given.find("HelmRelease", place)  # It refuses one that an overlay's patch stands beside.
    namespace, interval = spec.get("targetNamespace", "") or place.namespace, spec.duration("interval")
    spec.get("releaseName", "")
    name, reader = release_name(place.name, spec.body), SourceReader(given, logins, interval and interval[0])
    source = reader.read(spec, place.namespace)
    config = {"valuesFiles": reader.values_files} | values.convert(spec, place.namespace, namespace, given)
    converted = {
        "provisionerClassName": HELM_CLASS,
        "installNamespace": namespace,
        "releaseName": "" if name == metadata["name"] else name,
        "adopt": {"enabled": True},
        "source": source,
        "config": without_empty(config),
        "patches": patches.convert(spec),
        "dependsOn": _dependencies(spec, place, given),
        "serviceAccountName": _account(spec, place, namespace),
        "interval": actions.duration(spec, "interval"),
        "suspend": spec.get("suspend", False),
        **actions.convert(spec),
        "drift": checks.drift(spec),
        "health": checks.health(spec),
    }
    _remarks(spec, place, namespace, name)
    notes += [f"{path} is not carried over." for fields in (root, *reader.specs) for path in fields.unread()]
    converted = without_empty(converted)
    if problem := next(_misfits(converted, schema_of(Spec), "spec"), None):
        raise ProvisionerError(f"the {KIND}'s {problem}; correct the field that it comes from.")
    bundle = {"apiVersion": API_VERSION, "kind": KIND, "metadata": metadata, "spec": converted}
    return Conversion(bundle, logins.copies, notes)


def _metadata(metadata: Fields, place: Place, given: Given) -> Object:
    if not _NAME.fullmatch(metadata.required("name")):
        raise metadata.error("name", "is not a valid name; correct it")
    if not metadata.get("namespace", ""):
        metadata.note("namespace", f"is not set, and counts as {place.namespace}; --install-namespace changes it")
    if (name := given.bundle_names[place]) != place.name:
        metadata.note("name", f"becomes {name}, since a bundle's is unique in the cluster and at most 52 characters")
    metadata.skip(*_SERVERS_OWN)
    metadata.lose("finalizers", unless=["finalizers.fluxcd.io"])
    converted: Object = {"name": name}
    for key in ("labels", "annotations"):
        entries = dict(metadata.get(key, {}))
        entries.pop(LAST_APPLIED, None)
        if marks := sorted(filter(_MARKS.match, entries)):
            metadata.note(key, f"has keys that are not carried over: {', '.join(marks)}")
        converted[key] = {label: text for label, text in entries.items() if label not in marks}
    return without_empty(converted)


def _dependencies(spec: Fields, place: Place, given: Given) -> list[Object]:
    names = []
    for entry in spec.each("dependsOn"):
        other = Place(entry.get("namespace", "") or place.namespace, entry.required("name"))
        entry.lose("readyExpr", "give that bundle a gate in readyWhen")
        names.append(name := given.bundle_names[other])
        if not given.has("HelmRelease", other):
            entry.note("name", f"is the HelmRelease {other}, which was not given; this waits for a bundle {name}")
    return [{"name": name} for name in dict.fromkeys(names)]


def _account(spec: Fields, place: Place, namespace: str) -> str:
    account = spec.get("serviceAccountName", "")
    if account and namespace != place.namespace:
        spec.note(
            "serviceAccountName",
            f"is an account in {place.namespace}, and ours must be in {namespace}; create it there, with its rights",
        )
    if account and spec.get("valuesFrom", []):
        spec.note("valuesFrom", f"is read as the account {account}, which needs the right to get those objects")
    return account


def _remarks(spec: Fields, place: Place, namespace: str, release: str) -> None:
    spec.lose("kubeConfig", "apply this bundle in the cluster that it names, and not beside the HelmRelease")
    spec.lose("persistentClient", unless=True)
    if spec.get("suspend", False):
        spec.note("suspend", "is carried over, so nothing is adopted until you remove it from the bundle")
    if (storage := spec.get("storageNamespace", "") or place.namespace) != namespace:
        spec.note(
            "storageNamespace",
            f"is {storage}, which is not carried over; once the HelmRelease is suspended, copy its history to "
            f"{namespace} with `{records.copy_command(release, storage, namespace)}`",
        )
    for key, value in spec.body.items():
        if any(re.search(r"(?<!\$)\$\{\w", text) for text in kubeyaml.texts(value)):
            spec.note(key, "has ${...}, which stays as it is unless a Flux Kustomization applies the bundle")


def _misfits(value: Any, schema: Object, path: str) -> Iterator[str]:
    """What the CRD would refuse for its size or its spelling."""
    longest = schema.get("maxLength") or schema.get("maxItems")
    if longest and len(value) > longest:
        yield f"{path} may have at most {longest} {'characters' if isinstance(value, str) else 'entries'}"
    elif "pattern" in schema and not re.search(schema["pattern"], value):
        yield f'{path} cannot be "{value}"'
    elif "items" in schema:
        for index, item in enumerate(value):
            yield from _misfits(item, schema["items"], f"{path}[{index}]")
    for key, inner in schema.get("properties", {}).items():
        if key in value:
            yield from _misfits(value[key], inner, f"{path}.{key}")
