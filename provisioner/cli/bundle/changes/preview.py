"""One BundleDeployment: dry-run it, render it, and foresee what the controller would then do."""

import time
from collections import Counter
from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import dataclass, field

from provisioner.api import approval, planner
from provisioner.api.bundle_status import BundleStatus
from provisioner.api.errors import ProvisionerError
from provisioner.api.forecast import Fate, Forecast
from provisioner.api.hold import spec_digest
from provisioner.api.manifests import Ref
from provisioner.api.names import COLLECTION, Object
from provisioner.api.plan import Action, Patience, is_refused, why_refused
from provisioner.api.planner import Deploy, Situation
from provisioner.api.readiness import is_true
from provisioner.api.release import SECRET_VALUES, Release
from provisioner.api.spec import Bundle
from provisioner.api.status import READY
from provisioner.api.text import plural, some_of
from provisioner.cli.bundle.changes import dry_run, given_data, hook_changes, live_release, own_change
from provisioner.cli.bundle.changes.compare import Change, compare, show
from provisioner.cli.bundle.changes.masking import Secrets, public_values
from provisioner.cli.bundle.changes.users_target import open_target
from provisioner.cli.bundle.renderer import Rendered, Renderer
from provisioner.cluster.client import ApiError
from provisioner.cluster.objects import read_data
from provisioner.formats.mappings import merged
from provisioner.helm.output import explain
from provisioner.reconcile.release.forecast.forecaster import Forecaster
from provisioner.reconcile.target import Target


@dataclass
class Preview:
    name: str
    changes: list[Change] = field(default_factory=list)  # The BundleDeployment's own comes first.
    notes: list[str] = field(default_factory=list)
    refusals: list[str] = field(default_factory=list)
    hooks: list[Change] = field(default_factory=list)  # Those that would run, and differ from last time.
    edits: list[str] = field(default_factory=list)
    makes_a_revision: bool = False

    @property
    def summary(self) -> str:
        counts = sorted(Counter(change.verb for change in self.changes).items())
        parts = [f"{plural(count, 'object')} {verb}" for verb, count in counts]
        parts += [f"{plural(len(self.hooks), 'hook')} changed"] if self.hooks else []
        if self.refusals:
            return f"It would fail, for {plural(len(self.refusals), 'reason')}."
        if not parts:
            return "No object changes, but there would be a new revision." if self.makes_a_revision else "No changes."
        return ", ".join(parts) + "."

    def as_json(self) -> Object:
        return {
            "name": self.name,
            "changes": [change.as_json() for change in self.changes],
            "notes": self.notes,
            "hooks": [change.as_json() for change in self.hooks],
            "edits": self.edits,
            "refusals": self.refusals,
        } | ({"error": "\n".join(self.refusals)} if self.refusals else {})


async def preview(
    renderer: Renderer,
    manifest: Object,
    live: Object | None,
    data: Sequence[Object] = (),
    others: Collection[str] = (),
) -> Preview:
    """`data` and the bundles `others` are applied with it. Nothing that it returns or raises holds a known secret."""
    result, secrets = Preview(manifest["metadata"]["name"]), Secrets()
    try:
        stored = await dry_run.apply(renderer.cluster, manifest, live)
        if Bundle(stored).is_ours:
            await _Previewer(renderer, Bundle(stored), secrets, result).run(data, others)
        else:
            result.notes.append(f"The class {stored['spec']['provisionerClassName']} is not ours, so is not rendered.")
    except ProvisionerError as error:
        own_change.learn_secrets(secrets, [manifest, live])
        raise ProvisionerError(explain(secrets(str(error)))) from None
    result.changes[:0] = own_change.find(live, stored, secrets)
    for lines in (result.notes, result.refusals, result.edits):
        lines[:] = map(secrets, lines)
    return result


@dataclass(frozen=True)
class _Previewer:
    renderer: Renderer
    bundle: Bundle
    secrets: Secrets
    result: Preview

    async def run(self, data: Sequence[Object], others: Collection[str]) -> None:
        bundle, spec, cluster, result = self.bundle, self.bundle.spec, self.renderer.cluster, self.result
        system_namespace, status = self.renderer.fetcher.context.system_namespace, BundleStatus.of(bundle.body)
        given, result.notes = await given_data.choose(cluster, data, given_data.read_by(spec, system_namespace))
        self.secrets.learn(text for item in given for text in item.secrets)
        target = await open_target(cluster, system_namespace, bundle, self.secrets)
        release, user = await self._read_release(target), target.own_state.bundle.user
        is_upgrade, awaits_kinds = bool(release and release.ever_deployed), await self._awaits_a_dependency(others)
        rendered = await self.renderer.with_objects(given).render(
            bundle.name, spec, self.secrets, upgrade=is_upgrade, user=user, awaits_kinds=awaits_kinds
        )
        result.notes += [*rendered.skipped, *rendered.warnings]
        if self.renderer.checkout and spec.source.git and not spec.source.git.ref.branch:
            result.notes.append("This is the checkout's content, although the bundle is pinned to a tag or a commit.")
        await self._learn_old_values(target, rendered)

        forecaster = Forecaster(spec, status, target, has_bundles_rights=bool(user))
        result.makes_a_revision = self._would_deploy(rendered.digest, release, status)
        if result.makes_a_revision:
            forecast = await self._foresee(forecaster, rendered, target, awaits_kinds)
            self._explain(forecast, rendered, is_upgrade)
        else:  # Helm would not run, so a template's random text or a `lookup` changes nothing.
            forecast = await forecaster.without_action()
        edited = [item for item in given if item.live != item.wanted]
        result.changes += [compare(item.ref, item.live, item.wanted, self.secrets) for item in edited]
        await self._name_other_readers({item.ref for item in edited}, others, system_namespace)
        in_order = sorted(forecast.effects, key=lambda effect: (effect.ref.kind, effect.ref.identity))
        result.changes += [show(effect, self.secrets) for effect in in_order]
        result.refusals, result.edits = forecast.refusals, sorted(forecast.edits)
        result.notes += forecast.remarks

    async def _read_release(self, target: Target) -> Release | None:
        release = await target.release()
        if release and is_refused(release, adopt=self.bundle.spec.adopt.enabled):
            raise ProvisionerError(why_refused(release, target.namespace))
        for revision in reversed(release.current) if release else ():
            if record := await target.records.read(revision.number):
                self.secrets.learn(record.secrets)
        return release

    async def _learn_old_values(self, target: Target, rendered: Rendered) -> None:
        release = await target.release()
        if release and release.deployed and release.deployed.labels.get(SECRET_VALUES) == "true":
            old = (await target.records.fields(release.deployed.number)).get("config") or {}
            plain, secret = ([layer for layer in rendered.values if layer.is_secret is it] for it in (False, True))
            public = public_values(old, merged(plain), merged(secret))
            target.secrets.regard_as_public(public | {text for layer in plain for text in layer.texts()})
        await target.deployed_record()

    async def _awaits_a_dependency(self, others: Collection[str]) -> bool:
        """It may then bring kinds that are not served yet."""
        for dependency in self.bundle.spec.depends_on:
            body = None
            with suppress(ApiError):
                body = await self.renderer.cluster.get(f"{COLLECTION}/{dependency.name}")
            if dependency.name in others or not (
                body and is_true(BundleStatus.of(body), READY, Bundle(body).generation)
            ):
                return True
        return False

    def _would_deploy(self, digest: str, release: Release | None, status: BundleStatus) -> bool:
        """For a suspended bundle, once it is resumed."""
        bundle, spec, name = self.bundle, self.bundle.spec.model_copy(update={"suspend": False}), self.bundle.name
        if status.hold and status.hold.spec_digest == spec_digest(spec):
            self.result.notes.append(
                f"A rollback holds it, so nothing is upgraded until `kubectl bundle resume {name}`."
            )
            return not (release and release.matches(digest))
        patience = Patience(spec.timeout, time.time())
        plan = planner.plan(Deploy(digest), Situation(spec, bundle.generation, status, release, patience))
        if plan.rollback:
            self.result.notes.append(f"This failed and was rolled back, so it waits for `kubectl bundle retry {name}`.")
        return plan.rollback is not None or plan.action is not Action.NONE

    async def _foresee(
        self, forecaster: Forecaster, rendered: Rendered, target: Target, awaits_kinds: bool
    ) -> Forecast:
        assert rendered.draft
        release, cluster = await target.release(), self.renderer.cluster
        by_hand = await live_release.read(cluster, target.namespace, release)
        if by_hand and not self.bundle.spec.adopt.drop_values and (lost := by_hand.refusal(rendered.values)):
            raise ProvisionerError(lost)
        deployed = await target.deployed_record()
        listed = [
            *(deployed.objects if deployed else ()),
            *(ref for part in rendered.output.documents for ref in part.refs()),
        ]
        for ref in set(await target.survey.placed(ref for ref in listed if ref.kind == "Secret" and ref.name)):
            data = await read_data(cluster, "Secret", ref.namespace, ref.name) or {}  # Someone may have changed it.
            self.secrets.learn(value.decode(errors="replace") for value in data.values())
        # The controller's Helm decides how objects are written, and it may be another than this machine's.
        version = deployed and deployed.versions.helm_version
        major = int(version[1:].partition(".")[0]) if version else self.renderer.helm.major
        forecast = await forecaster.deploying(rendered.draft, major, awaits_kinds=awaits_kinds)
        self.result.hooks = await hook_changes.find(rendered.output.hook_documents, forecast, target, self.secrets)
        return forecast

    def _explain(self, forecast: Forecast, rendered: Rendered, is_upgrade: bool) -> None:
        spec, notes = self.bundle.spec, self.result.notes
        action = f"{'upgrade to' if is_upgrade else 'install'} {rendered.versions}"
        notes.append(f"Would try to {action}." if forecast.refusals else f"Would {action}.")
        if forecast.hooks:
            notes.append(f"Would run the hooks {', '.join(map(str, forecast.hooks))}.")
        if approval.is_needed(spec, forecast.names(Fate.DELETE), forecast.names(Fate.RECREATE)):
            notes.append(f"It would wait for approval, since spec.approval is {spec.approval}.")
        if spec.suspend:
            notes.append("spec.suspend is true, so the objects change only once it is resumed.")

    async def _name_other_readers(self, edited: set[Ref], others: Collection[str], system_namespace: str) -> None:
        with suppress(ProvisionerError):  # Only a hint, so not worth a right of its own.
            everyone = map(Bundle, await self.renderer.cluster.items(COLLECTION) if edited else [])
            elsewhere = [other for other in everyone if other.is_ours and other.name not in {self.bundle.name, *others}]
            if names := [
                other.name for other in elsewhere if given_data.read_by(other.spec, system_namespace) & edited
            ]:
                self.result.notes.append(f"{some_of(names)} would change too, for reading the same objects.")
