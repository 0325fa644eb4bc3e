"""Who last set a field, by an object's managedFields, and whether that was a person or a controller."""

import json
import re
from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any

from provisioner.api.names import Object
from provisioner.api.ownership import HELM_MANAGER

# A manager is what a client calls itself, or else its User-Agent up to the first slash. People use few tools, and there
# are countless controllers, so we know the tools. To take a person for a controller costs only a report.
_TOOL = re.compile(
    r"""(?: oc | k9s | (?:open|free)?lens | headlamp | octant | kubenav | kubeui | aptakube | portainer  # Clients
          | mozilla | curl | wget | httpie | postmanruntime | insomnia | powershell                      # Plain HTTP
          | terraform | hashicorp | opentofu | pulumi | ansible                                          # Run by hand
          | openapi-generator | swagger-codegen | python | pykube | kr8s | lightkube | go-http-client    # Libraries
          | node-fetch | node$ | undici | axios | okhttp | fabric8 | java | kubernetes[ ]java | ruby | rest-client
          | unknown$ | before-first-apply$ | bundle-provisioner$                                         # Nameless
        ) (?![a-z])
      | .* (?: ctl | console | dashboard | \b(?:cli|ui) ) (?![a-z])""",
    re.VERBOSE,
)
_RUNS_BY_ITSELF = re.compile(r"controller|operator|manager|reconciler|injector|webhook|agent|daemon|scaler")


def is_controller(manager: str) -> bool:
    name = manager.lower()
    if name in ("", HELM_MANAGER) or name.startswith("kubectl"):
        return False
    return bool(_RUNS_BY_ITSELF.search(name)) or not _TOOL.match(name)


def controllers(managers: Iterable[str]) -> list[str]:
    return sorted(filter(is_controller, managers))


def helm_wrote_at(live: Object) -> str:
    """The time of Helm's last change, or of ours under its name."""
    entries = live["metadata"].get("managedFields") or []
    return max((entry.get("time", "") for entry in entries if entry.get("manager") == HELM_MANAGER), default="")


def helms_data_keys(secret: Object) -> set[str]:
    """As the server has them, even where someone's `stringData` has changed the value."""
    entries = [entry for entry in secret["metadata"].get("managedFields") or [] if entry.get("manager") == HELM_MANAGER]
    return {key.removeprefix("f:") for entry in entries for key in (entry.get("fieldsV1") or {}).get("f:data", ())}


def as_one_apply(live: Object) -> list[Object]:
    """The managedFields, with what Helm's manager has patched counted as applied. Only then can an apply remove it."""
    entries = live["metadata"].get("managedFields") or []
    helms = [entry for entry in entries if entry.get("manager") == HELM_MANAGER and not entry.get("subresource")]
    if all(entry["operation"] == "Apply" for entry in helms):
        return []
    fields = _union([entry.get("fieldsV1") or {} for entry in helms])
    merged = {**max(helms, key=lambda entry: entry.get("time", "")), "operation": "Apply", "fieldsV1": fields}
    return [merged, *(entry for entry in entries if entry not in helms)]


@dataclass(frozen=True)
class Claims:
    """Each manager's FieldsV1 set for one place in an object."""

    sets: tuple[tuple[str, Object], ...] = ()
    restorers: frozenset[str] = frozenset()  # They made the object in Helm's place, so they own what others had set.
    is_tracked: bool = True  # False if the object has no managedFields at all.

    @classmethod
    def of(cls, live: Object) -> "Claims":
        entries, created = live["metadata"].get("managedFields") or [], live["metadata"].get("creationTimestamp")
        sets = [(entry.get("manager", ""), entry.get("fieldsV1") or {}) for entry in entries]
        makers = frozenset(entry.get("manager", "") for entry in entries if created and entry.get("time") == created)
        sets = _with_string_data(sets) if live.get("kind") == "Secret" else sets
        return cls(tuple(sets), frozenset() if HELM_MANAGER in makers else makers, bool(entries))

    @property
    def managers(self) -> frozenset[str]:
        """Those who own this place, or something in it."""
        return frozenset(manager for manager, _ in self.sets)

    @property
    def parts(self) -> list[str]:
        """If there are managers but no parts, the value is owned as a whole."""
        return [key for _, fields in self.sets for key in fields if key != "."]

    @property
    def list_keys(self) -> tuple[str, ...]:
        """The fields that tell the items of this list apart."""
        return next((tuple(json.loads(part[2:])) for part in self.parts if part.startswith("k:")), ())

    def field(self, name: str) -> "Claims":
        return self._below(f"f:{name}")

    def items(self, items: list[Any]) -> list["Claims"]:
        known = [(part, json.loads(part[2:])) for part in set(self.parts) if part.startswith(("k:", "v:"))]
        keys = self.list_keys
        parts = {identity(value, keys): part for part, value in known}
        return [self._below(parts.get(identity(item, keys), "")) for item in items]

    def _below(self, part: str) -> "Claims":
        return replace(self, sets=tuple((manager, fields[part]) for manager, fields in self.sets if part in fields))


def identity(item: Any, keys: tuple[str, ...]) -> str:
    """What tells an item from the others of its list. Without keys, that is its whole value."""
    return json.dumps([item.get(key) for key in keys] if keys and isinstance(item, dict) else item, sort_keys=True)


def _with_string_data(sets: list[tuple[str, Object]]) -> list[tuple[str, Object]]:
    """Whoever applies `stringData` changes `data`, but the server gives that key to nobody, or leaves it with Helm."""
    applied = [
        (name, fields["f:stringData"]) for name, fields in sets if "f:stringData" in fields and name != HELM_MANAGER
    ]
    taken = {key for _, keys in applied for key in keys}

    def without_taken(fields: Object) -> Object:
        return {**fields, "f:data": {key: below for key, below in fields["f:data"].items() if key not in taken}}

    rest = [
        (name, without_taken(fields) if name == HELM_MANAGER and "f:data" in fields else fields)
        for name, fields in sets
    ]
    return rest + [(name, {"f:data": keys}) for name, keys in applied]


def _union(sets: list[Object]) -> Object:
    parts = dict.fromkeys(part for fields in sets for part in fields)
    return {part: _union([fields[part] for fields in sets if part in fields]) for part in parts}
