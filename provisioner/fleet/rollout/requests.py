"""What people ask of a set through its annotations: to approve a stage, or to forget or uninstall a cluster."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

from provisioner.api.names import APPROVE
from provisioner.api.set_names import FORGET, UNINSTALL
from provisioner.api.set_status import Answer
from provisioner.api.text import keep_head
from provisioner.fleet.rollout.record import FORGOTTEN, TO_UNINSTALL, Record
from provisioner.fleet.rollout.standing import Setting, Standing, State
from provisioner.fleet.rollout.view import NO_CONTROLLER, tidy

ANNOTATIONS = (APPROVE, FORGET, UNINSTALL)
_MOST_ANSWERS = 10


@dataclass
class Outcome:
    answers: list[Answer] = field(default_factory=list)  # The refusals come first.
    records: dict[str, Record] = field(default_factory=dict)
    approved: tuple[str, ...] = ()


def answer(setting: Setting, annotations: Mapping[str, str], standings: Mapping[str, Standing]) -> Outcome:
    outcome = Outcome()
    if APPROVE in annotations:
        rollout, _, stage = annotations[APPROVE].strip().partition("/")
        refusal = _why_not_approve(setting, rollout, stage)
        outcome.approved = () if refusal else (stage,)
        outcome.answers.append(_answer(f"approve {annotations[APPROVE].strip()}", refusal))
    for annotation, request in ((UNINSTALL, TO_UNINSTALL), (FORGET, FORGOTTEN)):
        for name in annotations.get(annotation, "").replace(",", " ").split():
            named = {key: standing for key, standing in standings.items() if standing.name == name}
            refusals = {key: _why_not(setting, request, standing) for key, standing in named.items()}
            granted = [key for key, refusal in refusals.items() if not refusal]
            outcome.records |= {key: replace(named[key].record or Record(name), request=request) for key in granted}
            refusal = "" if granted else next(iter(refusals.values()), f'The set has no cluster "{name}"')
            outcome.answers.append(_answer(f"{request.lower()} {name}", refusal))
    outcome.answers = sorted(outcome.answers, key=lambda given: not given.refusal)[:_MOST_ANSWERS]
    return outcome


def _answer(request: str, refusal: str) -> Answer:
    return Answer(request=keep_head(tidy(request), 300), refusal=tidy(refusal))


def _why_not_approve(setting: Setting, rollout: str, stage: str) -> str:
    manual = [candidate.name for candidate in setting.spec.rollout.stages if candidate.approval == "Manual"]
    if not setting.rollout or rollout != setting.rollout:
        return f'The rollout is {setting.rollout or "not resolved yet"}, and not "{rollout}"; write ROLLOUT/STAGE'
    return (
        ""
        if stage in manual
        else f'"{stage}" is not a stage that needs approval; those are {", ".join(manual) or "none"}'
    )


def _why_not(setting: Setting, request: str, standing: Standing) -> str:
    if request == TO_UNINSTALL and standing.finding.reason == "NotInInventory":
        return f"No entry of the inventory leads to {standing.name}; add it again, or forget it"
    if request == TO_UNINSTALL and standing.finding.reason == "Moving":
        return f"Another set wants the bundles of {standing.name}"
    is_away = standing.state in (State.UNREACHABLE, State.CONNECTING) or standing.finding.reason == NO_CONTROLLER
    if standing.stage and not setting.is_deleting and not (request == FORGOTTEN and is_away):
        return f"{standing.name} still matches spec.clusterSelector; change its labels or the selector first"
    return ""
