"""The objects in the inventory that the release no longer has: they are deleted, kept for their data, or let go."""

import json
import time
from collections.abc import Iterable, Mapping
from dataclasses import replace

from provisioner.api import approval, deletion
from provisioner.api.bundle_status import BundleStatus, Leftovers
from provisioner.api.deletion import Decision, Occasion, Verdict
from provisioner.api.errors import ProvisionerError
from provisioner.api.inventory import Inventory, Listing
from provisioner.api.manifests import Ref
from provisioner.api.names import PRUNE
from provisioner.api.ownership import POLICY
from provisioner.api.release import Release
from provisioner.api.spec import Bundle, Spec
from provisioner.api.text import some_of
from provisioner.cluster.client import METADATA, ApiError, refusal_of
from provisioner.cluster.installed import Installed
from provisioner.reconcile.journal import Announce
from provisioner.reconcile.notices import Notice
from provisioner.reconcile.release import crds, terminating
from provisioner.reconcile.release.adoption.progress import unfinished
from provisioner.reconcile.release.deleter import Deleter
from provisioner.reconcile.release.terminating import Terminating
from provisioner.reconcile.results import Held, LeftoversNoted, Result
from provisioner.reconcile.target import Target

RETRY_SECONDS = 10.0


def kinds_of(refs: Iterable[Ref]) -> tuple[str, ...]:
    """As the status lists them."""
    return tuple(sorted({f"{ref.api_version} {ref.kind}" for ref in refs}))


def in_order(refs: Iterable[Ref]) -> list[Ref]:
    """What holds other objects comes last, when those are on their way."""
    return sorted(refs, key=lambda ref: (ref.holds_data, ref.holds_objects, ref.kind == "Namespace"))


async def announce_spared(verdicts: Mapping[Ref, Verdict], advice: str, announce: Announce) -> None:
    """An object that the chart itself wants kept is no news."""
    reasons: dict[Verdict, list[str]] = {}
    for ref, verdict in sorted(verdicts.items(), key=lambda pair: pair[0]):
        if verdict.because and verdict != deletion.KEPT_BY_POLICY:
            reasons.setdefault(verdict, []).append(str(ref))
    for verdict, names in reasons.items():
        because = f"in each case because {verdict.because}" if names[1:] else f"because {verdict.because}"
        if verdict.decision is Decision.KEEP:
            await announce(Notice("LeftoversKept", f"Kept {some_of(names)}, {because}; {advice}", warning=True))
        else:
            await announce(Notice("LeftAlone", f"Did not delete {some_of(names)}, {because}", warning=True))


class LeftoverState:
    def __init__(self) -> None:
        self._strays: dict[Ref, Ref] = {}  # From the reference with the real namespace to the inventory's.
        self._found_for: tuple[object, Inventory | None] = (None, None)
        self._judged_on: object = None  # All that the last verdicts rest on, short of what is inside the objects.
        self._judged_at = 0.0
        self._held: list[Terminating] = []  # Those that are deleted, but wait for a finalizer.
        self._held_words = ""

    def hold(self, spec: Spec) -> Result:
        """An upgrade is not done while an object that it dropped is still there."""
        if not self._held:
            return Result()
        if terminating.is_overdue(self._held, spec):
            message = f"An object that the release no longer has is still not gone: {self._held_words}"
            return Held("ReconcileFailed", message, only_if_healthy=True)
        message = f"Waiting until an object that the release no longer has is gone: {self._held_words}"
        return Held("Progressing", message, only_if_healthy=True, again_in=terminating.next_look(self._held, spec))

    async def prune(
        self, bundle: Bundle, status: BundleStatus, target: Target, installed: Installed, announce: Announce, round: int
    ) -> Result:
        release, held, self._held = await target.release(), self._held, []
        if bundle.spec.suspend or unfinished(status) or not (release and release.is_ours) or release.latest.locked:
            return Result()
        try:
            await self._find_strays(release, target)
            if not self._strays:
                return LeftoversNoted(None) if status.leftovers else Result()
            sightings = list(map(installed.sighting, self._strays))
            facts = round, release, sightings, status.leftovers, status.last_healthy_revision, target.inventory.current
            may_stand = facts == self._judged_on and all(sightings) and PRUNE not in bundle.annotations
            if may_stand and (unchanged := self._unchanged(bundle, status, release)):
                self._held = held
                return unchanged
            self._judged_on = None
            if await target.release(fresh=True) != release:
                self._held = held
                return Result(again_in=0)
            for ref in self._strays:  # So that we hear when a person deletes what was kept.
                if resource := await target.discovery.in_any_version(ref):
                    installed.watch(resource)
            verdicts = await self._judge_strays(bundle, status, release, target, announce)
            result = await self._conclude(verdicts, bundle, status, target, announce)
            if result.leftovers == status.leftovers:
                self._judged_on, self._judged_at = facts, time.monotonic()
            return result
        except ProvisionerError as error:
            message = f"Cannot clear away what an earlier revision had. {refusal_of(error)}"
            return Held("ReconcileFailed", message, only_if_healthy=True, again_in=RETRY_SECONDS)

    def _unchanged(self, bundle: Bundle, status: BundleStatus, release: Release) -> Result | None:
        """A Namespace or a CRD may be waiting to become empty. No watch shows that, and the search is costly."""
        if any(
            ref.holds_objects and _occasion(ref, bundle, status, release) is Occasion.PRUNED for ref in self._strays
        ):
            remaining = self._judged_at + RETRY_SECONDS - time.monotonic()
            return Result(again_in=remaining) if remaining > 0 else None
        return Result()

    async def _find_strays(self, release: Release, target: Target) -> None:
        """Those of the inventory that neither the latest nor the deployed revision has, in any form."""
        key, inventory = [revision.resource_version for revision in release.current], target.inventory.current
        if self._found_for[0] == key and self._found_for[1] is inventory:
            return
        records = [record for revision in release.current if (record := await target.record(revision))]
        if len(records) < len(key):
            raise ApiError(409, "A record of the release has just been deleted")
        objects = Listing.of((ref for record in records for ref in record.objects), target.namespace)
        hooks = Listing.of((hook.ref for record in records for hook in record.hooks), target.namespace)
        wanted = objects | hooks | Listing.of(map(crds.named, inventory.definitions or ()), target.namespace)
        deleter = Deleter(target)
        placed = {(await deleter.locate(listed))[0]: listed for listed in inventory.objects - wanted}
        self._strays = {ref: listed for ref, listed in placed.items() if ref not in wanted}
        if release.is_settled and self._found_for[0] != key:
            strays = Listing(frozenset(self._strays.values()))
            # A hook may have a new name in each revision, so the list of those would grow for ever.
            gone = Listing(
                frozenset([ref for ref in inventory.hooks - hooks if not await _exists(ref, deleter, target)])
            )
            inventory = replace(inventory, objects=objects | strays, hooks=inventory.hooks - gone)
            await target.inventory.store(replace(inventory, spared=inventory.spared & strays))
        self._found_for = key, target.inventory.current

    async def _judge_strays(
        self, bundle: Bundle, status: BundleStatus, release: Release, target: Target, announce: Announce
    ) -> dict[Ref, Verdict]:
        """This deletes those that may go now. The verdict DELETE is left for one that must wait."""
        occasions = {ref: _occasion(ref, bundle, status, release) for ref in self._strays}
        going = Listing(frozenset(self._strays[ref] for ref, occasion in occasions.items() if occasion))
        deleter, verdicts = Deleter(target, target.inventory.current.objects - going), {}
        for ref in in_order(self._strays):
            if not (occasion := occasions[ref]):
                verdicts[ref] = await deleter.preview(ref, Occasion.DROPPED)
            elif (verdict := await deleter.delete(ref, occasion)).decision is Decision.DELETE:
                verdicts[ref] = deletion.ABSENT
                await announce(Notice("Pruned", f"Deleted {ref}, which the release no longer has"))
            else:
                verdicts[ref] = verdict
        if held := await deleter.still_held():
            advice = f"or annotate it with {POLICY}=keep to stop waiting"
            self._held, self._held_words = held, f"{await terminating.describe(held, target)}; {advice}"
        return verdicts | {item.ref: Verdict(Decision.DELETE) for item in held if item.ref in verdicts}

    async def _conclude(
        self, verdicts: dict[Ref, Verdict], bundle: Bundle, status: BundleStatus, target: Target, announce: Announce
    ) -> LeftoversNoted:
        known = set(status.leftovers.kept if status.leftovers else ()) - set(_asked_for(bundle))
        kept = {ref: str(ref) for ref, verdict in verdicts.items() if verdict.decision is Decision.KEEP}
        news = {ref: verdict for ref, verdict in verdicts.items() if kept.get(ref) not in known}
        await announce_spared(news, f"`kubectl bundle prune {target.name}` deletes what nothing needs", announce)
        remaining = [ref for ref, verdict in verdicts.items() if verdict.decision in (Decision.KEEP, Decision.DELETE)]
        await target.inventory.remove(Listing(frozenset(self._strays[ref] for ref in verdicts.keys() - remaining)))
        leftovers = Leftovers(kinds=kinds_of(remaining), kept=tuple(sorted(kept.values())))
        return LeftoversNoted(leftovers if remaining else None)


def _occasion(ref: Ref, bundle: Bundle, status: BundleStatus, release: Release) -> Occasion | None:
    """None if it is too early to delete it."""
    if str(ref) in _asked_for(bundle):
        return Occasion.PRUNED
    if not release.is_settled:
        return None
    may_roll_back = bundle.spec.on_failure == "Rollback" and release.latest.number != status.last_healthy_revision
    is_allowed = ref.holds_data and bundle.spec.prune.data == "Delete" and not may_roll_back
    is_allowed = is_allowed and approval.may_delete(ref, bundle.spec, status)
    return Occasion.PRUNED if is_allowed else Occasion.DROPPED


def _asked_for(bundle: Bundle) -> list[str]:
    try:
        names = json.loads(bundle.annotations.get(PRUNE, "[]"))
    except ValueError:
        return []
    return list(map(str, names)) if isinstance(names, list) else []


async def _exists(ref: Ref, deleter: Deleter, target: Target) -> bool:
    _, path = await deleter.locate(ref)
    return bool(path and await target.own.get(path, accept=METADATA))
