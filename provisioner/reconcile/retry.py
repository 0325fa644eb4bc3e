"""The annotations that ask for another try, or only for a look at the source, at once."""

import re

from provisioner.api.bundle_status import BundleStatus
from provisioner.api.names import REFRESH, RETRY
from provisioner.api.spec import Bundle
from provisioner.reconcile.release.execute import Executor
from provisioner.reconcile.results import Completed, Result, RollbackNoted, SourcePassed
from provisioner.sources.follower import Follower


def is_retry_asked(bundle: Bundle, status: BundleStatus) -> bool:
    return bundle.annotations.get(RETRY, "") not in ("", status.last_retry)


class RetryState:
    def __init__(self, follower: Follower, executor: Executor) -> None:
        self._follower = follower
        self._executor = executor
        self._heeded = self._refreshed = ""

    def heed(self, bundle: Bundle, status: BundleStatus) -> Result:
        """For a new request, drop whatever would make the bundle wait."""
        if (refresh := bundle.annotations.get(REFRESH, "")) not in ("", status.last_refresh, self._refreshed):
            self._refreshed = refresh
            self._follower.refresh()
        if self._executor.take_recovery() and status.rollback:  # The spec was not to blame.
            return RollbackNoted(None)
        if not is_retry_asked(bundle, status) or bundle.annotations[RETRY] == self._heeded:
            return Result()
        self._heeded = bundle.annotations[RETRY]
        self.begin_anew()
        return RollbackNoted(None)

    def begin_anew(self) -> None:
        self._executor.forget_failure()
        self._follower.refresh()

    def look_back(self, bundle: Bundle, status: BundleStatus) -> Result:
        """A request for a look may end with the commit that someone waits for."""
        request = bundle.annotations.get(REFRESH, "")
        found = re.search(r" ([0-9a-f]{7,64})$", request) if request != status.last_refresh else None
        seen = (earlier.revision for earlier in status.earlier_sources if earlier.generation == bundle.generation)
        digits = found[1] if found and not any(revision.startswith(found[1]) for revision in seen) else ""
        passed = self._follower.passed(digits)
        return SourcePassed(passed.commit, passed.digest) if passed else Result()

    def completed(self, bundle: Bundle) -> Completed:
        """A request is answered once the source has been looked at, since only then was there a try."""
        has_tried = self._follower.settled or bundle.deleting or bundle.spec.suspend
        retry, refresh = (bundle.annotations.get(key, "") if has_tried else "" for key in (RETRY, REFRESH))
        return Completed(retry, refresh)
