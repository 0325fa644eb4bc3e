"""Whether a selector finds pods, or a template that will make some, and whether those have the ports that it names."""

from collections.abc import AsyncIterator, Iterable
from contextlib import suppress
from dataclasses import replace

from provisioner.api.manifests import Ref
from provisioner.api.names import Object
from provisioner.cluster.discovery import Resource
from provisioner.cluster.references import fields, kinds, spelling
from provisioner.cluster.references.concern import MOMENT, OPERATORS_TIME, Concern
from provisioner.cluster.references.fields import Field
from provisioner.cluster.references.look import Look, Unknown
from provisioner.cluster.references.news import ANY
from provisioner.cluster.references.pods import PodSelector, PodTemplate
from provisioner.cluster.references.table import Selects

_WORKLOADS = (kinds.DEPLOYMENT, kinds.STATEFUL_SET, kinds.DAEMON_SET, kinds.CRON_JOB)


async def concerns(look: Look, row: Selects, field: Field) -> AsyncIterator[Concern]:
    selector = PodSelector.of(field.value, is_plain=row.is_plain)
    if selector.is_catch_all or row.unless(look.body, field.holder):
        return
    look.grounds.on_templates = True
    own = [template for ref, template in look.contents.templates.items() if ref.namespace == look.ref.namespace]
    ports = [port for port in fields.find(look.body, row.ports) if isinstance(port.value, str)] if row.ports else []

    def is_met_by(templates: Iterable[PodTemplate]) -> bool:
        matching = [template for template in templates if not selector.unmet(template)]
        return bool(matching) and not _lacking(ports, matching)

    if is_met_by(own):
        return
    is_slip = any(map(selector.is_misspelling_of, own))
    if not is_slip and (
        row.may_be_idle(look.body, field.holder) or (row.may_be_a_hook and look.contents.has_hook_pods)
    ):
        return
    others = await _others_templates(look)
    if is_met_by(own + others):
        return
    pods = await _pods(look, selector)  # An operator may make them directly, and a webhook may add labels and ports.
    if matching := [template for template in own + others if not selector.unmet(template)] + pods:
        for port in _lacking(ports, matching):
            yield _missing_port(port, matching)
        return
    concern = Concern(f"{field.path} {selector} matches no pod", _closest(selector, own, others))
    if not is_slip and await _may_make_pods(look):
        concern = replace(concern, after_start=OPERATORS_TIME)
    # Whoever owned the last pod may be replacing it.
    yield replace(concern, delay=MOMENT) if look.before.grounds.on_managed_pods else concern


async def _may_make_pods(look: Look) -> bool:
    plurals = ("pods", "deployments", "statefulsets", "daemonsets")
    return any([await look.contents.may_make(plural) for plural in plurals])


async def _others_templates(look: Look) -> list[PodTemplate]:
    """These stand for pods even at zero replicas, and change far less often than pods do."""
    found: list[PodTemplate] = []
    for kind in _WORKLOADS:
        await look.follow(resource := await look.served(kind), look.ref.namespace, ANY)
        with suppress(Unknown):
            items, _ = await look.reader.items(resource, look.ref.namespace, is_needed=False)
            found += [template for template in _templates(resource, items) if not look.contents.has(template.ref)]
    return found


async def _pods(look: Look, selector: PodSelector) -> list[PodTemplate]:
    resource, namespace = await look.served(kinds.POD), look.ref.namespace
    await look.follow(resource, namespace, next((str(term) for term in selector.terms if term.is_equality), ANY))
    items, _ = await look.reader.items(resource, namespace, labelSelector=str(selector))
    for pod in items[:1]:  # It may lose the label.
        await look.follow(resource, namespace, pod["metadata"]["name"])
        look.grounds.on_managed_pods = bool(pod["metadata"].get("ownerReferences"))
    return _templates(resource, items)


def _templates(resource: Resource, items: Iterable[Object]) -> list[PodTemplate]:
    return [
        PodTemplate.of(replace(Ref.of(item), api_version=resource.api_version, kind=resource.kind), item)
        for item in items
    ]


def _lacking(ports: Iterable[Field], templates: list[PodTemplate]) -> list[Field]:
    present = {port for template in templates for port in template.ports}
    return [port for port in ports if (port.value, port.holder.get("protocol", "TCP")) not in present]


def _missing_port(port: Field, templates: list[PodTemplate]) -> Concern:
    protocols = {name: protocol for template in templates for name, protocol in template.ports}
    owner = f"{templates[0].ref.kind} {templates[0].ref.name}"
    detail = spelling.choices(port.value, protocols, owner)
    if port.value in protocols:
        detail = f"; in {owner} it is {protocols[port.value]}, and here {port.holder.get('protocol', 'TCP')}"
    elif not protocols:
        detail = f"; {owner} names no ports, so name one there, or give its number here"
    may_come = all(template.asks_for_sidecar for template in templates)
    claim = f"{port.path} {port.value} is no port of the pods that it selects"
    return Concern(claim, detail, after_start=OPERATORS_TIME if may_come else 0)


def _closest(selector: PodSelector, own: list[PodTemplate], others: list[PodTemplate]) -> str:
    # Someone else's workload is worth naming only if it has something in common with the selector.
    alike = [
        template
        for template in others
        if len(selector.unmet(template)) < len(selector.terms) or selector.is_misspelling_of(template)
    ]
    if not (closest := min(own + alike, key=selector.distance, default=None)):
        return "; install the workload that it is for, or correct the labels"
    return f"; the closest is {closest.ref.kind} {closest.ref.name}, whose pods have {selector.difference(closest)}"
