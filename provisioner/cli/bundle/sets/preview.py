"""What a BundleSet's file would do to each cluster. It judges as the hub does, and sends only dry runs."""

import asyncio
import logging
import tempfile
import time
from collections.abc import AsyncIterator, Callable, Mapping, Sequence
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

import structlog

from provisioner.api.errors import ProvisionerError
from provisioner.api.names import API_VERSION, Object
from provisioner.api.set_names import HUB, IDENTITY, SET_KIND, SETS, WRITTEN
from provisioner.api.set_spec import BundleSet
from provisioner.api.set_status import Pin, SetStatus
from provisioner.cli.bundle.changes import dry_run, files, own_change
from provisioner.cli.bundle.changes.compare import Change
from provisioner.cli.bundle.changes.masking import Secrets
from provisioner.cli.bundle.session import Session
from provisioner.cli.bundle.sets import reading
from provisioner.cluster.cel import Cel
from provisioner.cluster.client import METADATA_LIST, Cluster
from provisioner.fleet import sets
from provisioner.fleet.content import Content
from provisioner.fleet.delivery import Delivery
from provisioner.fleet.errands import Errands
from provisioner.fleet.inventory import logins, profiles
from provisioner.fleet.inventory.members import Members
from provisioner.fleet.ledger import Ledger
from provisioner.fleet.pins import Pins
from provisioner.fleet.rollout import leaving
from provisioner.fleet.rollout.standing import Setting, Standing, State
from provisioner.fleet.rollout.view import CONNECTING, NO_CONTROLLER, Finding
from provisioner.fleet.survey import Row, Survey
from provisioner.sources.cache import Cache
from provisioner.sources.context import Context
from provisioner.sources.fetcher import Fetcher
from provisioner.sources.limits import Limits


@dataclass
class ClusterPreview:
    name: str
    stage: str
    changes: list[Change] = field(default_factory=list)
    removals: list[str] = field(default_factory=list)  # The bundles that would be uninstalled.
    refusal: str = ""
    note: str = ""
    changes_later: bool = False  # It cannot be asked, and was last seen with something else.

    @property
    def differs(self) -> bool:
        return bool(self.changes or self.removals or self.changes_later)


@dataclass
class SetPreview:
    name: str
    fields: list[str] = field(default_factory=list)  # Those of the set's own spec that change.
    clusters: list[ClusterPreview] = field(default_factory=list)  # In the order of the stages.
    notes: list[str] = field(default_factory=list)
    error: str = ""

    @property
    def differs(self) -> bool:
        return bool(self.fields) or any(cluster.differs for cluster in self.clusters)

    @property
    def is_refused(self) -> bool:
        return bool(self.error) or any(cluster.refusal for cluster in self.clusters)


def read_sets(paths: Sequence[str], note: Callable[[str], None], *, recursive: bool) -> list[Object]:
    found = {}
    for origin, body in files.with_origins(paths, note, recursive=recursive):
        name = body["metadata"].get("name") if isinstance(body.get("metadata"), dict) else None
        if body["kind"] != SET_KIND:
            note(f"Skipped {body['kind']} {name or 'without a name'}: only BundleSets count here.")
        elif body.get("apiVersion") != API_VERSION or not (name and isinstance(name, str)):
            raise ProvisionerError(f"{origin}: a {SET_KIND} needs `apiVersion: {API_VERSION}` and a metadata.name.")
        else:
            found[name] = body
    if not found:
        raise ProvisionerError(
            f"There is no {SET_KIND} in {', '.join(paths) if list(paths) != ['-'] else 'standard input'}."
        )
    return list(found.values())


@dataclass(frozen=True)
class Previewer:
    session: Session
    cluster: Cluster
    members: Members
    fetcher: Fetcher
    cel: Cel

    @classmethod
    @asynccontextmanager
    async def open(cls, session: Session, namespace: str, provider_file: str | None) -> AsyncIterator["Previewer"]:
        structlog.configure(wrapper_class=structlog.make_filtering_bound_logger(logging.CRITICAL))
        await reading.require_crd(session)
        cluster, providers = await session.cluster(), logins.read_providers(provider_file)
        # The hub would wait for these rights, and a person wants to be told.
        await cluster.items(f"/api/v1/namespaces/{namespace}/secrets", accept=METADATA_LIST, limit="1")
        await profiles.find(cluster, namespace)
        async with AsyncExitStack() as stack:
            folder, limits = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="kubectl-bundle-"))), Limits()
            members = Members(cluster, namespace, providers, lambda view: None, lambda name: None)
            stack.push_async_callback(members.close)
            stack.push_async_callback((cel := Cel()).close)
            await members.start()
            while any(view.problem and view.problem.reason == CONNECTING for _, view in members):
                await asyncio.sleep(0.05)
            yield cls(
                session, cluster, members, Fetcher(Context(cluster, namespace, limits, Cache(folder, limits))), cel
            )

    async def preview(self, manifests: Sequence[Object]) -> list[SetPreview]:
        """They count as applied together, so that a move between two of them shows as one."""
        results, stored = [SetPreview(manifest["metadata"]["name"]) for manifest in manifests], {}
        for result, manifest in zip(results, manifests, strict=True):
            try:
                live = await reading.find(self.session, result.name)
                body = stored[result.name] = await dry_run.apply(self.cluster, manifest, live, SETS)
            except ProvisionerError as error:
                result.error = _masked(str(error), manifest)
            else:
                before = live["spec"] if live else {}
                result.fields = [key for key in before | body["spec"] if before.get(key) != body["spec"].get(key)]
        bodies = {body["metadata"]["name"]: body for body in await self.cluster.items(SETS)} | stored
        claims = {name: sets.Claim.of(body) for name, body in bodies.items()}
        for result in (result for result in results if not result.error):
            try:
                await self._preview(stored[result.name], claims, result)
            except ProvisionerError as error:
                result.error = _masked(str(error), stored[result.name])
        return results

    async def _preview(self, body: Object, claims: Mapping[str, sets.Claim], result: SetPreview) -> None:
        if body["spec"].get("suspend"):
            result.notes.append("spec.suspend is true, so the clusters change only once it is resumed.")
        bundle_set = BundleSet(body | {"spec": body["spec"] | {"suspend": False}})
        content = await Content.read(bundle_set, self.cel)
        pins = await self._pins(bundle_set, content, result)
        ledger = Ledger(self.cluster, self.fetcher.context.system_namespace, bundle_set.name)
        await ledger.load()
        # Where its ConfigMap is missing, the hub names itself in the same way.
        hub = self.members.roster.hub or (await self.cluster.request("GET", IDENTITY))["metadata"]["uid"]
        claimants = partial(sets.claimants, claims, bundle_set.name)
        rollout, spec = content.rollout_id(pins), bundle_set.spec
        setting = Setting(hub, bundle_set.name, spec, rollout, is_deleting=bundle_set.deleting, claimants=claimants)
        survey = Survey(Errands(self.members.share, lambda: None))
        await survey.update(bundle_set, setting, content, pins, self.members, ledger.records, time.time())
        shown = {key: standing for key, standing in survey.standings.items() if standing.state is not State.FORGOTTEN}
        found = await asyncio.gather(*(self._cluster(setting, survey.rows.get(key), shown[key]) for key in shown))
        order = {stage.name: index for index, stage in enumerate(spec.rollout.all_stages)}
        result.clusters = sorted(found, key=lambda cluster: (order.get(cluster.stage, len(order)), cluster.name))

    async def _pins(self, bundle_set: BundleSet, content: Content, result: SetPreview) -> tuple[Pin, ...]:
        pins = Pins(self.fetcher, self.members.secret_names, lambda: None, patience=None)
        resolved = await pins.resolve(bundle_set, content.templates, SetStatus.of(bundle_set.body))
        if resolved.pins is None:
            raise ProvisionerError(resolved.finding.message if resolved.finding else "A source gave no files.")
        result.notes += [resolved.finding.message] if resolved.finding else []
        return resolved.pins

    async def _cluster(self, setting: Setting, row: Row | None, standing: Standing) -> ClusterPreview:
        found, finding = ClusterPreview(standing.name, standing.stage), standing.finding
        if row and (
            isinstance(row.goal, Finding) or (row.stage and finding.reason == NO_CONTROLLER and not finding.bundle)
        ):
            found.refusal = (row.goal if isinstance(row.goal, Finding) else finding).message
        elif not (row and row.view) or standing.state is State.KEPT:
            found.note = finding.message
        elif row.view.problem:
            found.changes_later = not (standing.stage and standing.record and standing.record.digest)
            found.note = (
                f"It cannot be asked, and would {'' if found.changes_later else 'not '}change. {finding.message}"
            )
        elif standing.state is State.SUSPENDED:
            found.note = finding.message
        else:
            await self._rehearse(setting, row, found)
        return found

    async def _rehearse(self, setting: Setting, row: Row, found: ClusterPreview) -> None:
        assert row.view and not isinstance(row.goal, Finding)
        member, goal = row.member, row.goal or ()
        dropped = leaving.unwanted(setting, row.view, goal)
        unwanted = sorted(seen.name for seen in dropped)
        if row.stage and setting.spec.deletion_policy == "Orphan":
            found.note = f"{', '.join(unwanted)} would leave the set, and stay installed" if unwanted else ""
        elif needed := leaving.still_needed(dropped, goal):
            found.refusal = f"{needed.bundle}: {needed.message}"
        else:
            found.removals = unwanted
        try:
            async with self.members.share.place():
                writes = await Delivery(member.cluster, setting, row.view).rehearse(goal)
        except ProvisionerError as error:
            found.refusal = _masked(
                member.words_for(error), {"spec": {"bundles": [{"spec": one.spec} for one in goal]}}
            )
            return
        for write in writes:
            found.changes += own_change.find(write.live and _unmarked(write.live), _unmarked(write.stored), Secrets())


def _unmarked(body: Object) -> Object:
    """Without what the hub notes for itself."""
    annotations = {
        key: text for key, text in body["metadata"].get("annotations", {}).items() if key not in (HUB, WRITTEN)
    }
    return body | {"metadata": body["metadata"] | {"annotations": annotations}}


def _masked(message: str, manifest: Object) -> str:
    secrets, listed = Secrets(), manifest["spec"].get("bundles") if isinstance(manifest.get("spec"), dict) else None
    own_change.learn_secrets(
        secrets, [entry for entry in listed if isinstance(entry, dict)] if isinstance(listed, list) else []
    )
    return secrets(message)
