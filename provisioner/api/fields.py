"""Lays a manifest beside a live object, field by field, as finely as the API server tracks their managers."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from enum import Enum, auto
from typing import Any

from provisioner.api.managers import Claims, identity
from provisioner.api.names import Object
from provisioner.api.ownership import HELM_MANAGER

Location = tuple[str | int, ...]
MISSING: Any = object()
_KEY_DEFAULTS = {"protocol": "TCP"}  # The one key of a built-in list that a manifest usually leaves out.


class Shape(Enum):
    VALUE = auto()  # It is owned as a whole: a scalar, or an atomic list or mapping.
    INNER = auto()  # It lies inside such a value, and has that one's managers.
    OPEN = auto()  # The manifest leaves it empty, and each of its live parts has managers of its own.
    ORDER = auto()  # The list's items stand in another order.


@dataclass(frozen=True)
class Field:
    path: Location  # In the manifest.
    live_path: Location  # For a missing item, where it belongs.
    wanted: Any  # MISSING for what only the live object has.
    live: Any
    claims: Claims
    shape: Shape = Shape.VALUE

    @property
    def managers(self) -> frozenset[str]:
        return self.claims.managers

    @property
    def differs(self) -> bool:
        """In a mapping of texts, the server stores a null as an empty text."""
        return bool(self.wanted != self.live) and (self.wanted, self.live) != (None, "")

    @property
    def pointer(self) -> tuple[str, ...]:
        return tuple(map(str, self.path))

    def inner(self) -> Iterator["Field"]:
        """This field if it has no parts, or else the scalars and empty values in it."""
        if isinstance(self.wanted, dict) and self.wanted:
            below = self.live if isinstance(self.live, dict) else {}
            parts = [self.part(key, key, below.get(key, MISSING)) for key in self.wanted]
        elif isinstance(self.wanted, list) and self.wanted:
            items = self.live if isinstance(self.live, list) else []
            places = _pair(self.wanted, items, ("name",)) if _are_named(self.wanted) else _by_place(self.wanted, items)
            parts = [
                self.part(index, place or 0, MISSING if place is None else items[place])
                for index, place in enumerate(places)
            ]
        else:
            yield self
            return
        for part in parts:
            yield from replace(part, shape=Shape.INNER).inner()

    def part(self, key: str | int, live_key: str | int, live: Any, claims: Claims | None = None) -> "Field":
        return Field((*self.path, key), (*self.live_path, live_key), self.wanted[key], live, claims or self.claims)

    def addition(self, live_key: str | int, claims: Claims) -> "Field":
        return Field((*self.path, live_key), (*self.live_path, live_key), MISSING, self.live[live_key], claims)


def compare(wanted: Object, live: Object) -> Iterator[Field]:
    """Every field that the manifest sets, and what the live object has beside them."""
    return _mapping(Field((), (), wanted, live, Claims.of(live)))


def in_order(field: Field, items: list[Any]) -> list[Any]:
    """The manifest's items in its order, and any others where they are."""
    places = [place for place in _pair(field.wanted, items, _keys(field)) if place is not None]
    moves = dict(zip(sorted(places), places, strict=True))
    return [items[moves.get(place, place)] for place in range(len(items))]


def _walk(field: Field) -> Iterator[Field]:
    wanted, live, claims = field.wanted, field.live, field.claims
    if not isinstance(live, dict | list):
        # When a mapping is removed, a claim on an empty value in it stays behind, and says nothing about who did it.
        yield replace(field, claims=Claims()) if wanted and isinstance(wanted, dict | list) else field
    elif not wanted:
        yield replace(field, shape=Shape.OPEN) if claims.parts else field
    elif type(wanted) is not type(live):
        yield field
    elif not live and HELM_MANAGER in field.managers and not claims.parts:  # Helm made it, and someone emptied it.
        yield from _mapping(field) if isinstance(live, dict) else [replace(field, claims=Claims())]
    elif field.managers and not claims.parts:
        yield field
    elif isinstance(live, dict):
        yield from _mapping(field)
    elif claims.parts or _keys(field):
        yield from _list(field)
    else:
        yield field


def _mapping(field: Field) -> Iterator[Field]:
    for key in field.wanted:
        yield from _walk(field.part(key, key, field.live.get(key, MISSING), field.claims.field(key)))
    for key in field.live.keys() - field.wanted.keys():
        yield field.addition(key, field.claims.field(key))


def _list(field: Field) -> Iterator[Field]:
    keys, claims = _keys(field), field.claims.items(field.live)
    places, following = _pair(field.wanted, field.live, keys), 0
    for index, place in enumerate(places):
        if place is None:
            yield field.part(index, following, MISSING, Claims())
        else:
            yield from _walk(field.part(index, place, field.live[place], claims[place]))
            following = place + 1
    for place in set(range(len(field.live))).difference(places):
        yield field.addition(place, claims[place])
    found = [place for place in places if place is not None]
    # The order matters for init containers and variables. Helm's own patch moves items that have one key.
    if keys and found != sorted(found) and len({identity(item, keys) for item in field.wanted}) == len(field.wanted):
        yield replace(field, shape=Shape.ORDER)


def _keys(field: Field) -> tuple[str, ...]:
    """Where nobody's claims tell them, a name is the likeliest key."""
    return field.claims.list_keys or (("name",) if not field.claims.parts and _are_named(field.wanted) else ())


def _are_named(items: list[Any]) -> bool:
    return all(isinstance(item, dict) and "name" in item for item in items)


def _by_place(wanted: list[Any], live: list[Any]) -> list[int | None]:
    """Items without names are the same only if nothing suggests that they have moved."""
    if len(wanted) != len(live):
        return [None] * len(wanted)
    return [index if not wanted[1:] or _agrees(item, live[index]) else None for index, item in enumerate(wanted)]


def _agrees(wanted: Any, live: Any) -> bool:
    """Whether they are equal but for the fields that the manifest leaves empty."""
    if isinstance(wanted, dict) and isinstance(live, dict):
        return all(not value or _agrees(value, live.get(key)) for key, value in wanted.items())
    if isinstance(wanted, list) and isinstance(live, list):
        return len(wanted) == len(live) and all(map(_agrees, wanted, live))
    return bool(wanted == live)


def _pair(wanted: list[Any], live: list[Any], keys: tuple[str, ...]) -> list[int | None]:
    """For each wanted item, the place of its live one. A key that the manifest leaves out has the server's default."""

    def is_same(item: Any, other: Any) -> bool:
        if not (keys and isinstance(item, dict) and isinstance(other, dict)):
            return bool(item == other)
        given = {key: item.get(key) or _KEY_DEFAULTS.get(key, item.get(key)) for key in keys}
        return all(value is None or other.get(key, value) == value for key, value in given.items())

    free, places = dict(enumerate(live)), []
    for item in wanted:
        places.append(place := next((place for place, other in free.items() if is_same(item, other)), None))
        if place is not None:
            del free[place]
    return places
