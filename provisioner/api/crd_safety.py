"""The changes to a CRD that would strand its stored objects."""

import copy
from collections.abc import Iterator
from contextlib import suppress

from provisioner.api.manifests import with_decoded
from provisioner.api.names import Object

_KEEPS_UNKNOWN = "x-kubernetes-preserve-unknown-fields"


def problems(live: Object, new: Object) -> Iterator[str]:
    before, after = live["spec"], new.get("spec") or {}
    if after.get("scope") != before["scope"]:
        yield f"the scope changes from {before['scope']} to {after.get('scope')}"
    versions = {each.get("name"): each for each in after.get("versions") or []}
    stored = live.get("status", {}).get("storedVersions") or []
    for old in before["versions"]:
        if (name := old["name"]) in versions:
            yield from (f"in {name}, {each}" for each in _changes(_schema(old), _schema(versions[name]), ""))
        elif name in stored:
            yield f"the stored version {name} is removed"


def without_placeholder_authority(body: Object) -> Object:
    """A chart may ship a conversion webhook's caBundle empty, or as a line break, for an injector to fill.

    The server does not serve a CRD with such a value, and refuses it once there is a real one.
    """
    with suppress(KeyError, TypeError):
        authority = body["spec"]["conversion"]["webhook"]["clientConfig"]["caBundle"]
        if not any("-----BEGIN" in text for text in with_decoded(str(authority))):
            body = copy.deepcopy(body)
            del body["spec"]["conversion"]["webhook"]["clientConfig"]["caBundle"]
    return body


def _schema(version: Object) -> Object:
    return dict((version.get("schema") or {}).get("openAPIV3Schema") or {})


def _changes(old: Object, new: Object, path: str) -> Iterator[str]:
    if (
        old.get("type")
        and new.get("type")
        and old["type"] != new["type"]
        and (old["type"], new["type"]) != ("integer", "number")
    ):
        yield f"the type of {path} changes from {old['type']} to {new['type']}"
        return
    fields = new.get("properties") or {}
    open_ended = new.get(_KEEPS_UNKNOWN) or new.get("additionalProperties")
    for name in new.get("required") or []:
        if (
            name not in old.get("required", [])
            and "default" not in (fields.get(name) or {})
            and (path or name != "metadata")
        ):
            yield f"the field {path}.{name} is newly required"
    for name, schema in old.get("properties", {}).items():
        if name in fields:
            yield from _changes(schema, fields[name] or {}, f"{path}.{name}")
        elif not open_ended and (path or name not in ("apiVersion", "kind", "metadata")):
            yield f"the field {path}.{name} is removed"
    if (old.get(_KEEPS_UNKNOWN) or old.get("additionalProperties")) and not open_ended:
        yield f"the fields of {path or '.'} that the schema does not list are removed"
    for key in ("items", "additionalProperties"):
        if isinstance(old.get(key), dict) and isinstance(new.get(key), dict):
            yield from _changes(old[key], new[key], f"{path}[*]")
