"""Before Helm's first change: refuse a clash, or check and record what will be adopted and replaced."""

import asyncio
from collections.abc import Sequence
from dataclasses import dataclass

from provisioner.api import handover, ownership
from provisioner.api.adoption import Entry, Progress, Step
from provisioner.api.errors import ProvisionerError
from provisioner.api.inventory import Listing
from provisioner.api.manifests import Document, Ref
from provisioner.api.names import HELM_CLASS, owner_labels
from provisioner.api.release import Record, Release
from provisioner.api.spec import Replaced, Spec
from provisioner.api.text import plural
from provisioner.cluster.client import ApiError
from provisioner.cluster.survey import Found, Survey
from provisioner.helm.content import Content
from provisioner.reconcile.journal import Journal
from provisioner.reconcile.notices import Notice
from provisioner.reconcile.release import hook_labels
from provisioner.reconcile.release.adoption import clashes, flux, losses
from provisioner.reconcile.release.adoption.progress import recorded, save, unfinished
from provisioner.reconcile.target import Target


@dataclass(frozen=True)
class Admission:
    spec: Spec
    target: Target
    survey: Survey
    journal: Journal
    is_upgrade: bool

    async def admit(self, content: Content) -> None:
        documents = content.documents
        new = await self.refuse_clashes(documents, content.hook_documents)
        release = await self.target.release()
        is_adoption = self.spec.adopt.enabled or unfinished(self.journal.status)
        if release and is_adoption and not self.spec.adopt.drop_values:
            await losses.refuse_lost_values(release, content.values, self.target)
        if self.spec.adopt.enabled:
            await self._adopt(documents, new)
        await flux.take_fields(documents, self.target, self.survey, new)
        await hook_labels.add(await clashes.unlabelled_hooks(self.target), self.target)

    async def _adopt(self, documents: list[Document], new: list[Found]) -> None:
        release = await self.target.release()
        deployed, by_hand = await self.target.deployed_record(), release is not None and not release.is_ours
        existing = to_adopt(new, release, self.survey)
        fresh = Progress(phase="Adopting", release="MadeByHand" if by_hand else "Ours" if deployed else "New")
        progress = unfinished(self.journal.status) or fresh
        await self._begin(progress, documents, existing, deployed if by_hand else None)

    async def refuse_clashes(self, documents: list[Document], hooks: list[Document]) -> list[Found]:
        return await clashes.refuse(documents, hooks, self.spec, self.target, self.survey, is_upgrade=self.is_upgrade)

    async def _begin(
        self, progress: Progress, documents: list[Document], existing: list[Found], theirs: Record | None
    ) -> None:
        """`theirs` is the deployed revision of a release that was made by hand."""
        survey, earlier = self.survey, recorded(self.journal.status)
        chart = await survey.placed(ref for document in documents for ref in document.refs())
        replaced = await new_replacements(self.spec, survey, earlier, chart)
        if not (existing or replaced or theirs):
            return
        if self.spec.provisioner_class_name != HELM_CLASS:
            await asyncio.to_thread(losses.refuse_templates, existing, theirs)
        answers = [await survey.dry_run(found) for found in await survey.rendered(documents)]
        if problems := [answer for answer in answers if isinstance(answer, str)]:
            raise ProvisionerError(f"The adoption would fail, so nothing was changed: {'; '.join(problems)}")

        for found in existing:
            if found.live and not progress.entry(found.ref):
                marked = not survey.in_release(found.live)
                progress.adopted.append(Entry.of(found.ref, found.live["metadata"]["uid"], marked=marked))
        await self._plan_handovers(replaced, chart)
        their_objects = await survey.placed(theirs.objects) if theirs else []
        dropped = await self._dropped(their_objects, chart)
        progress.replaced += replaced
        for found in dropped:
            if found.live and not progress.entry(found.ref):
                step: Step = "Kept" if found.ref.holds_data else "Waiting"
                progress.replaced.append(Entry.of(found.ref, found.live["metadata"]["uid"], marked=True, step=step))
        progress.replaced += [entry for entry in (earlier.replaced if earlier else []) if not progress.entry(entry.ref)]
        progress.phase = "Adopting"
        their_hooks = Listing.of((hook.ref for hook in theirs.hooks) if theirs else (), survey.namespace)
        await self.target.inventory.add(Listing.of(their_objects, survey.namespace), their_hooks)
        inherited = [found.ref for found in dropped if found.ref.holds_data]
        await self.target.inventory.spare(Listing.of(inherited, survey.namespace))
        await save(progress, self.target, self.journal)
        message = f"Adopting {plural(len(progress.adopted), 'object')}, and replacing {len(replaced)}"
        await self.journal.announce(Notice("Adopting", message))

        in_their_record = {ref.identity for ref in their_objects}
        for found in existing:
            await self._hand_to_helm(found, found.ref.identity in in_their_record)
        for found in dropped:
            if found.path and found.live and ownership.from_rukpak(found.live):  # From now on it is this release's.
                await survey.cluster.patch(found.path, {"metadata": {"annotations": {ownership.FROM_RUKPAK: None}}})

    async def _hand_to_helm(self, found: Found, is_in_a_record: bool) -> None:
        """See to it that the fields which only the old manifest set are gone once Helm has applied the chart."""
        survey, cluster = self.survey, self.survey.cluster
        if not (found.path and (live := await cluster.get(found.path))):
            return
        if is_in_a_record and not survey.server_side and not ownership.from_rukpak(live):
            # Helm compares the two manifests by itself. It sends nothing for an unchanged object, so we label that.
            await cluster.patch(found.path, {"metadata": {"labels": owner_labels(survey.name)}})
            return
        await cluster.patch(found.path, ownership.handed_to_helm(live))
        if survey.server_side:
            return
        wanted = survey.as_applied(found)  # On the client, Helm would only add to the object.
        try:
            await cluster.apply(found.path, wanted)
        except ApiError as error:
            if not error.refuses_the_apply:
                raise
            # An apply refuses some things that a client-side Helm lets pass, such as a variable that is set twice.
            body = ownership.taken_over(await cluster.request("GET", found.path), wanted)
            await cluster.request("PUT", found.path, body, query={"fieldManager": ownership.HELM_MANAGER})

    async def _plan_handovers(self, replaced: list[Entry], chart: Sequence[Ref]) -> None:
        successors = {old.name: old.by for old in self.spec.adopt.replaces if old.kind == "DaemonSet"}
        for entry in replaced:
            if entry.kind == "DaemonSet" and not entry.is_done:
                ref = next(ref for ref in chart if (ref.kind, ref.name) == ("DaemonSet", successors[entry.name]))
                if any(other.successor == f"{ref.namespace}/{ref.name}" for other in replaced if other is not entry):
                    raise ProvisionerError(f"spec.adopt.replaces: {ref} can succeed only one DaemonSet")
                if not (await self.survey.find(ref)).live:  # One that already runs has no nodes to be given.
                    entry.successor = f"{ref.namespace}/{ref.name}"

    async def _dropped(self, theirs: Sequence[Ref], chart: Sequence[Ref]) -> list[Found]:
        staying = {ref.identity for ref in chart}
        leaving = [await self.survey.find(ref) for ref in theirs if ref.identity not in staying]
        return [found for found in leaving if found.live and not ownership.is_kept(found.live)]


def to_adopt(new: list[Found], release: Release | None, survey: Survey) -> list[Found]:
    """Without a record of ours, even an object with our marks was there before."""
    existing = [found for found in new if found.live and found.document and not found.document.is_hook]
    return [found for found in existing if survey.is_clash(found)] if release and release.is_ours else existing


async def new_replacements(spec: Spec, survey: Survey, progress: Progress | None, chart: Sequence[Ref]) -> list[Entry]:
    """The entries of `adopt.replaces` that are not recorded yet, tied to the objects that have those names now."""
    entries, problems = [], []
    for wanted in spec.adopt.replaces:
        [ref] = await survey.placed([wanted.ref])
        known = progress.entry(ref) if progress else None
        if known and known.is_done:
            continue
        old = await survey.find(ref)
        problems.append(survey.replacement_problem(wanted, old, chart))
        if not known:
            uid = old.live["metadata"]["uid"] if old.live else ""
            entries.append(Entry.of(ref, uid, step="Waiting" if old.live else "Absent"))
            await _resume_handover(entries[-1], wanted, survey, chart)
    if any(problems):
        raise ProvisionerError(f"spec.adopt.replaces: {'; '.join(filter(None, problems))}")
    return entries


async def _resume_handover(entry: Entry, wanted: Replaced, survey: Survey, chart: Sequence[Ref]) -> None:
    """The progress of a handover may have been lost. Its successor then still says which nodes are its own."""
    for ref in chart:
        if entry.kind == "DaemonSet" and (ref.kind, ref.name) == ("DaemonSet", wanted.by):
            successor = (await survey.find(ref)).live
            if successor and handover.is_confined(successor):
                entry.uid = handover.old_uid(successor) or entry.uid
                entry.step = "Waiting" if entry.step == "Waiting" else "Switching"
                entry.successor = f"{ref.namespace}/{ref.name}"
