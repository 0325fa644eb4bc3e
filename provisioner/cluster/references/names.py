"""Whether an object that another one names is there, with the keys or the port that it needs."""

from collections.abc import AsyncIterator
from dataclasses import replace

from provisioner.api.manifests import Ref
from provisioner.api.names import Object
from provisioner.api.text import epoch, some_of
from provisioner.cluster.client import METADATA
from provisioner.cluster.discovery import Resource
from provisioner.cluster.references import fields, kinds, spelling
from provisioner.cluster.references.concern import OPERATORS_TIME, Concern
from provisioner.cluster.references.fields import Field
from provisioner.cluster.references.kinds import Kind
from provisioner.cluster.references.look import Look
from provisioner.cluster.references.news import ANY
from provisioner.cluster.references.table import ALWAYS_THERE, Names

_MISTAKEN_FOR = [{"Role", "ClusterRole"}, {"Secret", "ConfigMap"}, {"Deployment", "StatefulSet", "ReplicaSet"}]


class NameCheck:
    """For one object. What several of its fields lack is reported for the first."""

    def __init__(self, look: Look) -> None:
        self._look = look
        self._reported: set[tuple[object, ...]] = set()

    async def concerns(self, row: Names, field: Field) -> AsyncIterator[Concern]:
        look, holder, name = self._look, field.holder, field.value
        kind = row.kind or _kind_in(holder)
        if holder.get("optional") or row.unless(look.body, holder) or (kind, name) in ALWAYS_THERE:
            return
        if not (resource := await self._resource(kind)):
            if self._is_new(kind, name):
                group = f" in the API group {kind.group}" if kind.group else " in the core API group"
                claim = f"{field.path} names {kind.name} {name}, but the cluster has no such kind{group}"
                yield await self._patiently(Concern(claim, "; correct it, or install its CRD"), kinds.DEFINITION, "")
            return
        namespace = holder.get("namespace") or look.ref.namespace
        if resource.namespaced and not namespace:
            return
        ref = resource.place(Ref(resource.api_version, kind.name, "", name), namespace)
        shown = name if ref.namespace in ("", look.ref.namespace) else f"{ref.namespace}/{ref.name}"
        claim = f"{field.path} names {kind.name} {shown}"
        if not await look.exists(resource, ref):
            if self._is_new(ref) and not await self._is_excused(row, ref):
                yield await self._missing(row, resource, ref, f"{claim}, which does not exist")
        elif row.port and (port := fields.first(holder, row.port)) and self._is_new(ref, port):
            if detail := _other_ports(await look.get(resource, ref), port):
                yield Concern(f"{claim}, which has no port {port}", detail)
        elif row.keys and (wanted := [key.value for key in fields.find(holder, row.keys)]):
            async for concern in self.keys(resource, ref, wanted, claim):
                yield concern

    async def keys(self, resource: Resource, ref: Ref, wanted: list[str], claim: str) -> AsyncIterator[Concern]:
        if ref.kind == "Secret":  # Its metadata usually lists its keys, and then its data is not read.
            metadata = await self._look.get(resource, ref, METADATA)
            if metadata is None or set(wanted) <= _managed_keys(metadata):
                return
        if not (body := await self._look.get(resource, ref)):
            return
        present = [*(body.get("data") or ()), *(body.get("binaryData") or ())]
        for key in wanted:
            if key not in present and self._is_new(ref, key):
                concern = Concern(f"{claim}, which has no key {key}", spelling.choices(key, present, "it"))
                is_slip = any(spelling.is_misspelling(key, other) for other in present)
                yield concern if is_slip else await self._patiently(concern, Kind.of(ref), ref.name)

    def _is_new(self, *fault: object) -> bool:
        is_new = fault not in self._reported
        self._reported.add(fault)
        return is_new

    async def _resource(self, kind: Kind) -> Resource | None:
        if not (resource := await self._look.reader.resource(kind)) and kind.group:
            definitions = await self._look.served(kinds.DEFINITION)
            await self._look.follow(definitions, "", ANY)
        return resource

    async def _is_excused(self, row: Names, ref: Ref) -> bool:
        look = self._look
        if row.may_be_a_hook and look.contents.has_hook(ref):
            return True
        if ref.kind == "ServiceAccount" and ref.namespace == "kube-system" != look.ref.namespace:
            # Kubernetes' own controllers have accounts there only in some clusters.
            return not (look.contents.has(ref) or self._namesakes(ref))
        if Kind.of(ref) == kinds.STORAGE_CLASS:  # Volumes that were made by hand need only agree on the name.
            volumes = await look.served(kinds.VOLUME)
            await look.follow(volumes, "", ANY)
            found, is_all = await look.reader.items(volumes, "")
            return not is_all or any(volume["spec"].get("storageClassName") == ref.name for volume in found)
        return False

    async def _missing(self, row: Names, resource: Resource, ref: Ref, claim: str) -> Concern:
        look = self._look
        if look.contents.has(ref):  # The repair of drift is usually quicker.
            return Concern(claim, "; it is a part of this bundle, and was deleted", delay=0.5)
        if namesakes := self._namesakes(ref):
            return Concern(claim, f"; did you mean {namesakes[0]}?")
        own = [named.name for named in look.contents.objects if named[:2] == (ref.kind, ref.namespace)]
        names = await look.names(resource, ref.namespace)
        detail = "; create it, or correct the name"
        if match := spelling.nearest(ref.name, own + (names or [])):
            detail = f"; did you mean {match}?"
        elif ref.kind.endswith("Class") and names is not None:
            detail = f"; the cluster has {some_of(sorted(names), 4)}" if names else "; the cluster has none"
        elif len(own) == 1:
            detail = f"; create it, or name this bundle's {own[0]}"
        concern = Concern(claim, detail)
        if patience := row.patience(look.body):
            since = max(look.contents.record.deployed_at, epoch(look.body["metadata"]["creationTimestamp"]))
            return replace(concern, certain_at=since + patience)
        if any(spelling.is_misspelling(ref.name, name) for name in own):
            return concern
        return await self._patiently(concern, Kind.of(ref), ref.name)

    async def _patiently(self, concern: Concern, kind: Kind, name: str) -> Concern:
        plural = (await self._look.served(kind)).plural
        may_come = await self._look.contents.may_make(plural, name)
        return replace(concern, after_start=OPERATORS_TIME) if may_come else concern

    def _namesakes(self, ref: Ref) -> list[Ref]:
        """The bundle's objects of that name in another namespace, or of a kind that is easily mistaken for it."""
        alike = next((group for group in _MISTAKEN_FOR if ref.kind in group), {ref.kind})
        return [own for own in self._look.contents.objects.values() if own.name == ref.name and own.kind in alike]


def _kind_in(holder: Object) -> Kind:
    return Kind(holder.get("apiGroup") or holder.get("apiVersion", "").rpartition("/")[0], holder.get("kind", ""))


def _managed_keys(secret: Object) -> set[str]:
    data = fields.find(secret, "metadata.managedFields[].fieldsV1.f:data")
    return {key.removeprefix("f:") for entry in data for key in entry.value}


def _other_ports(service: Object | None, wanted: str | int) -> str:
    """Empty if the Service has that port, or needs none."""
    if service is None or service["spec"].get("type") == "ExternalName":
        return ""
    ports = service["spec"].get("ports") or []
    if any(wanted in (port.get("name"), port["port"]) for port in ports):
        return ""
    if behind := [port for port in ports if port.get("targetPort") == wanted]:
        return f"; that is the targetPort of its port {behind[0]['port']}, so name that"
    if isinstance(wanted, str) and (
        match := spelling.nearest(wanted, filter(None, (port.get("name") for port in ports)))
    ):
        return f"; did you mean {match}?"
    described = [f"{port['port']} ({port['name']})" if port.get("name") else str(port["port"]) for port in ports]
    return f"; it has {some_of(described, 4) or 'none'}"
