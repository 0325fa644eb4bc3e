"""Step: delete what only a failed revision created. Helm forgets those objects when it goes forward."""

from provisioner.api.release import Release, Revision
from provisioner.cluster import leftovers
from provisioner.controller.adoption.progress import Progress
from provisioner.controller.run import Run


async def note_failure(run: Run, release: Release | None) -> None:
    if release and release.is_ours and release.latest.status == "failed":
        await note_kinds(run, release.latest)


async def note_kinds(run: Run, failed: Revision) -> None:
    """They go into the status, because retries push the failed record out of Helm's history."""
    record, state = await run.record(failed), run.status.fields.get("leftovers", {})
    if record and record.objects:
        kinds = {*state.get("kinds", []), *(f"{each.api_version} {each.kind}" for each in record.objects)}
        run.status.fields["leftovers"] = {**state, "kinds": sorted(kinds)}


async def sweep(run: Run) -> None:
    state = run.status.fields.get("leftovers")
    release = await run.release(fresh=True) if state and not run.spec.suspend and not Progress.unfinished(run) else None
    record = await run.record(release.latest) if release and release.is_settled else None
    if not (state and record):
        return
    discovery, namespace, progress = run.tools.discovery, run.spec.install_namespace, Progress.read(run)
    wanted = {(await discovery.locate(each, namespace))[0].identity for each in record.objects}
    resources = [await discovery.find(*each.split()) for each in state.get("kinds", [])]
    kept = []
    for each in await leftovers.find(run.cluster, filter(None, resources), run.name, namespace):
        if each.ref.identity in wanted or each.deleting:
            continue
        if each.ref.holds_data or (progress and progress.entry(each.ref)):
            kept.append(each.ref)
        else:
            await run.cluster.delete(each.path, each.uid)
            await run.announce("Pruned", f"Deleted {each.ref}, which only a failed revision had")
    names = sorted(map(str, set(kept)))
    if names and names != state.get("kept"):
        message = f"A failed revision left {', '.join(names)}; kept for the data, so delete what you do not need"
        await run.announce("LeftoversKept", message, warning=True)
    del run.status.fields["leftovers"]
    if kept:
        run.status.fields["leftovers"] = {
            "kinds": sorted({f"{each.api_version} {each.kind}" for each in kept}),
            "kept": names,
        }
