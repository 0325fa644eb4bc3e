"""The changes to a CRD that would strand its stored objects."""

import copy
import hashlib
import json
import math
from collections.abc import Iterator
from contextlib import suppress

from provisioner.api.manifests import with_decoded
from provisioner.api.names import Object

_KEEPS_UNKNOWN = "x-kubernetes-preserve-unknown-fields"
_UPPER, _LOWER = (
    ("maximum", "maxLength", "maxItems", "maxProperties"),
    ("minimum", "minLength", "minItems", "minProperties"),
)
_RULES = ("pattern", "format", "multipleOf", "exclusiveMaximum", "exclusiveMinimum", "allOf", "anyOf", "oneOf", "not")
_RULES_OF_MERGING = ("x-kubernetes-list-type", "x-kubernetes-list-map-keys", "x-kubernetes-map-type")


def problems(live: Object, new: Object) -> Iterator[str]:
    before, after = live["spec"], new.get("spec") or {}
    if after.get("scope") != before["scope"]:
        yield f"the scope changes from {before['scope']} to {after.get('scope')}"
    versions = {version.get("name"): version for version in after.get("versions") or []}
    stored = live.get("status", {}).get("storedVersions") or []
    for old in before["versions"]:
        if (name := old["name"]) in versions:
            yield from (f"in {name}, {change}" for change in _changes(_schema(old), _schema(versions[name]), ""))
        elif name in stored:
            yield f"the stored version {name} is removed"


def narrowings(live: Object, new: Object) -> Iterator[str]:
    """What others can do with the live CRD, and could not with the new one. Stored objects may be fine all the same."""
    versions = {version.get("name"): version for version in (new.get("spec") or {}).get("versions") or []}
    for old in live["spec"]["versions"]:
        name, version = old["name"], versions.get(old["name"], {})
        if old.get("served") and not version.get("served"):
            yield f"the version {name} is no longer served"
        elif version:
            lost = (old.get("subresources") or {}).keys() - (version.get("subresources") or {}).keys()
            yield from (f"in {name}, the subresource {subresource} is removed" for subresource in sorted(lost))
            yield from (f"in {name}, {change}" for change in _restrictions(_schema(old), _schema(version), ""))


def digest(live: Object) -> str:
    """Of what a chart's author writes, so an injected authority or a restore does not change it."""
    return hashlib.sha256(json.dumps(live["spec"]["versions"], sort_keys=True).encode()).hexdigest()[:16]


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


def _restrictions(old: Object, new: Object, path: str) -> Iterator[str]:
    place = path or "."
    if "enum" in new and (lost := [value for value in old.get("enum", [...]) if value not in new["enum"]]):
        yield f"{place} no longer allows {'any value' if lost[0] is ... else json.dumps(lost[0])}"
    tighter = [key for key in _UPPER if key in new and new[key] < old.get(key, math.inf)]
    tighter += [key for key in _LOWER if key in new and new[key] > old.get(key, -math.inf)]
    tighter += [key for key in (*_RULES, *_RULES_OF_MERGING) if new.get(key) and new[key] != old.get(key)]
    tighter += [key for key in ("default", "nullable") if old.get(key) and new.get(key) != old[key]]
    rules = [{rule.get("rule") for rule in schema.get("x-kubernetes-validations") or []} for schema in (old, new)]
    tighter += ["x-kubernetes-validations"] if rules[1] - rules[0] else []
    yield from (f"the {key} of {place} changes" for key in tighter)
    for name, schema in old.get("properties", {}).items():
        yield from _restrictions(schema, (new.get("properties") or {}).get(name) or schema, f"{path}.{name}")
    for key in ("items", "additionalProperties"):
        if isinstance(old.get(key), dict) and isinstance(new.get(key), dict):
            yield from _restrictions(old[key], new[key], f"{path}[*]")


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
