"""Which differences between a manifest and its live object to undo, and the bodies that undo only those."""

import copy
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any

from provisioner.api import drift, fields, managers, placeholders
from provisioner.api.drift import Change, Path
from provisioner.api.fields import MISSING, Field, Location, Shape
from provisioner.api.managers import Claims
from provisioner.api.names import Object
from provisioner.api.ownership import HELM_MANAGER


@dataclass(frozen=True)
class Comparison:
    """The differences are those of the text. Only a dry run can tell which of them the server would see."""

    wanted: Object
    live: Object
    edits: tuple[Field, ...]  # People's, which are to be undone.
    taken: tuple[Field, ...]  # Controllers', which are to be reported.
    left: tuple[Field, ...]  # No drift: filled placeholders, ignored paths, and what came of Helm's own write.
    additions: tuple[Field, ...]

    @classmethod
    def of(cls, wanted: Object, live: Object, ignored: Sequence[Path], *, trusts_helm: bool) -> "Comparison":
        """Whoever changes a field becomes its manager. So one that is still Helm's was changed only by admission."""
        edits, taken, left, additions = [], [], [], []
        for field in fields.compare(wanted, live):
            if field.wanted is MISSING:
                additions.append(field)
            elif field.differs and field.shape is not Shape.OPEN:
                if field.shape is not Shape.ORDER:
                    field = _sparing(field, live["kind"], ignored)
                if _is_no_drift(field, ignored, trusts_helm):
                    left.append(field)
                elif field.shape is not Shape.ORDER and managers.controllers(field.managers):
                    taken.append(field)
                else:
                    edits.append(field)
        # The server drops an empty `value`, so nothing changes its manager when a person adds a `valueFrom`.
        sources = [field for field in additions if field.path[-1] == "valueFrom" and _is_a_persons(field)]
        displaced = [field for field in left if field.path[-1] == "value" and not field.wanted]
        displaced = [field for field in displaced if any(_are_siblings(field, source) for source in sources)]
        left = [field for field in left if field not in displaced]
        return cls(wanted, live, (*edits, *displaced), tuple(taken), tuple(left), tuple(additions))

    def leaving(self, path: Location) -> "Comparison":
        edits, taken = (tuple(field for field in found if field.path != path) for found in (self.edits, self.taken))
        left = (*self.left, *(field for field in self.edits + self.taken if field.path == path))
        return replace(self, edits=edits, taken=taken, left=left)

    @property
    def added_by_people(self) -> list[Field]:
        return list(filter(_is_a_persons, self.additions))

    def clashing(self) -> list[Field]:
        """What people put beside the edited fields. It may exclude them, as `valueFrom` excludes `value`."""
        return [added for added in self.added_by_people if any(_are_siblings(added, edit) for edit in self.edits)]

    def conceding(self) -> "Comparison":
        """A removed field has no manager. If it cannot come back, a controller's field beside it took its place."""
        edits, taken = [], list(self.taken)
        for edit in self.edits:
            beside = [addition for addition in self.additions if _are_siblings(addition, edit)]
            claims = Claims(tuple(claim for addition in beside for claim in addition.claims.sets))
            if edit.live is MISSING and managers.controllers(claims.managers):
                taken.append(replace(edit, claims=claims))
            else:
                edits.append(edit)
        return replace(self, edits=tuple(edits), taken=tuple(taken))

    def as_applied(self) -> Object:
        """For a server-side apply that undoes the edits. What it leaves out stays with its manager."""
        body = copy.deepcopy(self.wanted)
        for field in self.edits:
            if field.shape is not Shape.ORDER:  # It may hold live values, of placeholders and ignored paths.
                _put(body, field.path, copy.deepcopy(field.wanted), replaces=True)
        for field in sorted(self.left + self.taken, key=lambda field: field.path, reverse=True):
            is_others = bool(field.managers) and HELM_MANAGER not in field.managers
            if field.shape is Shape.ORDER or (field.live is MISSING and HELM_MANAGER in field.managers):
                continue
            _put(body, field.path, MISSING if is_others else field.live, replaces=True)
        # With these, the server changes only the version that we looked at, and creates nothing.
        body["metadata"] |= {key: self.live["metadata"][key] for key in ("uid", "resourceVersion")}
        return body

    def as_patch(self, undone: Iterable[Field]) -> list[Object]:
        """A JSON patch that gives these fields the manifest's values, in the version that we looked at."""
        body = copy.deepcopy(self.live)
        # From the end, so that no item moves before its turn. An addition goes before a missing item takes its place.
        for field in sorted(undone, key=_position, reverse=True):
            value = fields.in_order(field, _get(body, field.live_path)) if field.shape is Shape.ORDER else field.wanted
            _put(body, field.live_path, value, replaces=field.live is not MISSING)
        removed = [{"op": "remove", "path": drift.format_pointer((key,))} for key in self.live.keys() - body.keys()]
        changed = [key for key in body if key == "metadata" or body[key] != self.live.get(key, MISSING)]
        return removed + [{"op": "add", "path": drift.format_pointer((key,)), "value": body[key]} for key in changed]

    def changes(self, undone: Iterable[Field], result: Object) -> list[Change]:
        """What a dry run did to these fields. Admission may have changed others, as it would on any write."""
        places = [
            tuple(map(str, field.live_path[:-1] if _is_missing_item(field) else field.live_path)) for field in undone
        ]
        return [
            change
            for change in drift.changes(self.live, result)
            if any(change.path[: len(place)] == place[: len(change.path)] for place in places)
        ]


def _sparing(field: Field, kind: str, ignored: Sequence[Path]) -> Field:
    """With the live values of the placeholders and the ignored paths in it."""
    holder = [copy.deepcopy(field.wanted)]
    for part in placeholders.filled(field, kind, after_helm=True):
        _put(holder, (0, *part.path[len(field.path) :]), part.live, replaces=True)
    return replace(field, wanted=drift.ignoring(holder[0], field.live, field.pointer, ignored))


def _is_no_drift(field: Field, ignored: Sequence[Path], trusts_helm: bool) -> bool:
    if not field.differs or any(field.pointer[: len(path)] == path for path in ignored):
        return True
    if field.shape is Shape.ORDER:
        return False
    if field.live is not MISSING and placeholders.is_empty(field.path, field.wanted):
        # A null leaves the value open, and a value without a manager is the server's own.
        return field.wanted is None or not field.managers or (trusts_helm and HELM_MANAGER in field.managers)
    return trusts_helm and HELM_MANAGER in field.managers


def _is_a_persons(field: Field) -> bool:
    return bool(field.managers) and HELM_MANAGER not in field.managers and not managers.controllers(field.managers)


def _are_siblings(first: Field, second: Field) -> bool:
    return first.live_path[:-1] == second.live_path[:-1]


def _is_missing_item(field: Field) -> bool:
    return field.live is MISSING and isinstance(field.live_path[-1], int)


def _position(field: Field) -> tuple[Location, bool, Location]:
    return field.live_path, field.live is not MISSING, field.path


def _get(body: Any, path: Location) -> Any:
    for step in path:
        body = body[step]
    return body


def _put(body: Any, path: Location, value: Any, *, replaces: bool) -> None:
    parent, step = _get(body, path[:-1]), path[-1]
    if value is MISSING:
        del parent[step]
    elif isinstance(step, int) and not replaces:
        parent.insert(step, value)
    else:
        parent[step] = value
