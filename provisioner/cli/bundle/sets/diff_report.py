"""What `set diff` prints. Clusters with the same change share one diff."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence

from provisioner.api.names import Object
from provisioner.api.text import plural, some_of
from provisioner.cli.bundle.diff import show_lines
from provisioner.cli.bundle.session import Session
from provisioner.cli.bundle.sets.preview import ClusterPreview, SetPreview

_MOST_DIFFS, _MOST_NAMES = 10, 8


def as_json(found: SetPreview) -> Object:
    clusters = [
        {
            "name": cluster.name,
            "stage": cluster.stage,
            "differs": cluster.differs,
            "changes": [change.as_json() for change in cluster.changes],
            "removals": cluster.removals,
            "refusal": cluster.refusal,
            "note": cluster.note,
        }
        for cluster in found.clusters
    ]
    report = {"name": found.name, "fields": found.fields, "clusters": clusters, "notes": found.notes}
    return report | ({"error": found.error} if found.error else {})


def show(session: Session, found: SetPreview, *, in_full: bool) -> None:
    def names(clusters: Sequence[str]) -> str:
        return some_of(clusters, len(clusters) if in_full else _MOST_NAMES)

    for refusal, clusters in _grouped(found, lambda cluster: filter(None, [cluster.refusal])):
        session.error(f"{found.name}: {names(clusters)}: {refusal}")
    if found.error:
        session.error(f"{found.name}: {found.error}")
    if found.error or session.as_json:
        return
    diffs = _grouped(found, lambda cluster: ("\n".join(change.lines) for change in cluster.changes))
    for text, clusters in diffs[: None if in_full else _MOST_DIFFS]:
        session.out.line((f"# {found.name}: in {names(clusters)}", "bold"))
        show_lines(session.out, text.split("\n"))
    if not in_full and diffs[_MOST_DIFFS:]:
        session.out.line(f"# {found.name}: and {plural(len(diffs) - _MOST_DIFFS, 'other diff')} (--all)")
    for bundle, clusters in _grouped(found, lambda cluster: cluster.removals):
        session.out.line((f"# {found.name}: {bundle} would be uninstalled from {names(clusters)}", "bold red"))
    remarks = _grouped(found, lambda cluster: filter(None, [cluster.note]))
    for note in [*found.notes, *(f"{names(clusters)}: {remark}" for remark, clusters in remarks)]:
        session.note(f"{found.name}: {note}")
    session.note(f"{found.name}: {_summary(found, names)}")


def _grouped(found: SetPreview, texts: Callable[[ClusterPreview], Iterable[str]]) -> list[tuple[str, list[str]]]:
    groups: defaultdict[str, list[str]] = defaultdict(list)
    for cluster in found.clusters:
        for text in texts(cluster):
            groups[text].append(cluster.name)
    return list(groups.items())


def _summary(found: SetPreview, names: Callable[[Sequence[str]], str]) -> str:
    stages = _grouped(found, lambda cluster: [cluster.stage] if cluster.differs else [])
    if not stages:
        own = f" The set changes in {', '.join(f'spec.{key}' for key in found.fields)}." if found.fields else ""
        return f"No cluster would change.{own}" if found.fields or found.is_refused else "No changes."
    order = "; then ".join(f"{names(clusters)} ({stage})" for stage, clusters in stages if stage)
    count = sum(len(clusters) for _, clusters in stages)
    return f"{count} of {plural(len(found.clusters), 'cluster')} would change{f': {order}' if order else ''}."
