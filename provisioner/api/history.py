"""`status.history`: retries fold into one entry, and an entry learns what became of its revision."""

from provisioner.api.bundle_status import HistoryEntry, RevisionHealth
from provisioner.api.names import Object
from provisioner.api.status import HISTORY_LENGTH
from provisioner.api.text import first_line, keep_head

History = tuple[HistoryEntry, ...]

_MAKE_REVISIONS = ("Install", "Upgrade", "Rollback")
_SHORT_HASH = 12
ON_REQUEST = "requested rollback"  # The start of the trigger of a user's rollback.


def added(history: History, entry: HistoryEntry, *, is_retry: bool) -> History:
    """`is_retry` says that nothing has changed since the last action."""
    last = history[0] if history else None
    if last and is_retry and (last.action, last.result, entry.result) == (entry.action, "Failed", "Failed"):
        folded = {"attempts": last.attempts + 1, "first_time": last.first_time or last.time, "trigger": last.trigger}
        return entry.model_copy(update=folded), *history[1:]
    if entry.action in (*_MAKE_REVISIONS, "Uninstall") and entry.result == "Succeeded":
        history = tuple(_replaced(earlier) for earlier in history)
        entry = entry.model_copy(update={"health": "Progressing" if entry.action in _MAKE_REVISIONS else None})
    return (entry, *history)[:HISTORY_LENGTH]


def with_health(history: History, revision: int, problem: str | None) -> History:
    """Note that the revision is healthy, or else why it is not. The problem must already be redacted."""
    index, entry = next(((index, entry) for index, entry in enumerate(history) if entry.health), (0, None))
    if entry is None or entry.revision != revision:  # A person made it, or a release that did not record health.
        return history
    was_healthy = entry.health in ("Healthy", "Degraded")
    health: RevisionHealth = "Healthy" if problem is None else "Degraded" if was_healthy else "NeverHealthy"
    fields = {"health": health, "health_message": keep_head(first_line(problem or ""), 256)}
    return *history[:index], entry.model_copy(update=fields), *history[index + 1 :]


def last_deployment(history: History) -> HistoryEntry | None:
    return next((entry for entry in history if entry.action in ("Install", "Upgrade")), None)


def of_revision(history: History, revision: int) -> HistoryEntry | None:
    return next((entry for entry in history if entry.revision == revision and entry.action in _MAKE_REVISIONS), None)


def follows_a_hold(history: History) -> bool:
    last = next((entry for entry in history if entry.action in _MAKE_REVISIONS), None)
    return last is not None and last.trigger.startswith(ON_REQUEST)


def source_name(resolved: Object) -> str:
    """What a person knows `status.resolvedSource` by."""
    pinned = resolved.get(resolved.get("type", ""), {})
    match resolved.get("type"):
        case "git":
            return f"commit {pinned['ref']['commit'][:_SHORT_HASH]}"
        case "helm":
            return f"version {pinned['version']}"
        case "image":
            return f"image {_short(pinned['ref'])}"
    return f"files {_short(resolved['digest'])}" if "digest" in resolved else ""


def _short(digest: str) -> str:
    return digest.rpartition(":")[2][:_SHORT_HASH]


def _replaced(entry: HistoryEntry) -> HistoryEntry:
    if entry.health != "Progressing":
        return entry
    return entry.model_copy(update={"health": "NeverHealthy", "health_message": "It was replaced while starting"})
