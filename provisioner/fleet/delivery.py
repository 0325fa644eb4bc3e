"""The hub's only writes to a member. Each fails if the object is no longer the one that was judged."""

import json
import re
from collections.abc import Sequence
from dataclasses import dataclass

from provisioner.api import kubeyaml
from provisioner.api.errors import ProvisionerError
from provisioner.api.names import API_VERSION, COLLECTION, KIND, Object
from provisioner.api.set_names import HUB, SET, WRITTEN
from provisioner.cluster.client import JSON, JSON_PATCH, METADATA, ApiError, Cluster
from provisioner.fleet.rollout import releases
from provisioner.fleet.rollout.standing import Setting
from provisioner.fleet.rollout.view import Finding, Seen, View, spec_digest
from provisioner.fleet.rollout.wanted import Wanted

FIELD_MANAGER = "bundle-provisioner-hub"
_UNKNOWN_FIELD = re.compile(r'unknown field \\?"([^"\\]+)')
_PIN_FIELD = "spec.source.digest"


class Refused(ProvisionerError):
    def __init__(self, reason: str, message: str, bundle: str) -> None:
        super().__init__(message)
        self.finding = Finding(reason, message, bundle)


class Overtaken(ProvisionerError):
    """The cluster has changed since it was judged."""


@dataclass(frozen=True)
class Write:
    """One that the member has passed in a dry run."""

    wanted: Wanted
    live: Object | None
    spec: Object  # What is sent.
    stored: Object  # The BundleDeployment as the member would store it.


@dataclass(frozen=True)
class Delivery:
    cluster: Cluster
    setting: Setting
    view: View

    async def rehearse(self, goal: Sequence[Wanted]) -> list[Write]:
        """All are tried before any is written, so that a refusal leaves the cluster as it was. Raises Refused."""
        known = {seen.name: seen.digest for seen in self.setting.bundles_in(self.view)}
        return [await self._rehearse(wanted) for wanted in goal if known.get(wanted.name) != wanted.digest]

    async def write(self, write: Write) -> None:
        await self._send(write.wanted, write.live, write.spec, spec_digest(write.stored["spec"]))

    async def uninstall(self, seen: Seen) -> None:
        live = await self._still_ours(seen)
        only = {key: live["metadata"][key] for key in ("uid", "resourceVersion")}
        body = {"preconditions": only, "propagationPolicy": "Background"}
        await self.cluster.request("DELETE", f"{COLLECTION}/{seen.name}", body)

    async def disown(self, seen: Seen) -> None:
        version = (await self._still_ours(seen))["metadata"]["resourceVersion"]
        marks = {"labels": {SET: None}, "annotations": {HUB: None, WRITTEN: None}}
        await self.cluster.patch(f"{COLLECTION}/{seen.name}", {"metadata": {"resourceVersion": version, **marks}})

    async def _still_ours(self, seen: Seen) -> Object:
        live = await self.cluster.get(f"{COLLECTION}/{seen.name}")
        now = Seen.of(live, 0) if live else None
        if not (live and now and (now.uid, now.generation) == (seen.uid, seen.generation)):
            raise Overtaken(f"{seen.name} has changed")
        if not now.belongs_to(self.setting.hub, self.setting.name):
            raise Overtaken(f"{seen.name} has passed to another")
        return live

    async def _rehearse(self, wanted: Wanted) -> Write:
        if live := await self.cluster.get(f"{COLLECTION}/{wanted.name}"):
            self._check_owner(Seen.of(live, 0))
        spec = wanted.spec
        try:
            await self._check_values_files(wanted, live)
            try:
                stored = await self._send(wanted, live, spec)
            except ApiError as error:
                if _UNKNOWN_FIELD.findall(str(error)) != [_PIN_FIELD]:
                    raise
                spec = spec | {"source": {key: value for key, value in spec["source"].items() if key != "digest"}}
                stored = await self._send(wanted, live, spec)  # The hub still compares the content that it reports.
        except ApiError as error:
            raise _refusal(error, wanted.name) from None
        return Write(wanted, live, spec, stored)

    def _check_owner(self, seen: Seen) -> None:
        """Another set of this hub hands a bundle over by no longer wanting it there."""
        setting, name = self.setting, seen.name
        if seen.belongs_to(setting.hub, setting.name):
            if seen.is_suspended or seen.is_deleting:
                raise Overtaken(f"{name} has changed")
        elif not seen.set_name:
            raise Refused(
                "Conflict",
                f"The cluster has a BundleDeployment {name} that the hub did not write. To hand it over, run "
                f"`kubectl label bd {name} {SET}={setting.name}` there",
                name,
            )
        elif seen.hub != setting.hub:
            raise Refused("Conflict", f"{name} belongs to the set {seen.set_name} of another hub", name)
        elif seen.set_name in setting.claimants(name, self.view.labels):
            raise Refused("Conflict", f"{name} belongs to the set {seen.set_name}, which also wants it there", name)
        elif seen.is_suspended or seen.is_deleting:
            state = "suspended" if seen.is_suspended else "being deleted"
            raise Refused("Conflict", f"{name} is {state}, and so cannot be taken over from {seen.set_name}", name)

    async def _check_values_files(self, wanted: Wanted, live: Object | None) -> None:
        """spec.config takes unknown fields, so only a wrong value shows whether the CRD knows this one."""
        if kubeyaml.at(wanted.spec, "config", "valuesFiles"):
            try:
                source = {key: value for key, value in wanted.spec["source"].items() if key != "digest"}
                await self._send(wanted, live, wanted.spec | {"source": source, "config": {"valuesFiles": 0}})
            except ApiError:
                return
            raise Refused(releases.TOO_OLD, releases.too_old_for(["spec.config.valuesFiles"]), wanted.name)

    async def _send(self, wanted: Wanted, live: Object | None, spec: Object, stored_digest: str = "") -> Object:
        """A dry run, unless that has already shown the digest. A webhook may change what is stored."""
        query = {"fieldManager": FIELD_MANAGER, "fieldValidation": "Strict"} | (
            {} if stored_digest else {"dryRun": "All"}
        )
        accept = METADATA if stored_digest else JSON
        marks = {HUB: self.setting.hub, WRITTEN: f"{wanted.name}:{wanted.digest}:{stored_digest}"}
        if not live:
            metadata = {"name": wanted.name, "labels": {SET: self.setting.name}, "annotations": marks}
            body = {"apiVersion": API_VERSION, "kind": KIND, "metadata": metadata, "spec": spec}
            return await self.cluster.request("POST", COLLECTION, body, query=query, accept=accept)
        metadata, label = live["metadata"], _pointer("labels", SET)
        patch: list[Object] = [
            {"op": "test", "path": "/metadata/uid", "value": metadata["uid"]},
            {"op": "test", "path": "/metadata/generation", "value": metadata["generation"]},
            {"op": "test", "path": label, "value": metadata["labels"][SET]},
            {"op": "replace", "path": label, "value": self.setting.name},
            *([] if metadata.get("annotations") else [{"op": "add", "path": "/metadata/annotations", "value": {}}]),
            *({"op": "add", "path": _pointer("annotations", key), "value": value} for key, value in marks.items()),
            {"op": "replace", "path": "/spec", "value": spec},
        ]
        path, data = f"{COLLECTION}/{wanted.name}", json.dumps(patch).encode()
        return await self.cluster.request("PATCH", path, data, query=query, content_type=JSON_PATCH, accept=accept)


def was_overtaken(error: ApiError) -> bool:
    """The last is how the server answers a patch whose test fails."""
    return error.code == 409 or (error.code == 422 and "rejected our request" in str(error))


def _pointer(field: str, key: str) -> str:
    return f"/metadata/{field}/{key.replace('/', '~1')}"


def _refusal(error: ApiError, bundle: str) -> ProvisionerError:
    """For an unknown field the server quotes the whole object, values included."""
    if fields := _UNKNOWN_FIELD.findall(str(error)):
        known = [field for field in fields if field != _PIN_FIELD]
        return Refused(releases.TOO_OLD, releases.too_old_for(known or fields), bundle)
    if error.code == 0 or was_overtaken(error):
        return error
    return Refused("WriteRefused", f"The cluster refuses the spec: {error}", bundle)
