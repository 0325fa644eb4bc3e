"""Reads a Flux object and remembers what was read, so that every other field can be named."""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, TypeVar

from provisioner.api.errors import ProvisionerError
from provisioner.api.names import Object
from provisioner.api.spec import parse_duration

_T = TypeVar("_T", str, bool, int, dict[str, Any], list[Any])
_TYPES = {str: "a string", bool: "true or false", int: "a whole number", dict: "a mapping", list: "a list"}


@dataclass
class Fields:
    """One mapping of an object."""

    body: Object
    notes: list[str]
    path: str = ""  # What stands before a key in a message, such as `spec.chart.`.
    _read: set[str] = field(default_factory=set)
    _inner: dict[str, "Fields"] = field(default_factory=dict)

    def __bool__(self) -> bool:
        return bool(self.body)

    def get(self, key: str, default: _T) -> _T:
        """It must have the type of `default`."""
        self._read.add(key)
        if (value := self.body.get(key)) is None:
            return default
        if type(value) is not type(default):
            raise self.error(key, f"must be {_TYPES[type(default)]}; correct it")
        return value

    def required(self, key: str) -> str:
        if not (text := self.get(key, "")):
            raise self.error(key, "is missing; add it")
        return text

    def choice(self, key: str, *choices: str) -> str:
        """The first is the default."""
        if (text := self.get(key, "") or choices[0]) not in choices:
            raise self.error(key, f'is "{text}"; choose from {", ".join(choices)}')
        return text

    def duration(self, key: str) -> tuple[float, str] | None:
        """In seconds, and as written."""
        if not (text := self.get(key, "")):
            return None
        try:
            return parse_duration(text), text
        except ValueError:
            raise self.error(key, "is not a duration; write one such as 90s, 5m or 1h30m") from None

    def at(self, key: str) -> "Fields":
        return self._below(key, self.get(key, {}))

    def each(self, key: str) -> list["Fields"]:
        items = self.get(key, [])
        if not all(isinstance(item, dict) for item in items):
            raise self.error(key, "must be a list of mappings; correct it")
        return [self._below(f"{key}[{index}]", item) for index, item in enumerate(items)]

    def texts(self, key: str) -> list[str]:
        items = self.get(key, [])
        if not all(isinstance(item, str) for item in items):
            raise self.error(key, "must be a list of strings; correct it")
        return items

    def skip(self, *keys: str) -> None:
        """For fields that have no effect in Flux either."""
        self._read.update(keys)

    def lose(self, key: str, advice: str = "", *, unless: object = None) -> None:
        """Name the field if it is set, and not to `unless`, which is what we do anyway."""
        self._read.add(key)
        self._inner = {name: inner for name, inner in self._inner.items() if name.partition("[")[0] != key}
        if self.body.get(key) not in (None, "", [], {}, unless):
            self.note(key, f"is not carried over{advice and '; '}{advice}")

    def lose_whole(self, advice: str) -> None:
        self._read.update(self.body)
        self._inner.clear()
        self.notes.append(f"{self.path.removesuffix('.')} is not carried over; {advice}.")

    def note(self, key: str, text: str) -> None:
        self.notes.append(f"{self.path}{key} {text}.")

    def error(self, key: str, text: str) -> ProvisionerError:
        return ProvisionerError(f"{self.path}{key} {text}.")

    def unread(self) -> Iterator[str]:
        for key, value in self.body.items():
            if key not in self._read and value is not None:
                yield self.path + (key if re.fullmatch(r"[\w-]+", key) else json.dumps(key))
        for inner in self._inner.values():
            yield from inner.unread()

    def _below(self, key: str, body: Object) -> "Fields":
        return self._inner.setdefault(key, Fields(body, self.notes, f"{self.path}{key}."))


def without_empty(fields: Object) -> Object:
    return {key: value for key, value in fields.items() if value is not False and value not in (None, "", [], {})}
