"""The one rule that decides every deletion. `reconcile/release/deleter.py` asks it, and acts on the answer."""

from dataclasses import dataclass
from enum import Enum, auto

from provisioner.api import ownership
from provisioner.api.manifests import Ref
from provisioner.api.names import Object

_TEST_EVENTS = {"test", "test-success"}


class Occasion(Enum):
    """Why an object is to go."""

    DROPPED = auto()  # The new revision of an upgrade or a rollback does not have it.
    PRUNED = auto()  # The same, and the user has asked that data goes too.
    HOOK = auto()  # A hook's deletion policy, or a hook that cannot start.
    REPLACED = auto()  # An adoption has put a successor in its place.
    RECREATED = auto()  # An immutable field is to change, and `helm.recreate` names the object.
    UNINSTALLED = auto()


class Decision(Enum):
    ABSENT = auto()  # There is nothing to judge: it is gone, or on its way.
    DELETE = auto()
    DELETE_IF_VACANT = auto()  # Other objects depend on it, so it goes only if all of those go too.
    KEEP = auto()  # It stays, and is still the bundle's.
    LET_GO = auto()  # It stays, and is not the bundle's to delete.


@dataclass(frozen=True)
class Verdict:
    decision: Decision
    because: str = ""  # It completes the sentence "It stays, because".


@dataclass(frozen=True)
class Case:
    name: str  # The bundle's.
    namespace: str
    occasion: Occasion
    is_listed: bool  # By a revision. A replaced object must be the very one that the adoption recorded.
    is_being_adopted: bool = False
    is_spared: bool = False  # No revision that we deployed has dropped it, so only the user may ask for that.
    was_inherited: bool = False  # It is spared, and was there before the bundle.
    release: str = ""  # The default is the bundle's name.


ABSENT = Verdict(Decision.ABSENT)
KEPT_BY_POLICY = Verdict(Decision.LET_GO, f"it has the annotation {ownership.POLICY}: keep")
HOLDS_DATA = Verdict(Decision.KEEP, "it holds data")


def judge(live: Object, case: Case) -> Verdict:
    ref, occasion = Ref.of(live), case.occasion
    if not case.is_listed:
        return Verdict(Decision.LET_GO, "no revision of this bundle listed it")
    if owner := ownership.other_owner(live, case.name, case.namespace, case.release):
        return Verdict(Decision.LET_GO, f"it belongs to {owner}")
    if occasion is not Occasion.REPLACED:  # The user has named that one, and it never had our marks.
        if case.is_being_adopted:
            return Verdict(Decision.KEEP, "it was there before the bundle, and its adoption is not complete")
        if not _has_our_marks(live, case):
            return Verdict(Decision.LET_GO, "it no longer has this release's marks, so someone has taken it over")
        if occasion is not Occasion.HOOK and ownership.is_kept(live):  # Helm ignores the annotation on a hook.
            return KEPT_BY_POLICY
    if case.was_inherited and occasion in (Occasion.DROPPED, Occasion.UNINSTALLED):
        return Verdict(Decision.KEEP, "it was there before the bundle, whose chart does not have it")
    if case.is_spared and occasion is Occasion.DROPPED and not ref.holds_data:
        return Verdict(Decision.KEEP, "only the upgrade that rebuilt the release's record has dropped it")
    spares_data = occasion in (Occasion.DROPPED, Occasion.RECREATED)
    if ref.holds_data and (spares_data or (occasion is Occasion.HOOK and not _is_scratch(live))):
        return HOLDS_DATA
    return Verdict(Decision.DELETE_IF_VACANT if ref.holds_objects else Decision.DELETE)


def _has_our_marks(live: Object, case: Case) -> bool:
    """Helm marks no hook, so there our label must do."""
    is_own_hook = case.occasion is Occasion.HOOK and ownership.is_labelled(live, case.name)
    return is_own_hook or ownership.in_release(live, case.release or case.name, case.namespace)


def _is_scratch(hook: Object) -> bool:
    """The chart does not mean it to outlive a successful action, or only the chart's tests use it."""
    events = ownership.hook_events(hook)
    return "hook-succeeded" in ownership.hook_policies(hook) or (bool(events) and events <= _TEST_EVENTS)
