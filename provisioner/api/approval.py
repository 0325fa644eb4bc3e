"""When a plan needs an approval, and what an approval covers. It is pure."""

import hashlib
import hmac
import json
from collections.abc import Sequence
from dataclasses import dataclass

from provisioner.api.bundle_status import Approval, BundleStatus, PendingPlan
from provisioner.api.forecast import Fate, Forecast
from provisioner.api.manifests import Ref
from provisioner.api.release import Release, Versions
from provisioner.api.spec import Spec
from provisioner.api.text import keep_head, plural, some_of

MOST_NAMES = 500  # In each list that destroys nothing.
_MOST_SENTENCES = 20


@dataclass(frozen=True)
class Step:
    """From the deployed revision to given content. A chart's random text is no part of it."""

    key: str  # Only those who may read the system namespace know it, so an id gives away no secret value.
    digest: str
    release: Release | None
    last_success: str = ""  # When. It tells a first install from one after `helm uninstall`.

    def id(self, delete: Sequence[str], recreate: Sequence[str]) -> str:
        deployed = self.release and self.release.deployed
        # Not a rebuilt record, which comes into being only after the approval.
        start = [deployed.number, deployed.uid] if deployed else [self.last_success]
        text = json.dumps([self.digest, start, sorted(delete), sorted(recreate)])
        return hmac.new(self.key.encode(), text.encode(), hashlib.sha256).hexdigest()[:12]

    def is_of(self, plan: Approval | PendingPlan) -> bool:
        return plan.id == self.id(plan.delete, plan.recreate)


def plan_of(forecast: Forecast, step: Step, versions: Versions) -> PendingPlan:
    names = {fate: forecast.names(fate) for fate in Fate}
    harmless = [names[Fate.CREATE], names[Fate.CHANGE], names[Fate.KEEP]]
    return PendingPlan(
        id=step.id(names[Fate.DELETE], names[Fate.RECREATE]),
        chart=versions.chart,
        chart_version=versions.chart_version,
        create=names[Fate.CREATE][:MOST_NAMES],
        change=names[Fate.CHANGE][:MOST_NAMES],
        recreate=names[Fate.RECREATE],
        delete=names[Fate.DELETE],
        keep=names[Fate.KEEP][:MOST_NAMES],
        omitted=sum(len(listed[MOST_NAMES:]) for listed in harmless),
        hooks=tuple(map(str, forecast.hooks[:MOST_NAMES])),
        refusals=_sentences(forecast.refusals),
        notes=_sentences([*sorted(forecast.edits), *forecast.remarks]),
    )


def granted(given: str, plan: PendingPlan, step: Step, status: BundleStatus) -> Approval | None:
    """The approval under which the plan may run. `given` is the annotation. Fewer deletions need no new one."""
    for shown in (status.approval, status.plan, plan):
        is_given = shown is not None and shown.id == given and step.is_of(shown)
        if shown and is_given and set(plan.delete) <= set(shown.delete) and set(plan.recreate) <= set(shown.recreate):
            return Approval(id=shown.id, delete=shown.delete, recreate=shown.recreate)
    return None


def is_needed(spec: Spec, delete: Sequence[str], recreate: Sequence[str]) -> bool:
    return spec.approval == "Manual" or (spec.approval == "Destructive" and bool(delete or recreate))


def may_delete(ref: Ref, spec: Spec, status: BundleStatus) -> bool:
    return spec.approval == "Automatic" or str(ref) in (status.approval.delete if status.approval else ())


def may_recreate(ref: Ref, spec: Spec, status: BundleStatus) -> bool:
    return spec.approval == "Automatic" or str(ref) in (status.approval.recreate if status.approval else ())


def request(name: str, plan: PendingPlan, given: str, status: BundleStatus) -> str:
    """The message of `Ready`."""
    deeds = [
        plan.delete and f"deletes {some_of(plan.delete, 3)}",
        plan.recreate and f"recreates {some_of(plan.recreate, 3)}",
        plan.create and f"creates {plural(len(plan.create), 'object')}",
        plan.change and f"changes {plural(len(plan.change), 'object')}",
        plan.keep and f"keeps {plural(len(plan.keep), 'dropped object')}",
        plan.hooks and f"runs {plural(len(plan.hooks), 'hook')}",
    ]
    what = keep_head(", ".join(deed for deed in deeds if isinstance(deed, str)) or "changes no object", 400)
    message = f"The plan {plan.id} for {plan.chart} {plan.chart_version} {what}"
    message += ", and would probably fail" if plan.refusals else ""
    is_spent = status.approval is not None and status.approval.id == given
    if given and not is_spent:
        message += f". The approval of {keep_head(given, 24)!r} is for another plan"
    return f"{message}; to go ahead, run `kubectl bundle approve {name} --plan {plan.id}`"


def _sentences(lines: Sequence[str]) -> tuple[str, ...]:
    more = [f"... and {len(lines) - _MOST_SENTENCES} more"] if lines[_MOST_SENTENCES:] else []
    return (*(keep_head(line, 1024) for line in lines[:_MOST_SENTENCES]), *more)
