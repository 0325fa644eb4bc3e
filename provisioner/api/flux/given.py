"""The objects that were given, and the names that they get where Flux's namespaces no longer keep them apart."""

import base64
import hashlib
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import Any, NamedTuple

from provisioner.api import kubeyaml
from provisioner.api.errors import ProvisionerError
from provisioner.api.manifests import Ref
from provisioner.api.names import GROUP, KIND, Object
from provisioner.api.v1alpha1 import LONGEST_NAME

RELEASE_GROUP, SOURCE_GROUP = "helm.toolkit.fluxcd.io", "source.toolkit.fluxcd.io"
_CONTENT = ("spec", "data", "stringData")


class Place(NamedTuple):
    namespace: str
    name: str

    def __str__(self) -> str:
        return f"{self.namespace}/{self.name}"


def is_release(body: Object) -> bool:
    return (Ref.of(body).group, body["kind"]) == (RELEASE_GROUP, "HelmRelease")


def is_source(body: Object) -> bool:
    return Ref.of(body).group == SOURCE_GROUP


def shortened(name: str, longest: int) -> str:
    """As Flux shortens a release's name."""
    return name if len(name) <= longest else f"{name[: longest - 13]}-{_hash(name)}"


class Given:
    def __init__(self, objects: Iterable[Object], default_namespace: str, system_namespace: str) -> None:
        self.default_namespace = default_namespace
        self.system_namespace = system_namespace
        self.used: list[Object] = []
        self._objects: defaultdict[tuple[str, Place], list[Object]] = defaultdict(list)
        releases, logins, bundles = set(), set(), set()
        for body in objects:
            ref, place = Ref.of(body), self.place(body)
            if is_release(body):
                releases |= {place, *_dependencies(body, place.namespace)}
                logins |= set(_template_keys(body, place.namespace))
            elif is_source(body):
                names = login_name(body.get("spec")), login_name(kubeyaml.at(body, "spec", "verify"))
                logins |= {Place(place.namespace, name) for name in names if name}
            elif (ref.group, ref.kind) == (GROUP, KIND):
                bundles.add(ref.name)
            if ref.group in ("", RELEASE_GROUP, SOURCE_GROUP):
                self._objects[ref.kind, place if is_release(body) else Place(ref.namespace, ref.name)].append(body)
        self.bundle_names = _distinct(releases, bundles)
        self._logins = Counter(place.name for place in logins)

    def place(self, body: Object) -> Place:
        ref = Ref.of(body)
        return Place(ref.namespace or self.default_namespace, ref.name)

    def has(self, kind: str, place: Place) -> bool:
        return (kind, place) in self._objects

    def find(self, kind: str, place: Place) -> Object | None:
        """One without a namespace also counts, since a kustomization usually sets that."""
        found = self._objects.get((kind, place)) or self._objects.get((kind, Place("", place.name)), [])
        if any(other.get(key) != found[0].get(key) for other in found for key in _CONTENT):
            raise ProvisionerError(
                f"the {kind} {place} is given twice, with different content; give one. For an overlay, use "
                "`kubectl kustomize FOLDER | kubectl bundle convert -f -`."
            )
        return found[0] if found else None

    def data(self, kind: str, place: Place) -> dict[str, bytes] | None:
        """A Secret's or a ConfigMap's, if it was given and can be read."""
        with suppress(ProvisionerError, ValueError, TypeError, AttributeError):
            if (body := self.find(kind, place)) and "sops" not in body:
                read = base64.b64decode if kind == "Secret" else str.encode
                plain = {key: text.encode() for key, text in (body.get("stringData") or {}).items()}
                return {key: read(text) for key, text in (body.get("data") or {}).items()} | plain
        return None

    def secret_name(self, place: Place) -> str:
        """For its copy in the system namespace."""
        return place.name if self._logins[place.name] < 2 else shortened(f"{place.namespace}-{place.name}", 253)


def login_name(spec: Any) -> str:
    """Flux has a Secret for the password and one for TLS, and we have one for both, which is named after them."""
    refs = [spec.get(key) for key in ("secretRef", "certSecretRef")] if isinstance(spec, dict) else []
    return "-".join(dict.fromkeys(str(ref["name"]) for ref in refs if isinstance(ref, dict) and ref.get("name")))


def _template_keys(release: Object, namespace: str) -> Iterator[Place]:
    chart = kubeyaml.at(release, "spec", "chart", "spec")
    if name := login_name(kubeyaml.at(chart, "verify")):
        yield Place(str(kubeyaml.at(chart, "sourceRef", "namespace") or namespace), name)


def _dependencies(release: Object, namespace: str) -> Iterator[Place]:
    with suppress(KeyError, TypeError, AttributeError):  # Its conversion reports the mistake.
        for entry in release["spec"]["dependsOn"]:
            yield Place(str(entry.get("namespace") or namespace), str(entry["name"]))


def _distinct(places: set[Place], taken: set[str]) -> dict[Place, str]:
    uses = Counter([*(place.name for place in places), *taken])
    names = {place: place.name if uses[place.name] == 1 else "-".join(place) for place in places}
    uses = Counter([*names.values(), *taken])
    for place, name in names.items():
        if uses[name] > 1 and name != place.name:  # Such as a-b/c and a/b-c.
            name = f"{name}-{_hash(str(place))[:6]}"
        names[place] = shortened(name, LONGEST_NAME).replace(".-", "-")
    return names


def _hash(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:12]
