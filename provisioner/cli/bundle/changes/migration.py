"""The plan for moving a `kubectl apply` install to a BundleDeployment. It only reads, and asks for dry runs."""

import difflib
import json
from dataclasses import asdict, dataclass, field

from provisioner.api import kubeyaml, ownership
from provisioner.api.errors import ProvisionerError
from provisioner.api.manifests import Document, Ref
from provisioner.api.names import Object
from provisioner.api.redaction import Redactor
from provisioner.api.spec import Bundle, Replaced
from provisioner.api.text import plural
from provisioner.cli.bundle.changes import dry_run
from provisioner.cli.bundle.renderer import Renderer
from provisioner.cluster.discovery import Discovery
from provisioner.cluster.survey import Found, Survey
from provisioner.helm.output import explain
from provisioner.helm.records import Records


@dataclass
class Plan:
    manifest: Object
    adopted: list[str] = field(default_factory=list)
    replaced: list[str] = field(default_factory=list)
    created: list[str] = field(default_factory=list)
    left_alone: list[str] = field(default_factory=list)
    disruption: list[str] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)


async def make(renderer: Renderer, manifest: Object, live: Object | None, old_objects: list[Object]) -> Plan:
    """Nothing that it returns or raises quotes a known secret, but for the manifest that it was given."""
    redact = Redactor()
    redact.learn(text for each in old_objects for text in Document(kubeyaml.dump(each)).secrets())
    try:
        plan = await _make(renderer, manifest, live, old_objects, redact)
    except ProvisionerError as error:
        raise ProvisionerError(explain(redact(str(error)))) from None
    plan.problems = [redact(each) for each in plan.problems]
    return plan


async def _make(
    renderer: Renderer, manifest: Object, live: Object | None, old_objects: list[Object], redact: Redactor
) -> Plan:
    spec = manifest.get("spec") or {}
    plan = Plan({**manifest, "spec": {**spec, "adopt": {**(spec.get("adopt") or {}), "enabled": True}}})
    bundle = Bundle(await dry_run.apply(renderer.cluster, plan.manifest, live))
    survey = Survey(renderer.cluster, Discovery(renderer.cluster), bundle.name, bundle.spec.install_namespace)
    release = await Records(survey.cluster, survey.namespace, bundle.name).release()
    rendered = await renderer.render(bundle.name, bundle.spec, redact, upgrade=bool(release and release.ever_deployed))
    chart = await survey.rendered(rendered.output.documents)
    for each in chart:
        if each.live:
            redact.learn(Document(kubeyaml.dump(each.live)).secrets())
        await _judge(survey, each, plan)

    covered = {each.ref.identity for each in chart} | {Ref.of(each).identity for each in rendered.definitions}
    old = [await _find_old(survey, Ref.of(each)) for each in old_objects]
    old = [each for each in old if each.ref.identity not in covered]
    given = [(await survey.replaced(each), each) for each in bundle.spec.adopt.replaces]
    rest = [each for each in old if each.ref.identity not in {found.ref.identity for found, _ in given}]
    pairs = given + _pair(rest, [each for each in chart if not each.live], survey, plan)
    for found, entry in pairs:
        plan.problems += filter(None, [survey.replacement_problem(entry, found, [each.ref for each in chart])])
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
            each.model_dump(by_alias=True, exclude_defaults=True) for _, each in pairs
        ]
    return plan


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


def _pair(old: list[Found], new: list[Found], survey: Survey, plan: Plan) -> list[tuple[Found, Replaced]]:
    """Each old object with the new one of its kind that is most like it. In doubt an object is left alone."""
    reasons = {each.ref: reason for each in old if (reason := _why_not(each, survey))}
    candidates = [
        (a, b)
        for a in old
        for b in new
        if a.ref not in reasons and (a.ref.group, a.ref.kind) == (b.ref.group, b.ref.kind)
    ]
    successors: dict[Ref, Ref] = {}
    for before, after in sorted(candidates, key=_likeness, reverse=True):
        if before.ref not in successors and after.ref not in successors.values():
            successors[before.ref] = after.ref
    for each in old:
        if each.ref not in successors:
            reasons.setdefault(each.ref, f"the chart has no new {each.ref.kind} for it")
    staying = [each for each in old if each.live and each.ref in reasons]
    for user in staying:
        text = json.dumps({key: value for key, value in (user.live or {}).items() if key not in ("metadata", "status")})
        for each in old:
            if each.ref not in reasons and (f'"{each.ref.name}"' in text or _grants(each, user)):
                reasons[each.ref] = f"{user.ref} stays, and seems to need it"
                staying.append(each)
    plan.left_alone += [f"{ref}: {reason}" for ref, reason in reasons.items()]
    return [
        (each, Replaced.model_validate({**asdict(ref), "apiVersion": ref.api_version, "by": successors[ref].name}))
        for each in old
        if (ref := each.ref) not in reasons
    ]


def _grants(binding: Found, account: Found) -> bool:
    subjects = (binding.live or {}).get("subjects") or []
    return any((each["kind"], each["name"]) == (account.ref.kind, account.ref.name) for each in subjects)


def _why_not(old: Found, survey: Survey) -> str:
    if not old.live:
        return "it is not in the cluster"
    if old.ref.holds_data or old.ref.kind in ("StatefulSet", "Secret"):
        return "it may hold data"
    owner = ownership.other_owner(old.live, survey.name, survey.namespace)
    return owner and f"it belongs to {owner}"


def _likeness(pair: tuple[Found, Found]) -> float:
    return difflib.SequenceMatcher(None, pair[0].ref.name, pair[1].ref.name).ratio()
