"""Reads and stores `status.adoption`. Readers get a copy, which they change and then save."""

from provisioner.api.adoption import Progress
from provisioner.api.bundle_status import BundleStatus
from provisioner.reconcile.journal import Journal
from provisioner.reconcile.results import AdoptionNoted


def recorded(status: BundleStatus) -> Progress | None:
    return status.adoption.model_copy(deep=True) if status.adoption else None


def unfinished(status: BundleStatus) -> Progress | None:
    return recorded(status) if status.adoption and status.adoption.phase != "Complete" else None


async def save(progress: Progress, journal: Journal) -> None:
    await journal.checkpoint(AdoptionNoted(progress.model_copy(deep=True)))
