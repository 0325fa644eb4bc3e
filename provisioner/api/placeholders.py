"""Values that a chart leaves empty for someone else to fill: a certificate, a claim's volume, a role's rules."""

from collections.abc import Iterator
from typing import Any

from provisioner.api import managers
from provisioner.api.fields import MISSING, Field, Location, Shape
from provisioner.api.ownership import HELM_MANAGER

_LINE_BREAK = "Cg=="  # Old servers refused an empty caBundle, so charts ship this.
_SET_ONCE = {("PersistentVolumeClaim", ("spec", name)) for name in ("volumeName", "storageClassName")}


def is_empty(path: Location, value: Any) -> bool:
    """`false` and `0` are choices, and so is an item of a list, as in `apiGroups: [""]`."""
    if isinstance(path[-1], int):
        return False
    return value in (None, "", [], {}) or (path[-1] == "caBundle" and value == _LINE_BREAK)


def filled(field: Field, kind: str, *, after_helm: bool = False) -> Iterator[Field]:
    """The placeholders at or in this field that must keep their live values.

    Once Helm has written a whole list with its filled values, it is their manager. `after_helm` counts those too.
    """
    if field.wanted is MISSING or field.shape is Shape.ORDER or not field.differs:
        return
    for part in field.inner():
        is_filled = part.live is not MISSING and not is_empty(part.path, part.live)
        was_carried_over = after_helm and part.shape is Shape.INNER and HELM_MANAGER in part.managers
        if is_filled and is_empty(part.path, part.wanted) and (was_carried_over or _may_fill(part, kind)):
            yield part


def _may_fill(field: Field, kind: str) -> bool:
    if (kind, field.path) in _SET_ONCE:  # The server refuses to blank it, whoever has filled it.
        return True
    if field.shape is Shape.OPEN and HELM_MANAGER in field.managers:  # Helm's own parts must be able to go.
        return False
    # Hooks and people fill these with kubectl, and the value may exist nowhere else.
    is_credential = field.path[-1] == "caBundle" or (kind, field.path[0]) == ("Secret", "data")
    if is_credential and (field.managers - {HELM_MANAGER} or not field.claims.is_tracked):
        return True
    return bool(managers.controllers(field.managers) or field.managers & field.claims.restorers)
