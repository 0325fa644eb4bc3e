"""How a live object differs from the deployed revision, and whether an upgrade would overwrite that."""

from collections.abc import Sequence

from provisioner.api import drift, drift_messages, kubeyaml, managers
from provisioner.api.drift import Change, Path
from provisioner.api.fields import Field
from provisioner.api.names import LAST_APPLIED, OWNER_KIND, OWNER_NAME, Object
from provisioner.api.ownership import HELM_MANAGER
from provisioner.api.release import Record, Release
from provisioner.cluster.client import ApiError
from provisioner.cluster.survey import Found
from provisioner.reconcile.checks import comparing
from provisioner.reconcile.checks.restore import Restorer
from provisioner.reconcile.target import Target


async def describe(
    old: Found, live: Object, record: Record, release: Release, target: Target, ignored: Sequence[Path] = ()
) -> tuple[str, list[Change]]:
    """The words are empty if nothing was edited."""
    assert old.path
    manifest = target.survey.marked(kubeyaml.as_received(old.wanted) if record.server_side else old.wanted)
    if not release.latest.made_by_us:
        ignored = [*ignored, *(("metadata", "labels", key) for key in (OWNER_KIND, OWNER_NAME))]
    comparison = comparing.compare(manifest, live, managers.helm_wrote_at(live), record, release, ignored)
    restorer = Restorer(target.cluster, old.path, server_side=record.server_side)
    try:
        remedy, taken = await restorer.remedy(comparison), await restorer.taken(comparison)
        changes, editors = remedy.changes, set(remedy.editors)
    except ApiError as error:  # Without the server's spelling, only what a person has written is sure to differ.
        if error.code in (0, 429):
            raise
        edited = [field for field in comparison.edits if field.managers - {HELM_MANAGER}]
        changes, taken = [Change(field.pointer, field.live, field.wanted) for field in edited], []
        editors = {manager for field in edited for manager in field.managers}
    known = {change.path for change in changes}
    added = [field for field in comparison.added_by_people if field.pointer not in known and _counts(field, ignored)]
    changes = changes + [Change(field.pointer, field.live, field.wanted) for field in taken + added]
    editors |= {manager for field in taken + added for manager in field.managers - {HELM_MANAGER}}
    return (target.redactor(drift_messages.edited(old.ref, changes, editors)) if changes else ""), changes


def outcome(edits: Sequence[Change], live: Object, result: Object) -> str:
    """The end of the sentence, for an upgrade."""
    written = [change.path for change in drift.changes(live, result)]
    undone = [edit for edit in edits if any(path[: len(edit.path)] == edit.path[: len(path)] for path in written)]
    if not undone:
        return "; the upgrade leaves that"
    return f"; the upgrade overwrites {'that' if len(undone) == len(edits) else 'some of that'}"


def _counts(added: Field, ignored: Sequence[Path]) -> bool:
    is_ignored = any(added.pointer[: len(path)] == path for path in ignored)
    return not (is_ignored or added.pointer[-1] == LAST_APPLIED)
