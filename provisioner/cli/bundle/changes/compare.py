"""Two sets of objects as unified diffs. No I/O."""

import difflib
from collections.abc import Mapping
from dataclasses import dataclass

from provisioner.api.forecast import Effect, Fate
from provisioner.api.manifests import Ref
from provisioner.api.names import OWNER_KIND, OWNER_NAME, Object
from provisioner.api.redaction import Redactor
from provisioner.cli.bundle.changes.documents import dump
from provisioner.cli.bundle.changes.masking import mask


@dataclass(frozen=True)
class Change:
    ref: Ref
    verb: str  # created, changed, recreated, deleted, or kept: it leaves the release and stays in the cluster.
    lines: list[str]

    def as_json(self) -> Object:
        ref = self.ref
        place = {"apiVersion": ref.api_version, "kind": ref.kind, "namespace": ref.namespace, "name": ref.name}
        return place | {"change": self.verb, "diff": "\n".join(self.lines) + "\n"}


def compare_all(old: Mapping[Ref, Object], new: Mapping[Ref, Object], redact: Redactor) -> list[Change]:
    """An object that moves to another version of its API is still the same object."""
    sides = [{(ref.kind, ref.group, ref.namespace, ref.name): ref for ref in side} for side in (old, new)]
    changes = []
    for key, ref in sorted((sides[0] | sides[1]).items()):
        before = _without_owner(old[sides[0][key]]) if key in sides[0] else None
        after = _without_owner(new[ref]) if key in sides[1] else None
        if before != after:
            changes.append(compare(ref, before, after, redact))
    return changes


def compare(ref: Ref, old: Object | None, new: Object | None, redact: Redactor) -> Change:
    """For objects that are known to differ."""
    verb = "created" if old is None else "changed" if new else "kept" if _is_kept(old) else "deleted"
    because = "by helm.sh/resource-policy, but no longer managed" if verb == "kept" else ""
    return _change(ref, verb, because, old, new, redact)


def show(effect: Effect, redact: Redactor) -> Change:
    old, new = (body and _without_owner(body) for body in (effect.old, effect.new))
    if effect.fate is Fate.KEEP and old and _is_kept(old):
        return compare(effect.ref, old, None, redact)
    return _change(effect.ref, effect.fate.value, effect.because and f"because {effect.because}", old, new, redact)


def _change(ref: Ref, verb: str, because: str, old: Object | None, new: Object | None, redact: Redactor) -> Change:
    before = dump(mask(old, new, "old", redact)) if old else []
    after = dump(mask(new, old, "new", redact)) if new else []
    hunks = list(difflib.unified_diff(before, after, lineterm=""))[2:]
    header = [f"--- {ref}", f"+++ {ref} ({f'{verb} {because}'.strip()})"]
    if old and new and not hunks:
        hunks = ["@@ only masked text, comments or layout differ @@"]
    return Change(ref, verb, header + hunks)


def _is_kept(body: Object) -> bool:
    annotations = body["metadata"].get("annotations")
    return isinstance(annotations, dict) and annotations.get("helm.sh/resource-policy") == "keep"


def _without_owner(body: Object) -> Object:
    metadata = dict(body["metadata"])
    labels = metadata.pop("labels", None)
    if isinstance(labels, dict):
        labels = {key: value for key, value in labels.items() if key not in (OWNER_KIND, OWNER_NAME)}
    return {**body, "metadata": {**metadata, "labels": labels} if labels else metadata}
