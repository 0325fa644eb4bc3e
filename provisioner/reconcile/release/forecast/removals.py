"""What would become of the objects that a new revision does not have. It asks the rule that decides the deletions."""

from collections.abc import Iterable
from dataclasses import replace

from provisioner.api.deletion import Decision, Occasion
from provisioner.api.forecast import Effect, Fate
from provisioner.api.inventory import Listing
from provisioner.api.manifests import Ref
from provisioner.api.spec import Spec
from provisioner.reconcile.release import crds
from provisioner.reconcile.release.deleter import Deleter
from provisioner.reconcile.target import Target


async def foresee(wanted: Iterable[Ref], hooks: Iterable[Ref], spec: Spec, target: Target) -> list[Effect]:
    """`wanted` has the new revision's objects and CRDs. What was kept before is named only if it goes now."""
    release, inventory = await target.release(), target.inventory.current
    revisions = release.current if release and release.latest.status != "uninstalled" else []
    records = [record for revision in revisions if (record := await target.record(revision))]
    current = Listing.of((ref for record in records for ref in record.objects), target.namespace)
    as_hooks = Listing.of(hooks, target.namespace)
    staying = Listing.of(wanted, target.namespace) | (as_hooks - current)  # Helm drops an object that becomes a hook.
    deleter, effects = Deleter(target, staying, also_listed=current), []
    earlier = inventory.objects - Listing.of(map(crds.named, inventory.definitions or ()), target.namespace)
    for listed in (earlier | current) - staying:
        ref, _ = await deleter.locate(listed)
        if ref in staying:
            continue
        is_pruned = ref.holds_data and spec.prune.data == "Delete" and ref not in as_hooks
        verdict = await deleter.foresee(ref, Occasion.PRUNED if is_pruned else Occasion.DROPPED)
        if verdict.decision is Decision.DELETE:
            because = "it becomes a hook" if ref in as_hooks else ""
            effects.append(Effect(replace(ref, api_version=listed.api_version), Fate.DELETE, because=because))
        elif verdict.decision is not Decision.ABSENT and listed in current:
            effects.append(Effect(replace(ref, api_version=listed.api_version), Fate.KEEP, because=verdict.because))
    return effects
