"""The objects that Helm has lost track of, such as those that only a failed revision created."""

from collections.abc import Iterable

import structlog

from provisioner.api.bundle_status import BundleStatus, Leftovers
from provisioner.api.manifests import Ref
from provisioner.api.release import Revision
from provisioner.api.spec import Spec
from provisioner.cluster import leftovers
from provisioner.cluster.discovery import Discovery, Resource
from provisioner.reconcile.journal import Announce
from provisioner.reconcile.release.adoption.progress import unfinished
from provisioner.reconcile.report import Notice
from provisioner.reconcile.results import LeftoversNoted, Result
from provisioner.reconcile.target import Target

log = structlog.get_logger()


def kinds_of(refs: Iterable[Ref]) -> tuple[str, ...]:
    """As the status lists them."""
    return tuple(sorted({f"{ref.api_version} {ref.kind}" for ref in refs}))


async def resources_of(kinds: Iterable[str], discovery: Discovery, *, fresh: bool = False) -> list[Resource]:
    """Those of the kinds that the cluster serves."""
    pairs = (kind.partition(" ") for kind in kinds)
    return [resource for version, _, kind in pairs if (resource := await discovery.find(version, kind, fresh=fresh))]


async def note(failed: Revision, status: BundleStatus, target: Target) -> Result:
    """Its kinds go into the status, because retries push the failed record out of Helm's history."""
    record, known = await target.record(failed), status.leftovers or Leftovers()
    if not (record and record.objects):
        return Result()
    return LeftoversNoted(Leftovers(kinds=tuple(sorted({*known.kinds, *kinds_of(record.objects)})), kept=known.kept))


async def prune(spec: Spec, status: BundleStatus, target: Target, announce: Announce) -> Result:
    """Once a later revision is deployed, delete what the failed ones left, unless it holds data."""
    if not status.leftovers or spec.suspend or unfinished(status):
        return Result()
    release = await target.release(fresh=True)
    record = await target.record(release.latest) if release and release.is_settled else None
    if record is None:
        return Result()
    wanted = {(await target.discovery.locate(ref, target.namespace))[0].identity for ref in record.objects}
    resources, kept = await resources_of(status.leftovers.kinds, target.discovery), []
    for leftover in await leftovers.find(target.cluster, resources, target.name, target.namespace):
        if leftover.ref.identity in wanted or leftover.deleting:
            continue
        if leftover.ref.holds_data or (status.adoption and status.adoption.entry(leftover.ref)):
            kept.append(leftover.ref)
        else:
            await target.cluster.delete(leftover.path, leftover.uid)
            await announce(Notice("Pruned", f"Deleted {leftover.ref}, which only a failed revision had"))
    names = tuple(sorted(map(str, set(kept))))
    if names and names != status.leftovers.kept:
        message = f"A failed revision left {', '.join(names)}; kept for the data, so delete what you do not need"
        await announce(Notice("LeftoversKept", message, warning=True))
    return LeftoversNoted(Leftovers(kinds=kinds_of(kept), kept=names) if kept else None)


async def delete_all(resources: Iterable[Resource], spec: Spec, target: Target) -> None:
    """For a bundle that is being deleted."""
    for leftover in await leftovers.find(target.cluster, resources, target.name, target.namespace):
        if not leftover.deleting:
            await target.cluster.delete(leftover.path, leftover.uid, foreground=bool(spec.depends_on))
            log.info("Deleted an object that Helm's record did not cover", object=str(leftover.ref))
