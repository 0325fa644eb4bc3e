"""The annotation that asks for another try at once."""

from provisioner.api.bundle_status import BundleStatus
from provisioner.api.names import RETRY
from provisioner.api.spec import Bundle
from provisioner.reconcile.release.execute import Executor
from provisioner.reconcile.results import Completed, Result, RollbackNoted
from provisioner.sources.follower import Follower


def is_retry_asked(bundle: Bundle, status: BundleStatus) -> bool:
    return bundle.annotations.get(RETRY, "") not in ("", status.last_retry)


class RetryState:
    def __init__(self, follower: Follower, executor: Executor) -> None:
        self._follower = follower
        self._executor = executor
        self._heeded = ""

    def heed(self, bundle: Bundle, status: BundleStatus) -> Result:
        """For a new request, drop whatever would make the bundle wait."""
        if self._executor.take_recovery() and status.rollback:  # The spec was not to blame.
            return RollbackNoted(None)
        if not is_retry_asked(bundle, status) or bundle.annotations[RETRY] == self._heeded:
            return Result()
        self._heeded = bundle.annotations[RETRY]
        self._executor.forget_failure()
        self._follower.invalidate()
        return RollbackNoted(None)

    def completed(self, bundle: Bundle) -> Completed:
        """A request is answered once the source has been looked at, since only then was there a try."""
        has_tried = self._follower.settled or bundle.deleting or bundle.spec.suspend
        return Completed(bundle.annotations.get(RETRY, "") if has_tried else "")
