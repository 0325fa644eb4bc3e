"""The words for drift, in Events and in the condition."""

from collections.abc import Collection, Sequence

from provisioner.api import managers
from provisioner.api.drift import Change, format_pointer
from provisioner.api.fields import MISSING, Field
from provisioner.api.manifests import Ref

_MOST_NAMED = 5
_LOSSES = {
    "PersistentVolumeClaim": "It is a new claim, and comes back empty, without the data that it held, unless it is "
    "bound to its old volume again",
    "PersistentVolume": "It is a new volume, and has data only if its storage was retained",
    "Namespace": "It comes back empty, but for this bundle's objects",
    "CustomResourceDefinition": "It comes back empty: all objects of its kind were deleted with it",
}


def deleted(ref: Ref) -> str:
    return f"{ref}: it was deleted"


def loss(ref: Ref) -> str:
    """What making the object anew does not bring back, as a further sentence."""
    return f". {_LOSSES[ref.kind]}" if ref.holds_data and ref.kind in _LOSSES else ""


def edited(ref: Ref, changes: Sequence[Change], editors: Collection[str]) -> str:
    by = f" (last changed by {' and '.join(sorted(editors))})" if editors else ""
    return f"{ref}: {_some([change.describe() for change in changes])}{by}"


def taken(ref: Ref, fields: Sequence[Field]) -> str:
    """It quotes no values, so that a controller's further changes are no news."""
    words = [
        f"{format_pointer(field.pointer)} was {'removed' if field.live is MISSING else 'changed'} "
        f"by {' and '.join(managers.controllers(field.managers))}"
        for field in fields
    ]
    return (
        f"{ref}: {_some(words)}. A controller's change is left as it is; "
        "give the chart the same value, or add the path to spec.drift.ignore"
    )


def contested(ref: Ref, last_repair: str) -> str:
    advice = "something keeps changing it, so it is restored less and less often; add the path to spec.drift.ignore"
    return f"{ref}: {advice}. {last_repair}"


def _some(words: list[str]) -> str:
    more = [f"and {len(words) - _MOST_NAMED} more"] if words[_MOST_NAMED:] else []
    return ", ".join(words[:_MOST_NAMED] + more)
