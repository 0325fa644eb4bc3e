"""The Events that a change of the status, or an action, calls for. It is pure."""

from dataclasses import dataclass

from provisioner.api import warnings
from provisioner.api.bundle_status import BundleStatus, Rollback
from provisioner.api.readiness import conditions_in
from provisioner.api.resolved_source import VERIFY_FIELD
from provisioner.api.status import AT_REST, DRIFTED, IN_PROGRESS, INSTALLED, READY, UNPACKED, WARNING, Condition
from provisioner.reconcile import results as found
from provisioner.reconcile.report import Subject, installed_message


@dataclass(frozen=True)
class Notice:
    """An Event and a log line. Its message is safe to show."""

    reason: str
    message: str
    warning: bool = False


def notices(before: BundleStatus, after: BundleStatus) -> list[Notice]:
    old, new, changes = conditions_in(before), conditions_in(after), []
    drift, old_drift = new.get(DRIFTED), old.get(DRIFTED)
    if drift and not (old_drift and (old_drift.reason, old_drift.message) == (drift.reason, drift.message)):
        changes.append(Notice(drift.reason, drift.message, warning=True))
    if warning := new.get(WARNING):
        known = old[WARNING].message.splitlines() if WARNING in old else []
        if news := [line for line in warning.message.splitlines() if line not in known]:
            changes.append(Notice(warning.reason, warnings.summary("\n".join(news)), warning=True))
    ready, old_ready = new[READY], old.get(READY)
    is_new_plan = after.plan and before.plan and after.plan.id != before.plan.id
    if is_new_plan or not (old_ready and (old_ready.status, old_ready.reason) == (ready.status, ready.reason)):
        has_failed = not ready.status and ready.reason not in (*IN_PROGRESS, *AT_REST)
        changes.append(Notice(ready.reason, ready.message, warning=has_failed))
    source = _signature_notice(old.get(UNPACKED), new.get(UNPACKED), changes) or _source_notice(
        old.get(UNPACKED), new.get(UNPACKED), ready, old_ready
    )
    return [source, *changes] if source else changes


def _signature_notice(old: Condition | None, new: Condition | None, others: list[Notice]) -> Notice | None:
    """Each new refusal, also during an outage or after another one."""
    if not (new and new.message.startswith(VERIFY_FIELD)) or (old and old.message == new.message):
        return None
    if any(notice.reason == new.reason for notice in others):
        return None
    return Notice(
        new.reason, f"The source is not verified, so nothing is installed from it. {new.message}", warning=True
    )


def _source_notice(
    old: Condition | None, new: Condition | None, ready: Condition, old_ready: Condition | None
) -> Notice | None:
    """An outage leaves an installed bundle ready, so `Ready` does not announce it."""
    if new is None or (old and old.status == new.status):
        return None
    if new.status is False and ready.reason != new.reason:
        return Notice(new.reason, f"The source cannot be fetched; what is installed stays. {new.message}", warning=True)
    if new.status and old and old.status is False and old_ready and old_ready.reason != old.reason:
        return Notice(new.reason, f"The source can be fetched again. {new.message}")
    return None


def action_notice(action: found.Performed, status: BundleStatus, subject: Subject) -> Notice:
    if action.cause is not None:
        has_own_words = action.verb in ("Rollback", "Test")
        message = subject.redact(action.cause) if has_own_words else conditions_in(status)[INSTALLED].message
        return Notice(f"{action.verb}Failed", message, warning=True)
    way_back = status.hold or status.rollback or Rollback()
    message = {
        "Rollback": f"Rolled back to revision {way_back.to_revision}: {action.versions}",
        "Uninstall": f"Uninstalled {action.versions}",
        "Test": f"Tested {action.versions}",
    }.get(action.verb, installed_message(subject.name, action.versions))
    return Notice(f"{action.verb}Succeeded", message)
