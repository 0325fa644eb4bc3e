"""Sets a live object beside the manifest of the deployed revision."""

from collections.abc import Sequence

from provisioner.api import drift
from provisioner.api.drift import Path
from provisioner.api.manifests import Ref
from provisioner.api.names import Object
from provisioner.api.release import Record, Release
from provisioner.api.repair import Comparison
from provisioner.api.spec import Drift
from provisioner.api.text import timestamp


def compare(
    manifest: Object, live: Object, written: str, record: Record, release: Release, ignored: Sequence[Path]
) -> Comparison:
    """`written` is when Helm itself last wrote the object."""
    created = live["metadata"]["creationTimestamp"]
    # A client-side patch removes what is null, so only an object that was never patched is sure to have it.
    with_nulls = record.server_side or (record.versions.revision == 1 and written <= created)
    # Helm's fields may be another revision's, if its record was deleted or a patch did not take it back.
    is_recent = written <= created or written <= timestamp(release.latest.modified)
    has_failed = any(revision.status == "failed" for revision in release.revisions)
    trusts_helm = is_recent and (record.server_side or not has_failed)
    return Comparison.of(drift.as_stored(manifest, with_nulls=with_nulls), live, ignored, trusts_helm=trusts_helm)


def ignored_paths(rules: Drift, ref: Ref) -> list[Path] | None:
    """The paths to leave alone, or None for the whole object."""
    matching = [rule for rule in rules.ignore if rule.kind in ("", ref.kind) and rule.name in ("", ref.name)]
    paths = [drift.parse_pointer(path) for rule in matching for path in rule.paths or [""]]
    paths += [("data", *path[1:]) for path in paths if ref.kind == "Secret" and path[:1] == ("stringData",)]
    return None if () in paths else paths
