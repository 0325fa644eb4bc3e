"""What one revision of a bundle consists of, as far as the checks need to know."""

import re
from collections.abc import Iterable, Mapping

from provisioner import threads
from provisioner.api import manifests, yaml_nodes
from provisioner.api.manifests import Ref
from provisioner.api.names import Object
from provisioner.api.release import Record
from provisioner.cluster.health import is_custom
from provisioner.cluster.references import kinds
from provisioner.cluster.references.kinds import Kind
from provisioner.cluster.references.pods import PodTemplate
from provisioner.cluster.references.warning_events import Named


class Contents:
    def __init__(self, owner: str, record: Record, placed: Mapping[Ref, Ref]) -> None:
        """`placed` gives each object's real namespace."""
        self.owner = owner
        self.record = record
        self.objects = {Named.of(ref): ref for ref in placed.values()}
        self.templates: dict[Ref, PodTemplate] = {}  # As they are in the cluster.
        self._placed = placed
        self._writable: set[str] | None = None

    def has(self, ref: Ref) -> bool:
        own = self.objects.get(Named.of(ref))
        return own is not None and own.group == ref.group

    def has_hook(self, ref: Ref) -> bool:
        return any((hook.ref.kind, hook.ref.name) == (ref.kind, ref.name) for hook in self.record.hooks)

    @property
    def has_hook_pods(self) -> bool:
        return any(Kind.of(hook.ref) in kinds.POD_TEMPLATES and hook.events != {"test"} for hook in self.record.hooks)

    def with_word(self, kind: Kind, word: str) -> set[Ref]:
        """The objects of this kind whose manifest has the word."""
        return {ref for ref, text in self._texts(self._of(kind)) if word in text}

    async def may_make(self, plural: str, name: str = "") -> bool:
        """Whether a part of the bundle may bring such an object into being, once it runs."""
        customs = [ref for ref in self._placed.values() if is_custom(ref)]
        if any(not name or f"-{ref.name}-" in f"-{name}-" for ref in customs):
            return True
        mention = re.compile(rf"(?<![\w.-]){re.escape(name)}(?![\w.-])")
        if name and any(mention.search(text) for _, text in self._texts(customs)):
            return True
        return await self.may_write(plural)

    async def may_write(self, resource: str) -> bool:
        """Whether one of its roles lets it create these, or write this status."""
        if self._writable is None:
            roles = self._of(Kind(kinds.RBAC, "Role")) + self._of(Kind(kinds.RBAC, "ClusterRole"))
            self._writable = _writable(await _parsed([text for _, text in self._texts(roles)]))
        return not self._writable.isdisjoint((resource, "*"))

    def _of(self, kind: Kind) -> list[Ref]:
        return [ref for ref in self._placed.values() if Kind.of(ref) == kind]

    def _texts(self, refs: Iterable[Ref]) -> Iterable[tuple[Ref, str]]:
        record, wanted = self.record, set(refs)
        for position, listed in enumerate(record.objects if wanted and record.index else ()):
            if (ref := self._placed[listed]) in wanted and record.index:
                yield ref, record.index.texts(record.packed_manifest, [position])[0]


async def manifest_of(record: Record, ref: Ref, default_namespace: str) -> Object | None:
    """Of an object that has a namespace."""

    def is_wanted(listed: Ref) -> bool:
        return (listed.kind, listed.namespace or default_namespace, listed.name) == Named.of(ref)

    positions = [position for position, listed in enumerate(record.objects) if is_wanted(listed)]
    bodies = await _parsed(record.index.texts(record.packed_manifest, positions) if record.index else [])
    return next((body for body in reversed(bodies) if is_wanted(Ref.of(body))), None)


async def _parsed(texts: list[str]) -> list[Object]:
    def parse() -> list[Object]:
        return [body for text in dict.fromkeys(texts) for body in manifests.Document(text).bodies()]

    return await threads.compute(sum(map(yaml_nodes.weight, texts)), parse)


def _writable(roles: Iterable[Object]) -> set[str]:
    return {
        resource
        for role in roles
        for rule in role.get("rules") or ()
        for resource in (rule or {}).get("resources") or ()
        if {"*", *(("update", "patch") if "/" in resource else ("create",))} & set(rule.get("verbs") or ())
    }
