"""When something fails because a webhook, an API or a kind is not there: who should provide it, and why it does not."""

from contextlib import suppress
from dataclasses import dataclass, replace
from typing import TypeVar

from provisioner.api.errors import ProvisionerError
from provisioner.api.inventory import Inventory
from provisioner.api.manifests import Ref
from provisioner.api.names import OWNER_NAME, Object
from provisioner.api.order import Node
from provisioner.api.outage import Outage, quoted
from provisioner.cluster.client import METADATA, ApiError, Cluster
from provisioner.cluster.diagnosis import report
from provisioner.cluster.diagnosis.examiner import Examiner
from provisioner.reconcile.providers import Providers
from provisioner.reconcile.results import Result, Unhealthy
from provisioner.reconcile.target import Target

_MOST_ASKED = 20  # Of the bundles that are not ready, whether they have a CRD.
_MOST_WORKLOADS = 5
_WEBHOOKS = "/apis/admissionregistration.k8s.io/v1/{}webhookconfigurations"
_Health = TypeVar("_Health", bound=Result)


@dataclass(frozen=True)
class _Traced:
    cause: str
    outage: Outage
    provider: str = ""  # The bundle, if there is one.
    workloads: tuple[Ref, ...] = ()  # Behind the Service, if it is the bundle's own.
    was_down: bool = False  # The provider was seen to be not ready.


class Outages:
    """For one bundle."""

    def __init__(self, providers: Providers) -> None:
        self._providers = providers
        self._traced: _Traced | None = None
        self._awaited = ""  # The bundle for want of which an upgrade has failed. It outlasts the rollback.
        self._wording = report.Wording()
        self._noticed: _Traced | None = None  # By a check, rather than by an action.

    def forget(self, name: str, *, keep_provider: bool) -> None:
        self._traced = None
        if not keep_provider:
            self._awaited = ""
            self._providers.unfollow(name)

    def take_recovery(self) -> bool:
        """Whether the bundle that we wait for has become ready. It is said once."""
        node = self._providers.graph.nodes.get(self._awaited)
        if node and node.ready:
            self._awaited = ""
        return bool(node and node.ready)

    async def explain(self, cause: str, target: Target) -> tuple[str, bool]:
        """Return the cause behind this one as it stands now, and whether that has just gone."""
        if not (outage := Outage.named_in(cause)):
            return cause, False
        with suppress(ProvisionerError):  # Helm's words will do.
            if not (self._traced and self._traced.cause == cause and (self._traced.provider or not outage.kind)):
                self._traced = await self._trace(cause, outage, target)
            return await self._explain(self._traced, target)
        return cause, False

    async def qualify(self, health: _Health, target: Target) -> _Health:
        """Pods are made after Helm has ended, so a webhook that refuses them fails no action."""
        if isinstance(health, Unhealthy):
            return replace(health, diagnosis=await self.attribute(health.diagnosis, target))
        await self.attribute("", target)
        return health

    async def attribute(self, message: str, target: Target) -> str:
        """If a check's first line speaks of another bundle's webhook or API, add that bundle and its cause."""
        first, newline, rest = message.partition("\n")
        noticed, self._noticed = self._noticed, None
        if not (outage := Outage.named_in(first)) or outage.kind:
            if noticed and not (self._traced or self._awaited):
                self._providers.unfollow(target.name)
            return message
        with suppress(ProvisionerError):  # The message will do as it is.
            is_known = noticed and noticed.cause == outage.name
            self._noticed = noticed if noticed and is_known else await self._trace(outage.name, outage, target)
            if (node := self._providers.graph.nodes.get(self._noticed.provider)) and node.name != target.name:
                self._providers.follow(target.name, node.name)
                return f"{first.rstrip('.')}. {outage.name} {_origin(node, self._noticed.outage)}{newline}{rest}"
        return message

    async def _explain(self, traced: _Traced, target: Target) -> tuple[str, bool]:
        outage, provider = traced.outage, traced.provider
        if outage.kind and await target.discovery.find(outage.api_version, outage.kind, fresh=True):
            self._traced = replace(traced, was_down=False)
            return traced.cause, traced.was_down
        if outage.kind and not provider:  # Any bundle may bring it.
            self._providers.follow(target.name, None)
            self._traced = replace(traced, was_down=True)
            advice = "install its CRD, or name the bundle that does in spec.dependsOn"
            return f"{outage.subject}; {advice}. Helm said: {traced.cause}", False
        if provider == target.name:
            trouble = await self._own_trouble(traced.workloads, target)
            whose = "It is this bundle's own" + (f", and {trouble}" if trouble else f"; {outage.advice}")
        elif node := self._providers.graph.nodes.get(provider):
            self._providers.follow(target.name, provider)
            trouble = "" if node.ready else quoted(node.message)
            self._awaited = provider if trouble else self._awaited
            whose = f"It {_origin(node, outage)}"
        else:
            trouble, whose = "", f"No bundle provides it; {outage.advice}"
        self._traced = replace(traced, was_down=bool(trouble))
        return f"{outage.subject}. {whose}", traced.was_down and not trouble

    async def _trace(self, cause: str, outage: Outage, target: Target) -> _Traced:
        """With our own rights, since a bundle's account can seldom see these."""
        was_down = bool(self._traced and self._traced.cause == cause and self._traced.was_down)
        if outage.kind and await _answers(outage, target):
            return _Traced(cause, outage, await self._definer(outage, target), was_down=was_down)
        outage = replace(outage, kind="")  # To Helm, an API that is down has no kinds.
        registration = await _registration(outage, target.own)
        if registration and not outage.service and (named := registration.get("spec", {}).get("service")):
            rows = registration.get("status", {}).get("conditions") or []
            symptom = next((row.get("reason", "") for row in rows if row["status"] == "False"), "")
            outage = replace(outage, service=Ref("v1", "Service", named["namespace"], named["name"]), symptom=symptom)
        service = (
            (await replace(target.survey, cluster=target.own).find(outage.service)).live if outage.service else None
        )
        provider = _owner(service) or _owner(registration)
        workloads = await _behind(service, target) if service and provider == target.name else ()
        return _Traced(cause, outage, provider, workloads)

    async def _definer(self, outage: Outage, target: Target) -> str:
        """A bundle lists its CRDs before Helm changes anything, so one that has then failed is known to have them."""
        nodes = self._providers.graph.nodes.values()
        failing = sorted(node.name for node in nodes if not node.ready and node.name != target.name)
        for name in failing[:_MOST_ASKED]:
            if (inventory := await self._providers.inventory(name, target)) and _defines(inventory, outage):
                return name
        return ""

    async def _own_trouble(self, workloads: tuple[Ref, ...], target: Target) -> str:
        examiner = Examiner(target.cluster, target.discovery, target.redactor)
        findings = [await examiner.examine(ref, target.namespace) for ref in workloads]
        lines = report.lines(findings, examiner.now)
        message = await self._wording.message(lines[:1], examiner.excerpts)
        return f"waits for {quoted(message)}" if lines else ""


def _origin(provider: Node, outage: Outage) -> str:
    state = f"reports no fault; {outage.advice}" if provider.ready else f"is not ready: {quoted(provider.message)}"
    return f"comes from the bundle {provider.name}, which {state}"


async def _answers(outage: Outage, target: Target) -> bool:
    try:
        await target.discovery.find(outage.api_version, outage.kind, fresh=True)
    except ApiError as error:
        if error.code != 503:
            raise
        return False
    return True


def _owner(live: Object | None) -> str:
    return str((live["metadata"].get("labels") or {}).get(OWNER_NAME, "")) if live else ""


def _defines(inventory: Inventory, outage: Outage) -> bool:
    names = [ref.name for ref in inventory.objects | inventory.hooks if ref.kind == "CustomResourceDefinition"]
    return any(map(outage.may_be_defined_by, [*names, *(inventory.definitions or ())]))


async def _registration(outage: Outage, cluster: Cluster) -> Object | None:
    """The object that tells the API server of the webhook or the API."""
    group, _, version = outage.api_version.partition("/")
    if outage.webhook:
        for sort in ("validating", "mutating"):
            for configuration in await cluster.items(_WEBHOOKS.format(sort)):
                if any(webhook["name"] == outage.webhook for webhook in configuration.get("webhooks") or []):
                    return configuration
        return None
    if outage.converted_kind:
        listing = await cluster.get(f"/apis/{outage.api_version}") or {}
        plurals = [entry["name"] for entry in listing.get("resources") or [] if entry["kind"] == outage.converted_kind]
        path = f"/apis/apiextensions.k8s.io/v1/customresourcedefinitions/{min(plurals, default='')}.{group}"
        return await cluster.get(path, accept=METADATA)
    return await cluster.get(f"/apis/apiregistration.k8s.io/v1/apiservices/{version}.{group}")


async def _behind(service: Object, target: Target) -> tuple[Ref, ...]:
    """The bundle's workloads whose pods the Service selects."""
    selector, namespace = service["spec"].get("selector") or {}, service["metadata"]["namespace"]
    found = []
    for kind in sorted(kind for group, kind in target.inventory.current.objects.kinds if group == "apps" and selector):
        path = f"/apis/apps/v1/namespaces/{namespace}/{kind.lower()}s"
        for workload in await target.own.items(path, labelSelector=f"{OWNER_NAME}={target.name}"):
            labels = workload.get("spec", {}).get("template", {}).get("metadata", {}).get("labels") or {}
            if selector.items() <= labels.items():
                found.append(Ref("apps/v1", kind, namespace, workload["metadata"]["name"]))
    return tuple(found[:_MOST_WORKLOADS])
