"""Which fields of a spec a controller of release 0.1.0 does not know. It passes over them in silence."""

from typing import Any

from provisioner.api.names import Object

# source.digest is not among them, because the hub compares the content itself.
ADDED_SINCE = (
    "adopt.dropValues",
    "approval",
    "config.valuesFiles",
    "config.valuesFrom.configMap.namespace",
    "config.valuesFrom.optional",
    "config.valuesFrom.secret.namespace",
    "config.valuesFrom.targetPath",
    "health",
    "helm.recreate",
    "helm.serverSide",
    "notify",
    "patches",
    "prune",
    "releaseName",
    "source.helm.ignoreIndexDigest",
    "source.verify",
)
TOO_OLD = "ControllerTooOld"


def newer_fields(spec: Object) -> list[str]:
    return [f"spec.{path}" for path in ADDED_SINCE if _is_set(spec, path.split("."))]


def too_old_for(fields: list[str]) -> str:
    return f"The cluster's controller is too old for this spec: it does not know {', '.join(fields)}; upgrade it there"


def _is_set(value: Any, keys: list[str]) -> bool:
    if not keys or not value:
        return bool(value)
    if isinstance(value, list):
        return any(_is_set(item, keys) for item in value)
    return _is_set(value.get(keys[0]), keys[1:])
