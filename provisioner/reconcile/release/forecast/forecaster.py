"""Asks the server about each object of a rendered revision, and applies the rules that the action itself would."""

from contextlib import suppress
from dataclasses import replace

from provisioner.api import drift, ownership, planner
from provisioner.api.bundle_status import BundleStatus
from provisioner.api.forecast import Effect, Fate, Forecast
from provisioner.api.manifests import Document, Ref
from provisioner.api.names import LAST_APPLIED, OWNER_KIND, OWNER_NAME, Object
from provisioner.api.release import Record, Release
from provisioner.api.spec import Spec
from provisioner.api.text import some_of
from provisioner.cluster import namespaces
from provisioner.cluster.client import ApiError
from provisioner.cluster.survey import Found
from provisioner.reconcile.checks import comparing
from provisioner.reconcile.notices import Notice
from provisioner.reconcile.release import comparison, crds
from provisioner.reconcile.release.adoption import admit, clashes, progress
from provisioner.reconcile.release.comparison import Subject
from provisioner.reconcile.release.forecast import hand_edits, removals
from provisioner.reconcile.release.forecast.refusals import NO_RIGHT, Refusals
from provisioner.reconcile.release.forecast.rehearsal import Rehearsal
from provisioner.reconcile.release.forecast.rendering import Draft
from provisioner.reconcile.target import Target

_LARGEST_RECORD = 1.03 * 2**20  # Go compresses a little otherwise.

_Subjects = dict[tuple[str, ...], Subject]


class Forecaster:
    """For one forecast."""

    def __init__(self, spec: Spec, status: BundleStatus, target: Target, *, has_bundles_rights: bool = True) -> None:
        """Without the bundle's own rights, a refusal for want of a right says nothing."""
        self._spec = spec
        self._status = status
        self._target = target
        self._has_bundles_rights = has_bundles_rights
        self._forecast = Forecast()
        self._release: Release | None = None
        self._deployed: Record | None = None
        self._refusals = Refusals(self._forecast, spec, target, has_bundles_rights)

    async def without_action(self) -> Forecast:
        """For a release that stays as it is."""
        await self._read_release()
        if record := self._deployed:
            for old in await comparison.placed_objects(record, self._target):
                with self._refusals.bearing(old.ref):
                    await self._note_standing_edits(old)
            if self._spec.approval == "Automatic":  # Otherwise only an approved plan deletes what was kept.
                await self._foresee_removals([*record.objects], [hook.ref for hook in record.hooks], {})
        return self._forecast

    async def deploying(self, draft: Draft, helm_major: int, *, awaits_kinds: bool = False) -> Forecast:
        await self._read_release()
        spec, target, output, forecast = self._spec, self._target, draft.output, self._forecast
        is_upgrade = bool(self._release and self._release.ever_deployed)
        server_side = planner.applies_on_server(spec, helm_major, self._deployed if is_upgrade else None)
        rehearsal = Rehearsal(target, server_side, self._deployed.server_side if self._deployed else server_side)
        events = {f"{when}-{'upgrade' if is_upgrade else 'install'}" for when in ("pre", "post")}
        hooks = [hook for hook in output.hook_documents if hook.hook_events & events and not spec.helm.disable_hooks]
        subjects = await self._subjects(output.documents)
        definitions = [Ref.of(body) for body in draft.chart.definitions]
        wanted = [*definitions, *(subject.ref for subject in subjects.values() if subject.new)]
        self._refusals.arriving = {*wanted} | {ref for hook in hooks for ref in hook.refs()}
        forecast.notes += map(target.redactor, draft.warnings)

        with self._refusals.bearing():
            new = await clashes.refuse(
                output.documents, output.hook_documents, spec, target, target.survey, is_upgrade=is_upgrade
            )
            self._refusals.adopts = spec.adopt.enabled and bool(admit.to_adopt(new, self._release, target.survey))
        await self._foresee_definitions(draft, subjects, first=not is_upgrade)
        for subject in subjects.values():
            if subject.new:
                await self._foresee_write(subject, rehearsal, awaits_kinds)
        for found in await comparison.placed(hooks, target):
            await self._refusals.try_hook(found)
        forecast.hooks = [
            (await target.discovery.locate(ref, target.namespace))[0] for hook in hooks for ref in hook.refs()
        ]
        all_hooks = [ref for hook in output.hook_documents for ref in hook.refs()]
        await self._foresee_removals(wanted, all_hooks, subjects)
        with self._refusals.bearing():
            await self._foresee_replacements()
        for effect in forecast.effects:
            if effect.fate in (Fate.DELETE, Fate.RECREATE):
                with self._refusals.bearing(effect.ref):
                    await self._refusals.try_deletion(effect.ref, rehearsal)
        await self._foresee_release(draft, is_upgrade)
        return forecast

    async def _foresee_release(self, draft: Draft, is_upgrade: bool) -> None:
        spec, output, forecast = self._spec, draft.output, self._forecast
        if output.record_bytes > _LARGEST_RECORD:
            forecast.refusals.append(
                f"The release record would have {output.record_bytes / 2**20:.1f} MiB, compressed, and a Secret holds "
                "1 MiB; remove large files from the chart, or split it"
            )
        with suppress(ApiError):  # Only a hint, so not worth a right of its own.
            if not (
                is_upgrade or spec.create_namespace or await namespaces.phase(self._target.own, spec.install_namespace)
            ):
                forecast.notes.append(
                    f'The namespace "{spec.install_namespace}" does not exist; create it, or set spec.createNamespace.'
                )
        if output.offline:
            forecast.notes.append("Some kinds are not installed yet, so the chart was rendered without the cluster.")

    async def _read_release(self) -> None:
        self._release, self._deployed = await self._target.release(), await self._target.deployed_record()

    async def _subjects(self, documents: list[Document]) -> _Subjects:
        """By identity. One of a kind that is not served has no path."""
        deployed = await comparison.placed_objects(self._deployed, self._target) if self._deployed else []
        subjects: _Subjects = {old.ref.identity: Subject(old.ref, old.path or "", deployed=old) for old in deployed}
        for document in documents:
            for listed in filter(lambda ref: ref.name, document.refs()):
                ref, path = await self._target.discovery.locate(listed, self._target.namespace)
                known = subjects.get(ref.identity) or Subject(ref, "")
                subjects[ref.identity] = replace(known, ref=ref, path=path or "", new=Found(ref, path, None, document))
        return subjects

    async def _foresee_definitions(self, draft: Draft, subjects: _Subjects, first: bool) -> None:
        async def note(notice: Notice) -> None:
            self._forecast.notes.append(f"{notice.message}.")

        definitions = crds.Definitions(self._spec, self._target, note)
        changing = [
            subject.new.wanted
            for subject in subjects.values()
            if subject.ref.kind == crds.KIND and subject.new and subject.differs
        ]
        with self._refusals.bearing():
            await definitions.check(draft.output.documents)
        with self._refusals.bearing():
            wanted, unsafe = await definitions.choose(draft.chart, first=first)
            for body, live in wanted:
                if Ref.of(body).identity not in subjects:  # From crds/.
                    changing.append(body)
                    old = live and {**body, "spec": live.get("spec")}
                    self._add(Ref.of(body), Fate.CHANGE if live else Fate.CREATE, old, body)
            await definitions.rehearse([body for body, _ in wanted], unsafe)
        self._refusals.defined = {crds.kind_of(body) for body in changing}

    async def _foresee_write(self, subject: Subject, rehearsal: Rehearsal, awaits_kinds: bool) -> None:
        assert subject.new
        ref, old, new, seen = subject.ref, subject.deployed_body, subject.new.wanted, None
        if subject.path:
            with self._refusals.bearing(ref):
                seen = await rehearsal.write(subject)
        elif (ref.group, ref.kind) in self._refusals.defined or awaits_kinds:
            self._forecast.leave_unchecked(ref, "its CRD is not installed yet")
        else:
            self._forecast.refusals.append(f"{ref}: the cluster does not serve {ref.api_version} {ref.kind}")
        live, result = (seen.live, seen.result) if seen else (None, None)
        if seen and seen.refusal and (because := await self._refusals.judge(subject, seen, rehearsal)):
            self._add(ref, Fate.RECREATE, old or (live and _visible(live)), new, because)
        elif not (live or (old and not seen)):
            self._add(ref, Fate.CREATE, None, new, "it has gone from the cluster" if old else "")
        elif old and subject.differs and live and result and not _is_changed(live, result):
            changes = drift.changes(drift.as_stored(old), drift.as_stored(new))
            places = some_of([drift.format_pointer(change.path) for change in changes], 3)
            where = f" at {places}" if places else ""
            note = f"{ref} stays as it is in the cluster, although its manifest changes{where}."
            self._forecast.notes.append(self._target.redactor(note))
        elif old and subject.differs:
            self._add(ref, Fate.CHANGE, old, new)
        elif live and result and _is_changed(live, result):
            self._add(ref, Fate.CHANGE, _visible(live), _visible(result), self._why_only_live(live, old))
        elif live and not (old or result):
            self._add(ref, Fate.CHANGE, _visible(live), new, self._why_only_live(live, old))
        if live and subject.deployed:
            await self._note_edits(subject.deployed, live, result)

    def _why_only_live(self, live: Object, old: Object | None) -> str:
        if old:
            return "its manifest is the same, but the live object differs"
        is_adopted = self._spec.adopt.enabled and not self._target.survey.in_release(live)
        return "it is there already, and is adopted" if is_adopted else "it is there already"

    async def _note_edits(self, old: Found, live: Object, result: Object | None) -> None:
        if self._release and self._deployed and self._release.latest == self._release.deployed:
            is_converted = live["apiVersion"] != old.ref.api_version  # Only the old version compares with its manifest.
            if not (as_deployed := old.path and await self._target.cluster.get(old.path) if is_converted else live):
                return
            words, edits = await hand_edits.describe(old, as_deployed, self._deployed, self._release, self._target)
            if words:
                self._forecast.edits.append(
                    f"Edited: {words}{hand_edits.outcome(edits, live, result) if result else ''}."
                )

    async def _note_standing_edits(self, old: Found) -> None:
        assert self._release and self._deployed and old.path
        if (ignored := comparing.ignored_paths(self._spec.drift, old.ref)) is None:
            return
        if live := await self._target.cluster.get(old.path):
            words, _ = await hand_edits.describe(old, live, self._deployed, self._release, self._target, ignored)
            self._forecast.edits += [f"Edited: {words}."] if words else []
        elif old.ref.kind not in ("Job", "Pod"):  # Those may have done their work.
            self._forecast.edits.append(f"Edited: {old.ref}: it was deleted.")

    async def _foresee_removals(self, wanted: list[Ref], hooks: list[Ref], subjects: _Subjects) -> None:
        try:
            effects = await removals.foresee(wanted, hooks, self._spec, self._target)
        except ApiError as error:
            if error.code != 403 or self._has_bundles_rights:
                raise
            dropped = [subject for subject in subjects.values() if not subject.new]
            effects = [self._guess(subject) for subject in dropped]
        for effect in effects:
            subject = subjects.get(effect.ref.identity)
            self._add(effect.ref, effect.fate, subject.deployed_body if subject else None, None, effect.because)

    def _guess(self, dropped: Subject) -> Effect:
        """From its manifest alone."""
        self._forecast.leave_unchecked(dropped.ref, NO_RIGHT)
        is_spared = dropped.ref.holds_data and self._spec.prune.data == "Keep"
        is_kept = is_spared or ownership.is_kept(dropped.deployed_body or {})
        return Effect(dropped.ref, Fate.KEEP if is_kept else Fate.DELETE)

    async def _foresee_replacements(self) -> None:
        survey, earlier = self._target.survey, progress.recorded(self._status)
        dropped = {effect.ref.identity for effect in self._forecast.effects if effect.fate is Fate.DELETE}
        for entry in await admit.new_replacements(self._spec, survey, earlier, sorted(self._refusals.arriving)):
            if entry.step != "Absent" and entry.ref.identity not in dropped:
                self._add(entry.ref, Fate.DELETE, None, None, "spec.adopt.replaces names it")

    def _add(self, ref: Ref, fate: Fate, old: Object | None, new: Object | None, because: str = "") -> None:
        self._forecast.effects.append(Effect(ref, fate, old, new, because))


def _is_changed(live: Object, result: Object) -> bool:
    """Our own labels, which an adoption adds, do not count."""
    return any(change.path[-1] not in (OWNER_KIND, OWNER_NAME) for change in drift.changes(live, result))


def _visible(body: Object) -> Object:
    """A live object without the server's bookkeeping."""
    shown = drift.as_stored(body)
    shown["metadata"].get("annotations", {}).pop(LAST_APPLIED, None)
    return shown
