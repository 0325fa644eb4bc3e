"""The plan for moving a `kubectl apply` install or a Helm release to a BundleDeployment. It changes nothing."""

import re
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import islice

from provisioner.api import kubeyaml, manifests, ownership
from provisioner.api.errors import ProvisionerError
from provisioner.api.lost_values import lost_keys
from provisioner.api.manifests import Document, Ref
from provisioner.api.names import Object
from provisioner.api.redaction import Redactor
from provisioner.api.release import Record
from provisioner.api.spec import Bundle, Spec
from provisioner.api.text import plural
from provisioner.api.values import inline_layers
from provisioner.cli.bundle.changes import dry_run, kept_values, live_release, pairing, upstream_driver
from provisioner.cli.bundle.changes.live_release import ByHand
from provisioner.cli.bundle.renderer import Renderer
from provisioner.cluster.discovery import Discovery
from provisioner.cluster.survey import Found, Survey
from provisioner.formats.mappings import merged
from provisioner.helm.output import explain
from provisioner.helm.records import Records
from provisioner.sources import values

_MOST_TRIALS = 20


@dataclass
class Plan:
    manifest: Object
    adopted: list[str] = field(default_factory=list)
    replaced: list[str] = field(default_factory=list)
    created: list[str] = field(default_factory=list)
    left_alone: list[str] = field(default_factory=list)
    disruption: list[str] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)
    kept_values: list[str] = field(default_factory=list)  # Only their keys, here and below.
    overridden_values: list[str] = field(default_factory=list)
    untranslated: list[str] = field(default_factory=list)  # Settings of another driver that ours does not have.
    holds_values: bool = False  # Whether some of the release's were written into the manifest.
    skipped: list[str] = field(default_factory=list)  # Optional entries of valuesFrom.
    is_a_tenants: bool = False  # It has an account or values of its own, so its author may have no other namespace.


async def make(renderer: Renderer, manifest: Object, live: Object | None, old_objects: list[Object] | None) -> Plan:
    """Without `old_objects` it starts from the live release. Only the plan's manifest may quote a known secret."""
    redact = Redactor()
    redact.learn(text for body in old_objects or () for text in Document(kubeyaml.dump(body)).secrets())
    try:
        return await _make(renderer, manifest, live, old_objects, redact)
    except ProvisionerError as error:
        raise ProvisionerError(explain(redact(str(error)))) from None


async def _make(
    renderer: Renderer, manifest: Object, live: Object | None, old_objects: list[Object] | None, redact: Redactor
) -> Plan:
    spec, cluster = manifest.get("spec") or {}, renderer.cluster
    plan = Plan({**manifest, "spec": {**spec, "adopt": {**(spec.get("adopt") or {}), "enabled": True}}})
    bundle = Bundle(await dry_run.apply(cluster, plan.manifest, live))
    is_release = old_objects is None
    if upstream := await upstream_driver.prepare(renderer, plan.manifest, bundle, old_objects):
        plan.manifest, old_objects, plan.untranslated = upstream.manifest, upstream.old_objects, upstream.untranslated
        plan.kept_values, plan.overridden_values = upstream.translated, upstream.overridden
        plan.disruption += upstream.disruption
        bundle = Bundle(await dry_run.apply(cluster, plan.manifest, live))
    plan.is_a_tenants = bool(bundle.user) or any(entry.namespace for entry in bundle.spec.config.values_from)
    survey = Survey(
        cluster, Discovery(cluster), bundle.name, bundle.spec.install_namespace, release=bundle.release_name
    )
    release = await Records(cluster, survey.namespace, bundle.release_name, bundle.name).release()
    if is_release:
        await live_release.require_settled(cluster, survey.namespace, bundle.release_name, release)
    if by_hand := await live_release.read(cluster, survey.namespace, release):
        redact.learn({*by_hand.record.secrets, *kubeyaml.texts(by_hand.values)})
    if by_hand and old_objects is None:
        await _keep_values(renderer, bundle, by_hand, plan, redact)
        bundle = Bundle(await dry_run.apply(cluster, plan.manifest, live))
    rendered = await renderer.render(bundle.name, bundle.spec, redact, upgrade=bool(release and release.ever_deployed))
    plan.skipped = [redact(line) for line in rendered.skipped]
    chart = await survey.rendered(rendered.output.documents)
    for found in chart:
        if found.live:
            redact.learn(Document(kubeyaml.dump(found.live)).secrets())
        await _judge(survey, found, plan)

    covered = {found.ref.identity for found in chart} | {Ref.of(body).identity for body in rendered.definitions}
    old = [await _find_old(survey, Ref.of(body)) for body in old_objects or ()]
    old = [found for found in old if found.ref.identity not in covered]
    given = [(await survey.replaced(entry), entry) for entry in bundle.spec.adopt.replaces]
    named = {found.ref.identity for found, _ in given}
    rest = [found for found in old if found.ref.identity not in named]
    guessed, staying = pairing.pair(rest, [found for found in chart if not found.live], survey)
    plan.left_alone += [f"{ref}: {reason}" for ref, reason in staying.items()]
    pairs = given + guessed
    for found, entry in pairs:
        plan.problems += filter(None, [survey.replacement_problem(entry, found, [new.ref for new in chart])])
        plan.replaced.append(f"{found.ref}" + (f", by {entry.by}" if entry.by else ""))
        if found.live and entry.kind == "DaemonSet":
            nodes = plural(found.live["status"]["currentNumberScheduled"], "node")
            plan.disruption.append(
                f"{found.ref}: {nodes}, one at a time, each without a pod until the new one is ready"
            )
        elif found.live and "template" in found.live.get("spec", {}):
            plan.disruption.append(f"{found.ref} runs beside its successor until that is healthy")
    if pairs:
        plan.manifest["spec"]["adopt"]["replaces"] = [
            entry.model_dump(by_alias=True, exclude_defaults=True) for _, entry in pairs
        ]
    if by_hand and is_release:
        await _compare_with_release(
            survey, by_hand.record, chart, covered | {old.ref.identity for old, _ in pairs}, plan
        )
    plan.problems = [redact(problem) for problem in plan.problems]
    plan.problems += filter(
        None, [by_hand.refusal(rendered.values)] if by_hand and not bundle.spec.adopt.drop_values else []
    )
    return plan


async def _keep_values(renderer: Renderer, bundle: Bundle, by_hand: ByHand, plan: Plan, redact: Redactor) -> None:
    given = kept_values.inline(plan.manifest, bundle)
    config = bundle.spec.config.model_copy(update={"values": given})
    home = values.Home(bundle.spec.install_namespace, renderer.cluster)
    layers = (await values.collect(config, renderer.fetcher.context, home)).layers
    wanted, own = merged(layers), merged(inline_layers(given))
    kept = kept_values.unset(by_hand.values, wanted)
    plan.kept_values = lost_keys(kept, {})
    plan.overridden_values = lost_keys(kept_values.overridden(by_hand.values, wanted), {})
    plan.holds_values = bool(kept)

    def manifest_with(added: Object) -> Object:
        return kept_values.with_values(plan.manifest, merged(inline_layers(added) + inline_layers(own)))

    async def words_lost(added: Object) -> Counter[str]:
        config = {**bundle.body["spec"].get("config", {}), "values": manifest_with(added)["spec"]["config"]["values"]}
        spec = Spec.model_validate({**bundle.body["spec"], "config": config})
        output = (await renderer.render(bundle.name, spec, redact, upgrade=True)).output
        return _words(manifests.split(by_hand.record.manifest)) - _words(output.documents)

    # Helm prints an integer from --set whole, and one from a file with an exponent. Its record does not say which it
    # was, so a number becomes text where that brings the rendered chart closer to the release.
    places = list(islice(kept_values.large_integers(kept), _MOST_TRIALS))
    lost = await words_lost(kept) if places else Counter[str]()
    for place in places:
        with suppress(ProvisionerError):  # The chart's schema or a template needs a number.
            if lost and (fewer := await words_lost(trial := kept_values.quoted(kept, place))) < lost:
                kept, lost = trial, fewer
    if kept or (own and not isinstance(given, str)):
        plan.manifest = manifest_with(kept)


def _words(rendered: list[Document]) -> Counter[str]:
    return Counter(word for document in rendered for word in re.findall(r"\w+", document.text))


async def _compare_with_release(
    survey: Survey, record: Record, chart: list[Found], covered: set[tuple[str, ...]], plan: Plan
) -> None:
    rendered = {found.ref.identity: found.wanted for found in chart}
    for old in await survey.rendered(manifests.split(record.manifest)):
        if not old.live:
            continue
        if rendered.get(old.ref.identity, old.wanted) != old.wanted:
            plan.disruption.append(f"{old.ref} is not rendered as in the release; `kubectl bundle diff` shows how")
        elif old.ref.identity in covered:
            continue
        elif old.ref.holds_data or ownership.is_kept(old.live):
            plan.left_alone.append(f"{old.ref}: the chart no longer has it, but it holds data or is marked to stay")
        else:
            plan.replaced.append(f"{old.ref}, which the chart no longer has")


async def _find_old(survey: Survey, ref: Ref) -> Found:
    """kubectl put an object without a namespace into the one that was current."""
    found = await survey.find(ref)
    return (
        found if found.live or ref.namespace else await survey.find(Ref(ref.api_version, ref.kind, "default", ref.name))
    )


async def _judge(survey: Survey, found: Found, plan: Plan) -> None:
    (plan.adopted if found.live else plan.created).append(str(found.ref))
    result = survey.obstacle(found) or await survey.dry_run(found)
    if isinstance(result, str):
        plan.problems.append(result)
    elif (
        result
        and found.live
        and (before := found.live.get("spec", {}).get("template"))
        and before != result["spec"].get("template")
    ):
        plan.disruption.append(f"{found.ref} gets another pod template, so its pods restart by its update strategy")
