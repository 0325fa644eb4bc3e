"""The objects in the inventory that the release no longer has: they are deleted, kept for their data, or let go."""

import json
from collections.abc import Iterable, Mapping
from dataclasses import replace

import structlog

from provisioner.api import deletion
from provisioner.api.bundle_status import BundleStatus, Leftovers
from provisioner.api.deletion import Decision, Occasion, Verdict
from provisioner.api.errors import ProvisionerError
from provisioner.api.inventory import Inventory, Listing
from provisioner.api.manifests import Ref
from provisioner.api.names import PRUNE
from provisioner.api.release import Release
from provisioner.api.spec import Bundle
from provisioner.api.text import some_of
from provisioner.cluster.client import METADATA, refusal_of
from provisioner.cluster.installed import Installed
from provisioner.reconcile.journal import Announce
from provisioner.reconcile.release.adoption.progress import unfinished
from provisioner.reconcile.release.deleter import Deleter
from provisioner.reconcile.report import Notice
from provisioner.reconcile.results import Held, LeftoversNoted, Result
from provisioner.reconcile.target import Target

log = structlog.get_logger()

RETRY_SECONDS = 10.0
_WAS_ADOPTED = Verdict(Decision.KEEP, "it was there before the bundle")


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
        self._strays: dict[Ref, Ref] = {}  # From the inventory's reference to the one with the real namespace.
        self._found_for: tuple[object, Inventory | None] = (None, None)

    async def prune(
        self, bundle: Bundle, status: BundleStatus, target: Target, installed: Installed, announce: Announce
    ) -> Result:
        release = await target.release()
        if bundle.spec.suspend or unfinished(status) or not (release and release.is_ours) or release.latest.locked:
            return Result()
        try:
            if not await self._find_strays(release, target):
                return LeftoversNoted(None) if status.leftovers else Result()
            if await target.release(fresh=True) != release:
                return Result(again_in=0)
            for ref in self._strays.values():  # So that we hear when a person deletes what was kept.
                if ref.holds_data and (resource := await target.discovery.in_any_version(ref)):
                    installed.watch(resource)
            return await self._settle(bundle, status, release, target, announce)
        except ProvisionerError as error:
            message = f"Cannot clear away what an earlier revision had. {refusal_of(error)}"
            return Held("ReconcileFailed", message, only_if_healthy=True, again_in=RETRY_SECONDS)

    async def _find_strays(self, release: Release, target: Target) -> bool:
        """Those of the inventory that neither the latest nor the deployed revision has."""
        key = [revision.uid for revision in release.current]
        if self._found_for[0] == key and self._found_for[1] is target.inventory.current:
            return bool(self._strays)
        records = [await target.record(revision) for revision in release.current]
        if not all(records):
            return False
        wanted = Listing.of((ref for record in records if record for ref in record.objects), target.namespace)
        hooks = Listing.of((hook.ref for record in records if record for hook in record.hooks), target.namespace)
        inventory, deleter = target.inventory.current, Deleter(target)
        placed = {listed: (await deleter.locate(listed))[0] for listed in inventory.objects - wanted}
        self._strays = {listed: ref for listed, ref in placed.items() if ref not in wanted}
        if self._found_for[0] != key:  # A hook may have a new name in each revision.
            gone = [ref for ref in inventory.hooks - hooks if not await _exists(ref, deleter, target)]
            await target.inventory.store(replace(inventory, hooks=inventory.hooks - Listing(frozenset(gone))))
        self._found_for = key, target.inventory.current
        return bool(self._strays)

    async def _settle(
        self, bundle: Bundle, status: BundleStatus, release: Release, target: Target, announce: Announce
    ) -> Result:
        occasions = {listed: _occasion(ref, bundle, status, release) for listed, ref in self._strays.items()}
        going = Listing(frozenset(listed for listed, occasion in occasions.items() if occasion))
        deleter, verdicts = Deleter(target, target.inventory.current.objects - going), {}
        for listed in in_order(self._strays):
            ref, occasion = self._strays[listed], occasions[listed]
            verdict = await (deleter.delete(ref, occasion) if occasion else deleter.preview(ref, Occasion.DROPPED))
            if ref in deleter.verdicts and verdict.decision is Decision.DELETE:
                await announce(Notice("Pruned", f"Deleted {ref}, which the release no longer has"))
            elif verdict is not deletion.GONE and verdict.decision is Decision.DELETE:  # Not yet, or not unasked.
                verdict = _WAS_ADOPTED if _was_adopted(ref, status) else Verdict(Decision.KEEP)
            verdicts[listed] = verdict
        by_ref = {self._strays[listed]: verdict for listed, verdict in verdicts.items()}
        known = status.leftovers.kept if status.leftovers else ()
        news = {
            ref: verdict
            for ref, verdict in by_ref.items()
            if verdict.decision is not Decision.KEEP or str(ref) not in known or str(ref) in _asked_for(bundle)
        }
        await announce_spared(news, f"to delete it, run `kubectl bundle prune {target.name}`", announce)
        settled = frozenset(listed for listed, verdict in verdicts.items() if verdict.decision is not Decision.KEEP)
        await target.inventory.remove(Listing(settled))
        remaining = [ref for ref, verdict in by_ref.items() if verdict.decision is Decision.KEEP]
        kept = tuple(sorted({str(ref) for ref in remaining if by_ref[ref].because}))
        return LeftoversNoted(Leftovers(kinds=kinds_of(remaining), kept=kept) if remaining else None)


def _occasion(ref: Ref, bundle: Bundle, status: BundleStatus, release: Release) -> Occasion | None:
    """None if it is too early to delete it, or if only the user may ask for that."""
    if str(ref) in _asked_for(bundle):
        return Occasion.PRUNED
    if not release.is_settled or _was_adopted(ref, status):
        return None
    may_roll_back = bundle.spec.on_failure == "Rollback" and release.latest.number != status.last_healthy_revision
    return Occasion.PRUNED if bundle.spec.prune.data == "Delete" and not may_roll_back else Occasion.DROPPED


def _was_adopted(ref: Ref, status: BundleStatus) -> bool:
    """Only a failed revision may ever have listed it. What holds data is kept in any case."""
    return not ref.holds_data and status.adoption is not None and status.adoption.entry(ref) is not None


def _asked_for(bundle: Bundle) -> list[object]:
    try:
        names = json.loads(bundle.annotations.get(PRUNE, "[]"))
    except ValueError:
        return []
    return names if isinstance(names, list) else []


async def _exists(ref: Ref, deleter: Deleter, target: Target) -> bool:
    _, path = await deleter.locate(ref)
    return bool(path and await target.own.get(path, accept=METADATA))
