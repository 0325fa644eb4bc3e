"""What a bundle's revisions have listed and may still exist. It outlives Helm's records and the status."""

import json
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property

from provisioner.api.adoption import Progress
from provisioner.api.bundle_status import Hold
from provisioner.api.manifests import Ref
from provisioner.api.names import Object

FORMAT_VERSION = 1


@dataclass(frozen=True)
class Listing:
    """Objects as manifests name them. It needs no discovery, so it also holds kinds that are not served."""

    refs: frozenset[Ref] = frozenset()

    @classmethod
    def of(cls, refs: Iterable[Ref], namespace: str) -> "Listing":
        return cls(frozenset(replace(ref, namespace=ref.namespace or namespace) for ref in refs if ref.name))

    def __contains__(self, ref: Ref) -> bool:
        """A reference without a namespace stands for a cluster-scoped object, whatever its manifest said."""
        return ref.identity in self._identities

    def __iter__(self) -> Iterator[Ref]:
        return iter(sorted(self.refs))

    def __bool__(self) -> bool:
        return bool(self.refs)

    def __or__(self, newer: "Listing") -> "Listing":
        """An object that both have gets the API version of the second."""
        return Listing(frozenset({ref.identity: ref for ref in (*self.refs, *newer.refs)}.values()))

    def __sub__(self, other: "Listing") -> "Listing":
        return Listing(frozenset(ref for ref in self.refs if ref not in other))

    def __and__(self, other: "Listing") -> "Listing":
        return Listing(frozenset(ref for ref in self.refs if ref in other))

    @cached_property
    def kinds(self) -> frozenset[tuple[str, str]]:
        """As a group and a kind."""
        return frozenset((ref.group, ref.kind) for ref in self.refs)

    @cached_property
    def _identities(self) -> set[tuple[str, ...]]:
        return {(ref.group, ref.kind, namespace, ref.name) for ref in self.refs for namespace in (ref.namespace, "")}


NOTHING = Listing()


@dataclass(frozen=True)
class Inventory:
    namespace: str  # The release's.
    objects: Listing = NOTHING
    hooks: Listing = NOTHING
    spared: Listing = NOTHING  # Those of the objects that came from an adoption or a rebuilt record, and no chart.
    definitions: Mapping[str, str] | None = None  # For each CRD in crds/, a digest of it as we left it.
    adoption: Progress | None = None  # A copy of `status.adoption`.
    is_installed: bool | None = None  # False once an install has failed, and True when a later one has succeeded.
    hold: Hold | None = None  # A copy of `status.hold`.

    def as_text(self) -> str:
        fields: Object = {
            "formatVersion": FORMAT_VERSION,
            "installNamespace": self.namespace,
            "objects": _grouped(self.objects),
            "hooks": _grouped(self.hooks),
            "spared": _grouped(self.spared),
            "adoption": self.adoption and self.adoption.model_dump(mode="json", by_alias=True, exclude_defaults=True),
            "hold": self.hold and self.hold.model_dump(mode="json", by_alias=True),
        }
        fields = {key: value for key, value in fields.items() if value}
        optional = {"definitions": self.definitions, "isInstalled": self.is_installed}
        known = {key: value for key, value in optional.items() if value is not None}
        return json.dumps(fields | known, separators=(",", ":"))

    @classmethod
    def from_text(cls, text: str) -> "Inventory":
        """Raises ValueError if the text is damaged, or from a later release."""
        try:
            fields = json.loads(text)
            if fields["formatVersion"] != FORMAT_VERSION:
                raise ValueError(f"it has the format {fields['formatVersion']}, and this version reads only 1")
            return cls(
                fields["installNamespace"],
                _ungrouped(fields.get("objects", [])),
                _ungrouped(fields.get("hooks", [])),
                _ungrouped(fields.get("spared", [])),
                fields.get("definitions"),
                Progress.model_validate(fields["adoption"]) if "adoption" in fields else None,
                fields.get("isInstalled"),
                Hold.model_validate(fields["hold"]) if "hold" in fields else None,
            )
        except (KeyError, TypeError, json.JSONDecodeError) as error:
            raise ValueError("it is damaged") from error


def _grouped(listing: Listing) -> list[Object]:
    """By kind and namespace, so that tens of thousands of objects fit into a ConfigMap."""
    names: defaultdict[tuple[str, str, str], list[str]] = defaultdict(list)
    for ref in listing:
        names[ref.api_version, ref.kind, ref.namespace].append(ref.name)
    return [
        {"apiVersion": api_version, "kind": kind, "namespace": namespace, "names": group}
        for (api_version, kind, namespace), group in names.items()
    ]


def _ungrouped(groups: list[Object]) -> Listing:
    return Listing(
        frozenset(
            Ref(group["apiVersion"], group["kind"], group["namespace"], name)
            for group in groups
            for name in group["names"]
        )
    )
