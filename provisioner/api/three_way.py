"""What Helm's client-side patch makes of a live object. The server can then judge the result in a dry run."""

from typing import Any

from provisioner.api import drift
from provisioner.api.fields import MISSING
from provisioner.api.names import LIST_KEYS, Object


def patched(old: Object, new: Object, live: Object, *, is_custom: bool) -> Object:
    """For a custom resource Helm compares only the two manifests, and replaces a list as a whole."""

    def merged(before: Any, after: Any, found: Any) -> Any:
        if before == after and (is_custom or after in (None, "", [], {})):
            return found
        if isinstance(after, dict):
            before, found = (value if isinstance(value, dict) else {} for value in (before, found))
            others = {key: value for key, value in found.items() if key not in before and key not in after}
            ours = {key: merged(before.get(key, MISSING), after[key], found.get(key, MISSING)) for key in after}
            return others | {key: value for key, value in ours.items() if value is not MISSING and value is not None}
        lists = [value if isinstance(value, list) else [] for value in (before, after, found)]
        if is_custom or not (lists[1] and (key := _key_of(lists))):
            return after
        was, wanted, has = ({item[key]: item for item in items} for items in lists)
        items = [merged(was.get(name, MISSING), item, has.get(name, MISSING)) for name, item in wanted.items()]
        return items + [item for name, item in has.items() if name not in was and name not in wanted]

    result: Object = merged(drift.as_stored(old), drift.as_stored(new), live)
    return result


def _key_of(lists: list[list[Any]]) -> str | None:
    """One that tells the items of each list apart."""

    def fits(key: str, items: list[Any]) -> bool:
        names = [item.get(key) if isinstance(item, dict) else None for item in items]
        return all(isinstance(name, str | int) for name in names) and len(set(names)) == len(names)

    return next((key for key in LIST_KEYS if all(fits(key, items) for items in lists)), None)


def without_blanks(manifest: Object) -> Object:
    """The gateway keeps Helm from blanking what others have filled in, such as a claim's volume."""
    spec = manifest.get("spec")
    return (
        manifest | {"spec": {key: value for key, value in spec.items() if value != ""}}
        if isinstance(spec, dict)
        else manifest
    )
