"""Which object of a chart takes the place of each object of an old install. In doubt one is left alone. No I/O."""

import difflib
import json
from dataclasses import asdict

from provisioner.api.manifests import Ref
from provisioner.api.spec import Replaced
from provisioner.cluster.survey import Found, Survey


def pair(old: list[Found], new: list[Found], survey: Survey) -> tuple[list[tuple[Found, Replaced]], dict[Ref, str]]:
    """Each old object with its entry for `spec.adopt.replaces`, and why each of the others stays."""
    reasons = {found.ref: reason for found in old if (reason := _why_not(found, survey))}
    successors = _successors([found.ref for found in old if found.ref not in reasons], [found.ref for found in new])
    for found in old:
        if found.ref not in successors:
            reasons.setdefault(found.ref, f"the chart has no new {found.ref.kind} for it")
    staying = [found for found in old if found.live and found.ref in reasons]
    for user in staying:  # It grows, since what a staying object needs stays too.
        text = json.dumps({key: value for key, value in (user.live or {}).items() if key not in ("metadata", "status")})
        for found in old:
            if found.ref not in reasons and (f'"{found.ref.name}"' in text or _grants(found, user)):
                reasons[found.ref] = f"{user.ref} stays, and seems to need it"
                staying.append(found)
    return [(found, _entry(found.ref, successors[found.ref])) for found in old if found.ref not in reasons], reasons


def _successors(old: list[Ref], new: list[Ref]) -> dict[Ref, Ref]:
    """Among those of one kind, the most alike names are paired first."""
    candidates = [
        (before, after) for before in old for after in new if (before.group, before.kind) == (after.group, after.kind)
    ]
    successors: dict[Ref, Ref] = {}
    for before, after in sorted(candidates, key=_likeness, reverse=True):
        if before not in successors and after not in successors.values():
            successors[before] = after
    return successors


def _entry(old: Ref, new: Ref) -> Replaced:
    return Replaced.model_validate({**asdict(old), "apiVersion": old.api_version, "by": new.name})


def _grants(binding: Found, account: Found) -> bool:
    subjects = (binding.live or {}).get("subjects") or []
    return any((subject["kind"], subject["name"]) == (account.ref.kind, account.ref.name) for subject in subjects)


def _why_not(old: Found, survey: Survey) -> str:
    if not old.live:
        return "it is not in the cluster"
    if old.ref.holds_data or old.ref.kind in ("StatefulSet", "Secret"):
        return "it may hold data"
    owner = survey.other_owner(old.live)
    return owner and f"it belongs to {owner}"


def _likeness(refs: tuple[Ref, Ref]) -> float:
    return difflib.SequenceMatcher(None, refs[0].name, refs[1].name).ratio()
