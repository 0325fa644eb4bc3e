"""Before Helm's first change: refuse a clash, or check and record what will be adopted and replaced."""

from collections.abc import Sequence

from provisioner.api import handover, ownership
from provisioner.api.errors import ProvisionerError
from provisioner.api.manifests import Document, Ref
from provisioner.api.names import Object
from provisioner.api.release import Record
from provisioner.api.text import plural
from provisioner.cluster.survey import Found, Survey
from provisioner.controller.adoption.progress import Entry, Progress, Step
from provisioner.controller.run import Run


async def admit(run: Run, documents: list[Document]) -> list[Document]:
    """Return the documents, with each successor of a DaemonSet kept to the nodes that were handed to it."""
    survey, release = run.survey, await run.release()
    deployed = await run.record(release.deployed) if release and release.deployed else None
    by_hand = release is not None and not release.is_ours
    known = {*deployed.objects, *(each.ref for each in deployed.hooks)} if deployed and not by_hand else set()
    new = await survey.rendered(documents, lambda ref: ref not in known)
    clashes = [each for each in new if survey.is_clash(each)]
    _refuse_clashes(run, clashes)

    if run.spec.adopt.enabled:
        # Without a record of ours, even an object with our marks was there before this attempt.
        existing = [each for each in new if each.live and each.document and not each.document.is_hook]
        existing = existing if by_hand or release is None else clashes
        fresh = Progress(phase="Adopting", release="MadeByHand" if by_hand else "Ours" if deployed else "New")
        await _begin(run, Progress.unfinished(run) or fresh, documents, existing, deployed if by_hand else None)
    return _confine_successors(run, documents)


def _refuse_clashes(run: Run, clashes: Sequence[Found]) -> None:
    obstacles = [run.survey.obstacle(each) for each in clashes]
    free = (
        []
        if run.spec.adopt.enabled
        else [str(each.ref) for each, text in zip(clashes, obstacles, strict=True) if not text]
    )
    problems = []
    if free:
        count = f"{plural(len(free), 'object')} already exist{'' if free[1:] else 's'}"
        problems.append(
            f"{count}; to take over in place, set spec.adopt.enabled (see `kubectl bundle migrate`): {', '.join(free)}"
        )
    if any(obstacles):
        problems.append(f"spec.adopt never takes these: {'; '.join(filter(None, obstacles))}")
    if problems:
        raise ProvisionerError(f"Nothing was changed. {'. '.join(problems)}")


async def _begin(
    run: Run, progress: Progress, documents: list[Document], existing: list[Found], theirs: Record | None
) -> None:
    survey = run.survey
    chart = [(await survey.discovery.locate(ref, survey.namespace))[0] for each in documents for ref in each.refs()]
    replaced = await new_replacements(run, chart)
    if not (existing or replaced or theirs):
        return
    answers = [await survey.dry_run(each) for each in await survey.rendered(documents)]
    if problems := [each for each in answers if isinstance(each, str)]:
        raise ProvisionerError(f"The adoption would fail, so nothing was changed: {'; '.join(problems)}")

    for each in existing:
        if each.live and not progress.entry(each.ref):
            marked = not ownership.in_release(each.live, run.name, survey.namespace)
            progress.adopted.append(Entry.of(each.ref, each.live["metadata"]["uid"], marked=marked))
    await _plan_handovers(run, replaced, chart)
    dropped = await _dropped(survey, theirs, chart) if theirs else []
    progress.replaced += replaced
    for each in dropped:
        if each.live and not progress.entry(each.ref):
            step: Step = "Kept" if each.ref.holds_data else "Waiting"
            progress.replaced.append(Entry.of(each.ref, each.live["metadata"]["uid"], marked=True, step=step))
    earlier = Progress.read(run)
    progress.replaced += [each for each in (earlier.replaced if earlier else []) if not progress.entry(each.ref)]
    progress.phase = "Adopting"
    await progress.save(run)
    await run.announce("Adopting", f"Adopting {plural(len(progress.adopted), 'object')}, and replacing {len(replaced)}")

    for each in existing:
        if each.path and (live := await run.cluster.get(each.path)):
            await run.cluster.patch(each.path, ownership.handed_to_helm(live))
            if run.tools.helm.major < 4:  # It would only add to the object, where Helm 4's apply also removes.
                await run.cluster.apply(each.path, ownership.as_helm_applies(each.wanted, run.name, survey.namespace))
    for each in dropped:  # Helm would delete them before it knows whether the upgrade works.
        await run.cluster.patch(each.path or "", {"metadata": {"annotations": {ownership.POLICY: "keep"}}})


async def new_replacements(run: Run, chart: Sequence[Ref]) -> list[Entry]:
    """The entries of `adopt.replaces` that are not recorded yet, tied to the objects that have those names now."""
    recorded, entries, problems = Progress.read(run), [], []
    for wanted in run.spec.adopt.replaces:
        ref, _ = await run.survey.discovery.locate(wanted.ref, run.survey.namespace)
        known = recorded.entry(ref) if recorded else None
        if known and known.is_done:
            continue
        old = await run.survey.find(ref)
        problems.append(run.survey.replacement_problem(wanted, old, chart))
        if not known:
            entries.append(
                Entry.of(ref, old.live["metadata"]["uid"], step="Waiting")
                if old.live
                else Entry.of(ref, "", step="Absent")
            )
    if any(problems):
        raise ProvisionerError(f"spec.adopt.replaces: {'; '.join(filter(None, problems))}")
    return entries


async def _plan_handovers(run: Run, replaced: list[Entry], chart: Sequence[Ref]) -> None:
    successors = {each.name: each.by for each in run.spec.adopt.replaces if each.kind == "DaemonSet"}
    for entry in replaced:
        if entry.kind == "DaemonSet" and not entry.is_done:
            ref = next(each for each in chart if (each.kind, each.name) == ("DaemonSet", successors[entry.name]))
            if any(each.successor == f"{ref.namespace}/{ref.name}" for each in replaced):
                raise ProvisionerError(f"spec.adopt.replaces: {ref} can succeed only one DaemonSet")
            if not (await run.survey.find(ref)).live:  # One that already runs has no nodes to be given.
                entry.successor = f"{ref.namespace}/{ref.name}"


async def _dropped(survey: Survey, theirs: Record, chart: Sequence[Ref]) -> list[Found]:
    kept = {each.identity for each in chart}
    found = [await survey.find(each) for each in theirs.objects]
    return [each for each in found if each.live and each.ref.identity not in kept and not ownership.is_kept(each.live)]


def _confine_successors(run: Run, documents: list[Document]) -> list[Document]:
    progress = Progress.unfinished(run)
    labels = {
        each.successor: handover.node_label(each.uid)
        for each in (progress.replaced if progress else [])
        if each.successor and not each.is_done
    }

    def confine(body: Object) -> Object:
        ref = Ref.of(body)
        label = labels.get(f"{ref.namespace or run.spec.install_namespace}/{ref.name}")
        return handover.confine_successor(body, label) if label and ref.kind == "DaemonSet" else body

    return [each.rewritten(confine) for each in documents] if labels else documents
