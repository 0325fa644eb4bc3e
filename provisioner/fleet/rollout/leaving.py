"""The standing of a cluster that its set no longer wants. This is the one place that decides to uninstall."""

from collections.abc import Sequence
from dataclasses import replace

from provisioner.fleet.rollout.record import FORGOTTEN, TO_UNINSTALL, Record
from provisioner.fleet.rollout.standing import Errand, Setting, Standing, State, Step, out_of_reach
from provisioner.fleet.rollout.view import UNREACHABLE, Finding, Seen, View
from provisioner.fleet.rollout.wanted import Wanted


def judge(setting: Setting, view: View, record: Record | None, errand: Errand, now: float) -> Standing | None:
    """None if the set has nothing there. Only what a cluster itself has just shown is ever removed."""
    own = [] if view.problem else setting.bundles_in(view)
    if not own and not (record and (view.problem or errand.is_running)):
        return None
    record = replace(record or Record(""), name=view.name, stage="")
    if record.request == FORGOTTEN:
        return Standing(view.name, State.FORGOTTEN, record)
    base = Standing(view.name, State.KEPT, record, is_busy=errand.is_running, address=view.address)
    is_asked = setting.is_deleting or record.request == TO_UNINSTALL
    if not (is_asked or (setting.spec.on_unmatched == "Uninstall" and setting.may_change)):
        return replace(base, finding=Finding("Unmatched", "It no longer matches, and keeps its bundles"))
    if view.problem:
        return replace(base, state=out_of_reach(view.problem), finding=view.problem)
    if not own:
        return replace(base, state=State.REMOVING, finding=Finding("Writing", "A request to it is still under way"))
    if not is_asked and (paused := next((seen for seen in own if seen.is_suspended), None)):
        return replace(base, finding=Finding("Suspended", "It keeps its bundles while one is suspended", paused.name))
    if unclaimed := unwanted(setting, view):
        return remove_next(setting, base, unclaimed, Step.UNINSTALL, errand, now)
    heir = setting.claimants(own[0].name, view.labels)[0]
    return replace(base, finding=Finding("Moving", f"It stays for the set {heir} to take over", own[0].name))


def unwanted(setting: Setting, view: View, goal: Sequence[Wanted] = ()) -> list[Seen]:
    """The set's bundles in a cluster that are not in its goal, and that no other set wants there."""
    others = (seen for seen in setting.bundles_in(view) if all(wanted.name != seen.name for wanted in goal))
    return [seen for seen in others if not setting.claimants(seen.name, view.labels)]


def still_needed(dropped: Sequence[Seen], goal: Sequence[Wanted]) -> Finding | None:
    """The member would hold such a deletion for ever, and it could not be taken back."""
    for seen in dropped:
        users = [one.name for one in goal for need in one.spec.get("dependsOn") or () if need["name"] == seen.name]
        if users and not seen.is_deleting:
            words = f"It stays while it is in the dependsOn of {', '.join(users)}; remove it there, or list it again"
            return Finding("StillNeeded", words, seen.name)
    return None


def without_entry(setting: Setting, record: Record) -> Standing:
    """One that has the new content and has not proved it goes on holding its stage, or a slip would pass that."""
    if record.request == FORGOTTEN:
        return Standing(record.name, State.FORGOTTEN, record)
    is_on_trial = record.rollout == setting.rollout and record.is_unproved and not setting.is_complete
    if (
        is_on_trial
        and not setting.is_deleting
        and any(stage.name == record.stage for stage in setting.spec.rollout.all_stages)
    ):
        words = "It left the inventory before it had proved the new content; add it again, or forget it"
        return Standing(record.name, State.UNREACHABLE, record, record.stage, Finding(UNREACHABLE, words))
    words = "No entry of the inventory leads to this cluster any more, so it keeps its bundles"
    return Standing(record.name, State.KEPT, record, finding=Finding("NotInInventory", words))


def remove_next(
    setting: Setting, base: Standing, bundles: Sequence[Seen], step: Step, errand: Errand, now: float
) -> Standing:
    """One at a time, from the last of `spec.bundles` to the first, but never before one that depends on it."""
    places = {bundle.name: place for place, bundle in enumerate(setting.spec.bundles)}
    needed = {name for seen in bundles for name in seen.depends_on}
    subject = max(bundles, key=lambda seen: (seen.name not in needed, places.get(seen.name, len(places)), seen.name))
    if subject.is_deleting:
        finding = Finding(subject.reason or "Uninstalling", subject.message or "It is being deleted", subject.name)
        return replace(base, state=State.FAILED if subject.is_stalled else State.REMOVING, finding=finding)
    finding = errand.refusal or Finding("Uninstalling", "It is about to be removed", subject.name)
    standing = replace(base, state=State.FAILED if errand.refusal else State.REMOVING, finding=finding)
    if errand.is_running:
        return standing
    return (
        replace(standing, step=step, subject=subject)
        if now >= errand.retry_at
        else replace(standing, due=errand.retry_at)
    )
