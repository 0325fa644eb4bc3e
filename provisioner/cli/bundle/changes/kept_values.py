"""Writes a release's values into a BundleDeployment, under those that it sets itself. No I/O."""

from collections.abc import Iterator
from typing import Any

from provisioner.api import kubeyaml
from provisioner.api.errors import ProvisionerError
from provisioner.api.names import Object
from provisioner.api.spec import Bundle
from provisioner.cli.bundle.changes import documents

Place = tuple[str | int, ...]

_FIRST_WITH_AN_EXPONENT = 1_000_000  # A template prints it as 1e+06 if it came from a file, and whole after --set.


def inline(manifest: Object, bundle: Bundle) -> Any:
    """The file's own values come before the server's copy, which may have lost their nulls."""
    given = (manifest["spec"].get("config") or {}).get("values", bundle.spec.config.values)
    if isinstance(given, str):
        try:
            if any(not isinstance(document, dict) for document in documents.load(given)):
                raise ProvisionerError("not a YAML mapping")
        except ProvisionerError as error:
            raise ProvisionerError(f"spec.config.values is {error}; correct it.") from None
    return given


def unset(previous: Object, wanted: Object) -> Object:
    """The part of `previous` that `wanted` is silent about. An empty map counts, as in `emptyDir: {}`."""
    kept = {}
    for key, value in previous.items():
        if key not in wanted:
            kept[key] = value
        elif isinstance(value, dict) and isinstance(wanted[key], dict) and (below := unset(value, wanted[key])):
            kept[key] = below
    return kept


def overridden(previous: Object, wanted: Object) -> Object:
    """The part of `previous` to which `wanted` gives other values."""
    changed = {}
    for key in previous.keys() & wanted.keys():
        if isinstance(previous[key], dict) and isinstance(wanted[key], dict):
            changed[key] = overridden(previous[key], wanted[key])
        elif previous[key] != wanted[key]:
            changed[key] = previous[key]
    return changed


def with_values(manifest: Object, values: Object) -> Object:
    """As text, because `kubectl apply` drops the nulls of an object."""
    config = {**(manifest["spec"].get("config") or {}), "values": kubeyaml.dump(values)}
    return {**manifest, "spec": {**manifest["spec"], "config": config}}


def large_integers(value: Any, place: Place = ()) -> Iterator[Place]:
    if isinstance(value, dict | list):
        for key, item in value.items() if isinstance(value, dict) else enumerate(value):
            yield from large_integers(item, (*place, key))
    elif isinstance(value, int) and abs(value) >= _FIRST_WITH_AN_EXPONENT:
        yield place


def quoted(value: Any, place: Place) -> Any:
    """A copy, with text in place of the number there."""
    if not place:
        return str(value)
    copy = value.copy()
    copy[place[0]] = quoted(value[place[0]], place[1:])
    return copy
