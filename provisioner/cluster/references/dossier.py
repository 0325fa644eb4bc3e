"""The reviews of one revision's objects, for one round. Only what may have changed is reviewed again."""

import asyncio
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace

import structlog

from provisioner.api.errors import ProvisionerError
from provisioner.api.manifests import Ref
from provisioner.api.names import OWNER_NAME, Object
from provisioner.api.release import Record
from provisioner.cluster.discovery import Discovery, Resource
from provisioner.cluster.installed import Installed, fingerprint
from provisioner.cluster.references import kinds, review
from provisioner.cluster.references.concern import Concern
from provisioner.cluster.references.contents import Contents
from provisioner.cluster.references.kinds import Kind
from provisioner.cluster.references.look import Grounds, Look, Reader, Review, Unknown
from provisioner.cluster.references.news import News, Topic
from provisioner.cluster.references.pods import PodTemplate
from provisioner.cluster.references.restarts import Past
from provisioner.cluster.references.table import ONLY_WITH_WORD
from provisioner.cluster.references.warning_events import Named
from provisioner.cluster.roster import Roster

log = structlog.get_logger()

RETRY_SECONDS = 10.0
_LIST_FROM = 8  # So many objects of a kind are cheaper to list than to read one by one.


class Dossier:
    def __init__(
        self, owner: str, record: Record, namespace: str, installed: Installed, before: "Dossier | None"
    ) -> None:
        """All that was reviewed `before` is reviewed again, which then knows since when each concern has stood."""
        self.contents = Contents(owner, record, {})
        # Of the objects that have references, or that someone complains of.
        self.reviews: dict[Ref, Review] = before.reviews if before else {}
        self.failed: set[Ref] = set()  # Their last review could not be completed.
        self._roster = Roster(record.objects, namespace, installed)
        self._installed = installed
        self._due: set[Ref] = set()
        self._has_new_templates = False

    async def notice_changes(self, discovery: Discovery) -> bool:
        """Of the bundle's own objects. Return whether all of them are new to it."""
        roster = self._roster
        changed = {roster.locate(listed)[0] for listed in await roster.changed(discovery)}
        if is_new := not (self.contents.objects and all(map(self.contents.has, changed))):
            placed = {listed: roster.locate(listed)[0] for listed in roster.positions}
            self.contents = Contents(self.contents.owner, self.contents.record, placed)
            own = set(placed.values())
            self.reviews = {ref: found for ref, found in self.reviews.items() if ref in own}
            self._due |= self._with_references(own) | self.reviews.keys()
        self._due |= {ref for ref, found in self.reviews.items() if self._has_moved(ref, found.grounds, changed)}
        self._due |= {roster.locate(listed)[0] for listed in roster.unwatched()} & self.reviews.keys()
        return is_new

    def notice(self, topics: set[Topic], objects: Iterable[Ref], now: float) -> None:
        self._due.update(objects)
        self._due |= {
            ref
            for ref, found in self.reviews.items()
            if now >= found.grounds.lapses_at or not topics.isdisjoint(found.grounds.topics)
        }

    async def update(
        self,
        reader: Reader,
        news: News,
        past: Past,
        said: Mapping[Ref, Sequence[str]],
        live: Mapping[Ref, Object | None],
    ) -> bool:
        """Return whether anything was reviewed. `live` has some objects that were read a moment ago."""
        self._due = {ref for ref in self._due if self.contents.objects.get(Named.of(ref)) == ref}
        if not self._due:
            return False
        fresh = {
            self._roster.locate(listed)[0]: body for listed, body in live.items() if listed in self._roster.positions
        }
        bodies = await self._read(reader, self._due, fresh)
        if self._has_new_templates:
            selecting = {ref for ref, found in self.reviews.items() if found.grounds.on_templates} - self._due
            self._due |= selecting
            self._has_new_templates = False
            bodies |= await self._read(reader, selecting, fresh)
        for ref in sorted(bodies):
            before, shown = self.reviews.get(ref, Review()), said.get(ref, ())
            if body := bodies[ref]:
                await self._review(Look(reader, ref, body, before, shown), past, news)
            else:
                self._store(ref, Review(grounds=Grounds({ref: self._seen(ref)})))
            await asyncio.sleep(0)
        self._due.clear()
        return True

    async def _review(self, look: Look, past: Past, news: News) -> None:
        ref, metadata = look.ref, look.body["metadata"]
        try:
            found = await review.review(look, past, news)
        except Exception as error:  # A warning is not worth a failed pass.
            self._put_off(ref, error, look.now)
            return
        found.grounds.fingerprints[ref] = fingerprint(metadata)
        found.grounds.version = metadata["resourceVersion"] if found.grounds.on_status else ""
        concerns = tuple(_continued(concern, look.before, look.now) for concern in found.concerns)
        found.grounds.lapses_at = min([found.grounds.lapses_at, *(concern.lapses_at for concern in concerns)])
        self._store(ref, Review(concerns, found.grounds))

    def _store(self, ref: Ref, found: Review) -> None:
        self.failed.discard(ref)
        if review.has_references(ref) or found.concerns or found.grounds.topics:
            self.reviews[ref] = found
        else:
            self.reviews.pop(ref, None)

    def _put_off(self, ref: Ref, error: Exception, now: float) -> None:
        if ref not in self.failed:
            is_expected = isinstance(error, ProvisionerError)
            log.warning("Cannot check for warnings", object=str(ref), error=str(error), exc_info=not is_expected)
        self.failed.add(ref)
        self.reviews.setdefault(ref, Review()).grounds.lapses_at = now + RETRY_SECONDS

    async def _read(
        self, reader: Reader, refs: set[Ref], fresh: Mapping[Ref, Object | None]
    ) -> dict[Ref, Object | None]:
        """Without those that cannot be read just now."""
        bodies = {ref: fresh[ref] for ref in refs & fresh.keys()}
        groups: defaultdict[tuple[str, str, str], list[Ref]] = defaultdict(list)
        for ref in refs - fresh.keys():
            groups[ref.api_version, ref.kind, ref.namespace].append(ref)
        for (api_version, kind, _), members in groups.items():
            try:
                resource = await reader.discovery.find(api_version, kind)
                bodies |= await _read_alike(reader, resource, members) if resource else dict.fromkeys(members)
            except Unknown:
                bodies |= dict.fromkeys(members)
            except ProvisionerError as error:
                for ref in members:
                    self._put_off(ref, error, reader.now)
        for ref, body in bodies.items():
            self._note_template(ref, body)
        return bodies

    def _note_template(self, ref: Ref, body: Object | None) -> None:
        if Kind.of(ref) in kinds.POD_TEMPLATES:
            before = self.contents.templates.pop(ref, None)
            # A Job may remove itself when it is done, and what was meant for its pods is none the worse.
            if template := PodTemplate.of(ref, body) if body else before if ref.kind == "Job" else None:
                self.contents.templates[ref] = template
            self._has_new_templates |= template != before

    def _with_references(self, refs: Iterable[Ref]) -> set[Ref]:
        found = {ref for ref in refs if review.has_references(ref) and Kind.of(ref) not in ONLY_WITH_WORD}
        return found.union(*(self.contents.with_word(kind, word) for kind, word in ONLY_WITH_WORD.items()))

    def _has_moved(self, ref: Ref, grounds: Grounds, changed: set[Ref]) -> bool:
        if (
            grounds.version
            and ref in changed
            and getattr(self._installed.sighting(ref), "version", "") != grounds.version
        ):
            return True
        return any(own in changed and self._seen(own) != mark for own, mark in grounds.fingerprints.items())

    def _seen(self, ref: Ref) -> int | None:
        return self._installed.last_seen(ref)


async def _read_alike(reader: Reader, resource: Resource, refs: list[Ref]) -> dict[Ref, Object | None]:
    listed: dict[str, Object] = {}
    if len(refs) >= _LIST_FROM and resource.kind != "Secret":
        with suppress(Unknown):
            selector = f"{OWNER_NAME}={reader.contents.owner}"
            items, _ = await reader.items(resource, refs[0].namespace, is_needed=False, labelSelector=selector)
            listed = {item["metadata"]["name"]: item for item in items}
    return {ref: listed.get(ref.name) or await reader.whole(resource, ref) for ref in refs}


def _continued(concern: Concern, before: Review, now: float) -> Concern:
    if earlier := next((earlier for earlier in before.concerns if earlier.claim == concern.claim), None):
        return replace(concern, found_at=earlier.found_at, delay=earlier.delay)
    return replace(concern, found_at=now)
