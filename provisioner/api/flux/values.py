"""`spec.values` and `spec.valuesFrom`."""

import re
from contextlib import suppress
from copy import deepcopy
from typing import Any

from provisioner.api import kubeyaml, target_path
from provisioner.api.flux.fields import Fields, without_empty
from provisioner.api.flux.given import Given, Place
from provisioner.api.names import Object

# What `helm --set` reads as something other than that very text, and the quotes that Flux takes off.
_NOT_ITSELF = re.compile(r"""(?is)true|false|null|0|[-+]\d+|[1-9]\d*|\{.*|.*[,\\].*|(['"]).*\1""")
_NOT_GIVEN = object()


def convert(spec: Fields, namespace: str, install_namespace: str, given: Given) -> Object:
    inline, entries = deepcopy(spec.get("values", {})), []
    earlier: list[Any] | None = []  # The YAML that comes before. None after a targetPath.
    places = set()
    for entry in spec.each("valuesFrom"):
        entry.required("kind")
        kind, place = entry.choice("kind", "ConfigMap", "Secret"), Place(namespace, entry.required("name"))
        key, path = entry.get("valuesKey", ""), entry.get("targetPath", "")
        content = (given.data(kind, place) or {}).get(key or "values.yaml")
        is_literal, is_optional = entry.get("literal", False), entry.get("optional", False)
        if path:
            before, earlier = earlier, None
            try:
                keys = target_path.keys(path)
            except ValueError as error:
                entry.lose_whole(str(error))
                continue
            _settle_clash(entry, keys, inline, before)
            if not is_literal and (content is None or _NOT_ITSELF.fullmatch(content.decode(errors="replace"))):
                entry.note(
                    "targetPath",
                    "takes the content as one string, where Flux reads it as `helm --set` does; for a number, a "
                    "boolean, a list or text in quotes, put YAML in the key and remove targetPath",
                )
        elif earlier is not None:
            with suppress(ValueError):
                earlier += [_NOT_GIVEN] if content is None else kubeyaml.load_all(content)
        if namespace != install_namespace and (kind, place) not in places:
            places.add((kind, place))
            entry.note("name", f"is the {kind} {place}, which must be copied to the namespace {install_namespace}")
        reference = {
            "secret" if kind == "Secret" else "configMap": {"name": place.name, "namespace": install_namespace}
        }
        entries.append(without_empty(reference | {"key": key, "targetPath": path, "optional": is_optional}))
    # `kubectl apply` drops the nulls of an object.
    return without_empty({"valuesFrom": entries, "values": kubeyaml.dump(inline) if _has_null(inline) else inline})


def _settle_clash(entry: Fields, keys: list[str], inline: Object, earlier: list[Any] | None) -> None:
    """Here inline values always win, so one that loses in Flux has to go.

    Flux's manual lets every targetPath win. Its code merges the inline values again at the end, so one wins only if it
    was written into a map of those values itself: one that no earlier merge had a reason to copy.
    """
    parent = _map_at(inline, keys[:-1])
    if parent is None or keys[-1] not in parent:
        return
    if keys[1:] and earlier is not None and all(_map_at(layer, keys[:-1]) is None for layer in earlier):
        del parent[keys[-1]]
        fallback = ", also while this entry is missing" if entry.get("optional", False) else ""
        doubt = "; that is wrong if an earlier entry sets a key beside it, so give those objects too, to be sure"
        doubt = doubt if _NOT_GIVEN in earlier else ""
        entry.note("targetPath", f"wins over spec.values in Flux, so that inline value is left out{fallback}{doubt}")
    else:
        entry.note("targetPath", "is also set in spec.values, which wins, as it does in Flux for this entry")


def _map_at(values: Any, keys: list[str]) -> Object | None:
    return found if isinstance(found := kubeyaml.at(values, *keys), dict) else None


def _has_null(value: Any) -> bool:
    if isinstance(value, dict | list):
        return any(map(_has_null, value.values() if isinstance(value, dict) else value))
    return value is None
