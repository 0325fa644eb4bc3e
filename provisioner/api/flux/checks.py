"""`spec.driftDetection` and `spec.healthCheckExprs`."""

import re

from provisioner.api.flux.fields import Fields, without_empty
from provisioner.api.names import Object

_MODES = {"disabled": "Disabled", "warn": "Report", "enabled": "Repair"}
_ONE_NAME = re.compile(r"[\w.:-]*")
# Flux's expressions have an object's fields as variables. Strings are matched only to be passed over.
_VARIABLE = re.compile(
    r""""(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'|(?<![\w.?])(apiVersion|kind|metadata|spec|status|data)\b"""
)


def drift(spec: Fields) -> Object:
    detection = spec.at("driftDetection")
    mode = _MODES[detection.choice("mode", *_MODES)]
    return without_empty({"mode": mode, "ignore": [rule for rule in map(_ignored, detection.each("ignore")) if rule]})


def _ignored(rule: Fields) -> Object | None:
    target, paths = rule.at("target"), rule.texts("paths")
    kind, name = (target.get(key, "").replace(r"\.", ".") for key in ("kind", "name"))
    kind, name = ("" if text == ".*" else text for text in (kind, name))
    selects = target.get("labelSelector", "") or target.get("annotationSelector", "")
    if selects or not (_ONE_NAME.fullmatch(kind) and _ONE_NAME.fullmatch(name) and (kind or name or all(paths))):
        rule.lose_whole("drift.ignore takes no selector and no pattern, so list each kind and name there")
        return None
    if not all(path.startswith("/") for path in paths if path):
        raise rule.error("paths", "must be JSON pointers, such as /spec/replicas; correct it")
    for key in ("group", "version", "namespace"):
        target.lose(key, "the rule goes by kind and name alone")
    # To Flux the path "" is the whole object, and to us no paths are.
    return without_empty({"kind": kind, "name": name, "paths": paths if all(paths) else []}) if paths else None


def health(spec: Fields) -> Object:
    checks = []
    for entry in spec.each("healthCheckExprs"):
        current, failed, busy = (_over_object(entry.get(key, "")) for key in ("current", "failed", "inProgress"))
        entry.required("current")
        check = {"apiVersion": entry.required("apiVersion"), "kind": entry.get("kind", "")}
        if not check["kind"]:
            entry.lose_whole("health.checks needs an entry for each kind")
            continue
        for key, expression in (("healthy", current), ("failed", failed)):
            check[key] = f"!({busy}) && ({expression})" if busy and expression else expression
        checks.append(without_empty(check))
    if checks:
        spec.note("healthCheckExprs", "becomes health.checks; remove any whose kind the chart does not have")
    return without_empty({"checks": checks})


def _over_object(expression: str) -> str:
    return _VARIABLE.sub(lambda match: f"object.{match[0]}" if match[1] else match[0], expression.strip())
