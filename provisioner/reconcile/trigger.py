"""Why an install or an upgrade is due, for the history.

It compares the inputs with those of the last action. They are kept in memory, because even a hash of a Secret's
values must not be stored. After a restart the status and Helm's record give a coarser answer.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from provisioner.api import history
from provisioner.api.bundle_status import BundleStatus, HistoryEntry
from provisioner.api.readiness import is_true
from provisioner.api.release import DIGEST, Release
from provisioner.api.spec import Bundle, ValuesReference
from provisioner.api.status import INSTALLED
from provisioner.api.text import some_of
from provisioner.reconcile.journal import Journal
from provisioner.reconcile.release.desired import Desired
from provisioner.reconcile.results import Deployed, Performed, Triggered
from provisioner.reconcile.retry import is_retry_asked

_NEW_CONTENT = {"git": "new commit", "helm": "new chart version", "image": "new image"}
_SPEC_CHANGED = "the spec changed"


@dataclass(frozen=True)
class _Inputs:
    generation: int
    files: str
    parts: dict[str, int]  # Hashes, by the name that the history gives them.
    contents: dict[ValuesReference, int]  # By the whole entry, so that an edit of it is not put down to its object.


class TriggerState:
    def __init__(self) -> None:
        self._last: _Inputs | None = None

    @contextmanager
    def explaining(
        self, bundle: Bundle, desired: Desired | None, release: Release | None, journal: Journal
    ) -> Iterator[None]:
        """Around the block in which Helm may install or upgrade."""
        inputs = desired and _inputs(bundle, desired, journal.status)
        if desired and inputs:
            journal.add(self._explain(bundle, desired, inputs, release, journal))
        try:
            yield
        finally:
            if inputs and journal.has(Deployed, Performed):
                self._last = inputs

    def _explain(
        self, bundle: Bundle, desired: Desired, inputs: _Inputs, release: Release | None, journal: Journal
    ) -> Triggered:
        status = journal.status
        last = history.last_deployment(status.history)
        if not (last or self._last or status.history or status.release):
            return Triggered("adoption" if release or bundle.spec.adopt.enabled else "first install")
        new_content = _NEW_CONTENT.get(bundle.spec.source.type, "new files in the source")
        if self._last:
            changes = _changes(self._last, inputs, new_content)
            is_new_spec = self._last.generation != inputs.generation
        else:
            is_new_spec = not (is_true(journal.stored, INSTALLED, inputs.generation) or _is_of(last, inputs.generation))
            changes = (
                [_SPEC_CHANGED] if is_new_spec else _changes_while_away(desired, inputs, last, release, new_content)
            )
        if history.follows_a_hold(status.history) and not is_new_spec:
            changes = ["resumed after a rollback", *changes]
        if changes:
            return Triggered(some_of(changes, 3))
        is_requested = is_retry_asked(bundle, status)
        if last and (last.result == "Failed" or journal.stored.rollback):
            why = _SPEC_CHANGED if is_new_spec else "requested retry" if is_requested else "retry"
            return Triggered(why, is_retry=not is_new_spec)
        if release is None:
            return Triggered("Helm's record was gone")
        if is_requested and release.matches(desired.digest):
            return Triggered("the controller's version, on request")
        return Triggered("an interrupted action" if release.latest.made_by_us else "someone else ran Helm")


def _inputs(bundle: Bundle, desired: Desired, status: BundleStatus) -> _Inputs:
    config, texts = desired.spec.config, {layer.name: layer.text for layer in desired.values}
    parts = {
        "spec.source": hash(desired.spec.source.model_dump_json()),
        "spec.config.valuesFiles": hash(config.values_files),
        "spec.config.valuesFrom": hash(tuple(entry.model_dump_json() for entry in config.values_from)),
        "spec.config.values": hash(texts.get("spec.config.values")),
        "spec.patches": hash(desired.spec.patches),
    }
    contents = {entry: hash(texts.get(entry.layer_name(index))) for index, entry in enumerate(config.values_from)}
    return _Inputs(bundle.generation, (status.resolved_source or {}).get("digest", ""), parts, contents)


def _changes(before: _Inputs, after: _Inputs, new_content: str) -> list[str]:
    names = [name for name, content in after.parts.items() if before.parts.get(name, content) != content]
    has_moved = before.files != after.files and {"spec.source", "spec.config.valuesFiles"}.isdisjoint(names)
    names += [entry.object_name for entry, now in after.contents.items() if before.contents.get(entry, now) != now]
    return [new_content] * has_moved + [f"{name} changed" for name in dict.fromkeys(names)]


def _changes_while_away(
    desired: Desired, inputs: _Inputs, last: HistoryEntry | None, release: Release | None, new_content: str
) -> list[str]:
    if last and last.source_digest not in ("", inputs.files):
        return [new_content]
    # A failure may have left no revision, and then the latest one says nothing of the values that were tried.
    if not (release and release.latest.made_by_us and last and last.revision == release.latest.number):
        return []
    if release.latest.labels.get(DIGEST) == desired.digest:
        return []
    names = [entry.object_name for entry in desired.spec.config.values_from]
    candidates = list(dict.fromkeys(names + ["the source"] * (not last.source_digest)))
    return [f"{' or '.join(candidates)} changed"] if candidates else [_SPEC_CHANGED]


def _is_of(entry: HistoryEntry | None, generation: int) -> bool:
    return entry is not None and entry.generation == generation
