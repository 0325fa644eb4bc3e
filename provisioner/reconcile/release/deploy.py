"""The job that installs or upgrades, and the checks that its revision must pass before Helm changes anything."""

from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import replace
from functools import partial

from provisioner.api import planner
from provisioner.api.deletion import Occasion
from provisioner.api.errors import ProvisionerError
from provisioner.api.plan import Action
from provisioner.api.release import DIGEST, SECRET_VALUES, Record, Release, own_labels
from provisioner.api.spec import Spec
from provisioner.cluster import namespaces
from provisioner.cluster.client import METADATA
from provisioner.helm import render
from provisioner.helm.command import Deployment, Helm, HelmCommand, HelmError
from provisioner.helm.content import Content
from provisioner.helm.gateway.traffic import Additions, NewRevision, Reads
from provisioner.reconcile.journal import Journal
from provisioner.reconcile.release import crds, own_release, patching, rebuild, recreate, terminating
from provisioner.reconcile.release.adoption import successors
from provisioner.reconcile.release.adoption.admit import Admission
from provisioner.reconcile.release.approval import Gate
from provisioner.reconcile.release.deleter import Deleter
from provisioner.reconcile.release.desired import Desired
from provisioner.reconcile.release.forecast.rendering import request_for
from provisioner.reconcile.release.job import Job
from provisioner.reconcile.results import Result, Verb
from provisioner.reconcile.target import Target


async def prepare_namespace(spec: Spec, target: Target, desired: Desired | None = None) -> None:
    """Create installNamespace if the spec allows. Raise if it, or the bundle's account, is not there."""
    account = spec.service_account_name
    creator = target.cluster if spec.create_namespace else None
    body = {"metadata": {"name": target.namespace}}
    if creator and desired and await desired.lists_its_namespace():
        body = target.survey.marked(body)  # Or Helm would take it for someone else's.
    try:
        await namespaces.require(target.own, target.namespace, creator, body)
    except ProvisionerError as error:
        if holder := await terminating.what_holds_namespace(target.namespace, target):
            raise ProvisionerError(str(error).removesuffix(".") + holder) from error
        raise
    path = f"/api/v1/namespaces/{target.namespace}/serviceaccounts/{account}"
    if account and not await target.own.get(path, accept=METADATA):
        raise ProvisionerError(
            f'spec.serviceAccountName: there is no ServiceAccount "{account}" in the namespace {target.namespace}; '
            "create it."
        )


class Deployer:
    def __init__(
        self, desired: Desired, action: Action, target: Target, journal: Journal, helm: Helm, gate: Gate
    ) -> None:
        self._gate = gate
        self._desired = desired
        self._spec = desired.spec
        self._action = action
        self._is_upgrade = action is Action.UPGRADE
        self._target = target
        self._journal = journal
        self._helm = helm
        self._definitions = crds.Definitions(desired.spec, target, journal.announce)
        self._server_side = True

    async def job(
        self, release: Release | None, shard: str, obstacle: Callable[[Verb], Awaitable[Result | None]]
    ) -> Job:
        desired, number = self._desired, release.latest.number + 1 if release else 1
        verb: Verb = "Upgrade" if self._is_upgrade else "Install"
        # Reading it also teaches the redactor the old secrets, which Helm's errors may quote.
        previous = await self._target.record(release.deployed or release.latest) if release else None
        self._server_side = planner.applies_on_server(
            self._spec, self._helm.major, previous if self._is_upgrade else None
        )
        labels = own_labels(desired.name, number, self._helm.version, shard) | {
            DIGEST: desired.digest,
            SECRET_VALUES: str(any(layer.is_secret for layer in desired.values)).lower(),
        }

        async def any_obstacle() -> Result | None:
            return successors.obstacle(self._journal.status) or await obstacle(verb)

        deleter = Deleter(self._target)
        return Job(
            verb,
            replace(desired.versions, revision=number, helm_version=self._helm.version),
            ("deploy", desired.digest),
            partial(self._run, release, labels),
            deleter.guard(Occasion.DROPPED),
            NewRevision(number, partial(self._admit, previous)),
            any_obstacle,
            partial(prepare_namespace, self._spec, self._target, desired),
            deleter=deleter,
            permission=partial(self._gate.ask, helm_major=self._helm.major),
            may_recreate=self._gate.may_recreate,
        )

    async def _run(self, release: Release | None, labels: dict[str, str], helm: HelmCommand) -> None:
        desired = self._desired
        self._gate.forget_plan()
        if release and release.deployed:
            # The last action may have failed because what we know of the served versions is stale.
            has_failed = any(last.result == "Failed" for last in self._journal.status.history[:1])
            await self._target.forget_unserved(release.deployed, await self._target.deployed_record(), fresh=has_failed)
            await recreate.finish_interrupted(release, self._spec, self._target)
        chart = await desired.chart(helm.scratch)
        await self._definitions.prepare(chart, first=not self._is_upgrade)
        request = replace(request_for(desired, chart, upgrade=self._is_upgrade), brings_crds=False)
        if self._spec.patches:
            patched = await patching.patch(helm, request, self._spec, self._target.redactor)
            request, labels = replace(request, chart=patched.chart), labels | patched.label
        deployment = Deployment(
            desired.release_name,
            self._spec,
            request.chart,
            desired.values,
            labels,
            server_side=self._server_side,
            trim_history=False,
        )
        try:
            if self._is_upgrade:
                await helm.upgrade(deployment)
            else:
                await helm.install(deployment, replace=self._action is Action.REINSTALL)
        except HelmError as error:
            if "cannot be imported into the current release" in str(error):
                await self._name_every_clash(helm, request)
            raise

    async def _admit(self, previous: Record | None, content: Content, reads: Reads) -> Additions:
        admission, target = self._admission(reads), self._target
        own_release.refuse_to_drop_the_controller(content, target)
        await terminating.refuse_to_take(reads.values(), content.objects, target)
        if not self._is_upgrade and await rebuild.is_live(
            content, previous, self._journal.status, target, admission.survey
        ):
            await admission.refuse_clashes(content.documents, [])
            raise rebuild.LiveRelease(content, any(layer.is_secret for layer in self._desired.values))
        await self._definitions.check(content.documents)
        await self._gate.refuse_further_deletions(content, self._definitions.unmanaged)
        await admission.admit(content)
        await target.inventory.add_revision(content, await self._definitions.update(), is_install=not self._is_upgrade)
        return successors.confinements(content.documents, self._journal.status, self._target.namespace)

    async def _name_every_clash(self, helm: HelmCommand, request: render.Request) -> None:
        """Helm stops at the first, before it shows us the manifest. A dry run that ignores owners does show it."""
        with suppress(HelmError):
            rendering = await render.dry_run(helm, replace(request, adopt=True), self._target.redactor)
            await self._admission({}).refuse_clashes(rendering.documents, rendering.hook_documents)

    def _admission(self, reads: Reads) -> Admission:
        survey = replace(self._target.survey, known=reads, server_side=self._server_side)
        return Admission(self._spec, self._target, survey, self._journal, self._is_upgrade)
