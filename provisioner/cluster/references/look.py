"""How the checks read the cluster: with the bundle's rights, each thing once, and noting what an answer rests on."""

import math
import time
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, field

from provisioner.api.manifests import Ref
from provisioner.api.names import OWNER_NAME, Object
from provisioner.api.redaction import Redactor
from provisioner.api.selector import field_query
from provisioner.cluster.client import JSON, METADATA, METADATA_LIST, ApiError, Cluster, items_of
from provisioner.cluster.diagnosis.finding import Finding
from provisioner.cluster.diagnosis.reader import in_order
from provisioner.cluster.discovery import Discovery, Resource
from provisioner.cluster.health import is_custom_group
from provisioner.cluster.installed import Installed, fingerprint
from provisioner.cluster.references.concern import Concern
from provisioner.cluster.references.contents import Contents
from provisioner.cluster.references.kinds import EVENT, RESOURCE, SECRET, Kind
from provisioner.cluster.references.news import Topic
from provisioner.cluster.references.warning_events import Named

MOST_LISTED = 2000
_PAGE = 250
_UNVERSIONED = {"autoscaling": "autoscaling/v2", "": "v1"}


class Unknown(Exception):
    """The check cannot tell, and so claims nothing."""


class Reader:
    """For one pass over one bundle."""

    def __init__(
        self,
        cluster: Cluster,
        discovery: Discovery,
        installed: Installed,
        redactor: Redactor,
        contents: Contents,
        follow: Callable[[Topic], Awaitable[None]],
    ) -> None:
        self.cluster = cluster
        self.discovery = discovery
        self.installed = installed
        self.redactor = redactor
        self.contents = contents
        self.follow = follow
        self.now = time.time()
        self.forgets = False  # A retry was asked for, which dismisses complaints whose Events have gone.
        self.refusals: set[str] = set()  # Such as "list pods".
        self._answers: dict[tuple[str, ...], Object | ApiError] = {}
        self._resources: dict[Kind, Resource | None] = {}

    async def resource(self, kind: Kind) -> Resource | None:
        """None if the cluster does not serve it."""
        if kind not in self._resources:
            is_stable = not is_custom_group(kind.group) and kind.group != RESOURCE
            found = None
            if is_stable:  # This is remembered, and so costs no request.
                found = await self.discovery.find(_UNVERSIONED.get(kind.group, f"{kind.group}/v1"), kind.name)
            if kind.group and not found:
                found = await self.discovery.preferred(kind.group, kind.name, fresh=True)
            self._resources[kind] = found
        return self._resources[kind]

    async def get(self, resource: Resource, ref: Ref, accept: str = JSON) -> Object | None:
        if ref.name in (".", "..") or set(ref.name + ref.namespace) & set("/%"):  # The server refuses such a path.
            return None
        return await self._ask(f"get {resource.plural}", resource.path(ref.namespace, ref.name), accept)

    async def whole(self, resource: Resource, ref: Ref) -> Object | None:
        """But never the data of a Secret."""
        return await self.get(resource, ref, METADATA if Kind.of(ref) == SECRET else JSON)

    async def items(
        self, resource: Resource, namespace: str, accept: str = JSON, *, is_needed: bool = True, **query: str
    ) -> tuple[list[Object], bool]:
        """Some or all of them, and whether that is all. A refusal is worth a word only if they are needed."""
        path, token, right = resource.path(namespace), "", f"list {resource.plural}" if is_needed else ""
        found: list[Object] = []
        while len(found) < MOST_LISTED:
            page = await self._ask(right, path, accept, **query, limit=str(_PAGE), **{"continue": token})
            found += items_of(page, path) if page else []
            if not (page and (token := page["metadata"].get("continue"))):
                return found, True
        return found, False

    async def _ask(self, right: str, path: str, accept: str, **query: str) -> Object | None:
        question = (path, accept, *(f"{key}={value}" for key, value in query.items()))
        if question not in self._answers:
            try:
                self._answers[question] = await self.cluster.request("GET", path, query=query, accept=accept)
            except ApiError as error:
                if error.code not in (403, 404):
                    raise
                self._answers[question] = error
        if not isinstance(answer := self._answers[question], ApiError):
            return answer
        if answer.code == 404:
            return None
        self.refusals.update([right] if right else [])
        raise Unknown


@dataclass(slots=True)
class Grounds:
    """What a review rests on. It stands until one of these changes."""

    fingerprints: dict[Ref, int | None] = field(default_factory=dict)  # Of the bundle's own objects.
    topics: tuple[Topic, ...] = ()
    on_status: bool = False  # That of the reviewed object.
    version: str = ""  # Of the reviewed object, if its status matters.
    on_templates: bool = False  # The pod templates of the bundle.
    on_managed_pods: bool = False  # A selector matched only pods, and those had an owner.
    jobs: tuple[Finding, ...] = ()  # Those that run, with the pods below them.
    lapses_at: float = math.inf


@dataclass(frozen=True, slots=True)
class Review:
    concerns: tuple[Concern, ...] = ()
    grounds: Grounds = field(default_factory=Grounds)


class Look:
    """For the review of one object."""

    def __init__(self, reader: Reader, ref: Ref, body: Object, before: Review, shown: Sequence[str]) -> None:
        """`shown` is what the status says of the object, without its name."""
        self.reader = reader
        self.contents = reader.contents
        self.now = reader.now
        self.ref = ref
        self.body = body
        self.before = before
        self.shown = shown
        self.forgets = reader.forgets
        self.grounds = Grounds()

    async def follow(self, resource: Resource, namespace: str, subject: str) -> None:
        """Call this before the read, or a change between the two is lost."""
        topic = Topic(resource, namespace if resource.namespaced else "", subject)
        if topic not in self.grounds.topics and "watch" in resource.verbs:
            self.grounds.topics += (topic,)
            await self.reader.follow(topic)

    async def follow_late(self, resource: Resource, namespace: str, subject: str) -> None:
        """After the read, for what is seldom worth a watch. One more review then covers the gap."""
        await self.follow(resource, namespace, subject)
        if not set(self.grounds.topics) <= set(self.before.grounds.topics):
            self.grounds.lapses_at = self.now

    async def served(self, kind: Kind) -> Resource:
        if resource := await self.reader.resource(kind):
            return resource
        raise Unknown

    async def exists(self, resource: Resource, ref: Ref) -> bool:
        sighting = self.reader.installed.sighting(ref)
        if sighting and self.contents.has(ref) and not self.reader.installed.is_failing(resource):
            self._rest_on(ref, sighting.fingerprint)
            return True
        return await self.get(resource, ref, METADATA) is not None

    async def get(self, resource: Resource, ref: Ref, accept: str = JSON) -> Object | None:
        if self.contents.has(ref):  # While it has our labels, it is watched already.
            body = await self.reader.get(resource, ref, accept)
            if body and OWNER_NAME in (body["metadata"].get("labels") or {}):
                self._rest_on(ref, fingerprint(body["metadata"]))
                return body
            self._rest_on(ref, None)
        await self.follow(resource, ref.namespace, ref.name)
        return await self.reader.get(resource, ref, accept)

    async def events(self) -> list[Object]:
        """Those of the reviewed object, oldest first."""
        ref, uid = self.ref, self.body["metadata"]["uid"]
        selector = f"involvedObject.kind={ref.kind},{field_query('involvedObject.name', ref.name)}"
        found, _ = await self.reader.items(await self.served(EVENT), ref.namespace or "default", fieldSelector=selector)
        return in_order(event for event in found if event["involvedObject"].get("uid", uid) == uid)

    async def names(self, resource: Resource, namespace: str) -> list[str] | None:
        """For a hint, which is not followed. None if the bundle may not list them."""
        try:
            found, _ = await self.reader.items(resource, namespace, METADATA_LIST, is_needed=False)
        except Unknown:
            return None
        metadata = (item["metadata"] for item in found)
        return [entry["name"] for entry in metadata if (entry.get("labels") or {}).get("owner") != "helm"]

    def _rest_on(self, ref: Ref, mark: int | None) -> None:
        self.grounds.fingerprints[self.contents.objects[Named.of(ref)]] = mark
