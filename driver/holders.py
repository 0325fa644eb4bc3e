"""`cpu-driver claims`: which pod holds which CPUs, or why it waits."""

import asyncio
import json
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field

from driver import mode, resource_api
from driver.base import CAPACITY, DRIVER, Object
from driver.kube import ApiError, Kube
from driver.resource_api import PodClaim

COLUMNS = ("namespace", "pod", "claim", "node", "cpus", "state")
_PLUGINS = "app.kubernetes.io/name=dra-driver-cpu,app.kubernetes.io/component=plugin"

_LAST_APPLIED = "kubectl.kubernetes.io/last-applied-configuration"

Key = tuple[str, str]


@dataclass(frozen=True)
class View:
    """What was read from the cluster."""

    pods: list[Object]
    claims: dict[Key, Object]
    fixed_names: bool
    templates: dict[Key, Object] = field(default_factory=dict)
    classes: frozenset[str] = frozenset([DRIVER])
    warnings: dict[str, str] = field(default_factory=dict)  # The latest, by the UID of its pod.
    held: dict[str, str] = field(default_factory=dict)  # By the claim's UID, from the plugins that answered.
    drops_capacity: bool = False  # The API server does, for want of the gate.


async def read(kube: Kube, namespace: str, *, force_fixed_names: bool, warn: Callable[[str], None]) -> View:
    usable = (*resource_api.VERSIONS, *resource_api.OLDER_VERSIONS)
    version = resource_api.choose_version(await kube.served_versions(), usable)
    core = f"/api/v1/namespaces/{namespace}" if namespace else "/api/v1"

    async def items(path: str, **query: str) -> list[Object]:
        return list((await kube.request("GET", path, None, **query))["items"])

    async def optional(what: str, reading: Awaitable[list[Object]]) -> list[Object]:
        try:
            return await reading
        except ApiError as error:
            if error.code != 404:
                warn(f"Without {what}: {error}")
            return []

    async def ask(plugin: Object) -> list[Object]:
        port, meta = plugin["spec"]["containers"][0]["ports"][0]["containerPort"], plugin["metadata"]
        return [
            await kube.request("GET", f"/api/v1/namespaces/{meta['namespace']}/pods/{meta['name']}:{port}/proxy/claims")
        ]

    pods = [pod for pod in await items(f"{core}/pods") if pod["spec"].get("resourceClaims")]
    claims = await items(resource_api.path(version, "resourceclaims", namespace))
    templates = await optional("templates", items(resource_api.path(version, "resourceclaimtemplates", namespace)))
    classes = await optional("classes", items(resource_api.path(version, "deviceclasses")))
    events = await optional("Events", items(f"{core}/events", fieldSelector="type=Warning,involvedObject.kind=Pod"))
    plugins = await optional("CPU numbers", items("/api/v1/pods", labelSelector=_PLUGINS))
    without_gate = f"{mode.CAPACITY_LABEL}=false"
    slices = await optional(
        "the nodes' mode", items(resource_api.path(version, "resourceslices"), labelSelector=without_gate, limit="1")
    )
    nodes = {pod["spec"].get("nodeName") for pod in pods} - {None}
    answers = await asyncio.gather(
        *(
            optional(f"CPU numbers on {node}", ask(plugin))
            for plugin in plugins
            if (node := plugin["spec"].get("nodeName")) in nodes
        )
    )
    events.sort(key=lambda event: event.get("lastTimestamp") or event.get("eventTime") or "")
    return View(
        pods,
        {_key(claim): claim for claim in claims},
        force_fixed_names
        or resource_api.server_minor(await kube.request("GET", "/version"))
        <= resource_api.LAST_MINOR_WITH_FIXED_CLAIM_NAMES,
        {_key(template): template for template in templates},
        frozenset([DRIVER, *(body["metadata"]["name"] for body in classes if DRIVER in str(body["spec"]))]),
        {event["involvedObject"].get("uid"): event.get("message", "") for event in events},
        {uid: cpus for answer in answers for by_claim in answer for uid, cpus in by_claim.items()},
        bool(slices),
    )


def rows(view: View) -> list[Object]:
    found = []
    for pod in sorted(view.pods, key=_key):
        namespace, name = _key(pod)
        if pod["status"].get("phase") in ("Succeeded", "Failed"):
            continue
        for entry in resource_api.pod_claims(pod, fixed_names=view.fixed_names):
            claim = view.claims.get((namespace, entry.name or ""))
            template = view.templates.get((namespace, entry.template))
            if _is_ours(view, claim, template):
                cpus = view.held.get(claim["metadata"]["uid"], "") if claim else ""
                node, state = pod["spec"].get("nodeName", ""), _state(view, pod, entry, claim, cpus)
                found.append(dict(zip(COLUMNS, (namespace, name, entry.name or "", node, cpus, state), strict=True)))
    return found


def dropped_capacity(view: View) -> list[str]:
    """A sentence for each claim or template that was applied with an amount which the API server has dropped."""
    return [
        f"The {kind} {namespace}/{name} was written with capacity.requests, which this cluster drops, so it asks for "
        "one CPU; write `count` instead."
        for kind, bodies in (("ResourceClaim", view.claims), ("ResourceClaimTemplate", view.templates))
        for (namespace, name), body in sorted(bodies.items())
        if CAPACITY in body["metadata"].get("annotations", {}).get(_LAST_APPLIED, "")
        and '"capacity"' not in json.dumps(body["spec"])
    ]


def _is_ours(view: View, claim: Object | None, template: Object | None) -> bool:
    """A claim that is missing might be."""
    if claim and resource_api.allocation(claim, None).results:
        return True
    spec = claim["spec"] if claim else template["spec"]["spec"] if template else None
    return spec is None or bool(resource_api.requested_classes(spec) & view.classes)


def _state(view: View, pod: Object, entry: PodClaim, claim: Object | None, cpus: str) -> str:
    warning = view.warnings.get(pod["metadata"]["uid"], "")
    if claim is None:
        if entry.name:
            return f"Waiting: the ResourceClaim {entry.name} does not exist"
        return f"Waiting: {warning or f'no claim has been made from the template {entry.template} yet'}"
    if not pod["spec"].get("nodeName"):
        scheduled = [row for row in pod["status"].get("conditions") or [] if row["type"] == "PodScheduled"]
        return f"Waiting: {scheduled[0].get('message', '') if scheduled else 'the scheduler has not seen the pod yet'}"
    if cpus:
        return "Held"
    if pod["status"].get("phase") == "Running":
        return "Held on " + ", ".join(result.device for result in resource_api.allocation(claim, None).results)
    return f"Waiting: {warning or 'the node has not prepared the claim yet'}"


def _key(body: Object) -> Key:
    return body["metadata"]["namespace"], body["metadata"]["name"]
