"""Reads and stores `status.adoption`. Readers get a copy, which they change and then save."""

from dataclasses import replace

from provisioner.api.adoption import Entry, Progress
from provisioner.api.bundle_status import BundleStatus
from provisioner.api.inventory import Listing
from provisioner.reconcile.journal import Journal
from provisioner.reconcile.results import AdoptionNoted
from provisioner.reconcile.target import Target


def recorded(status: BundleStatus) -> Progress | None:
    return status.adoption.model_copy(deep=True) if status.adoption else None


def unfinished(status: BundleStatus) -> Progress | None:
    return recorded(status) if status.adoption and status.adoption.phase != "Complete" else None


async def save(progress: Progress, target: Target, journal: Journal) -> None:
    """The inventory has a copy, for the case that the status is lost."""
    progress = progress.model_copy(deep=True)
    await target.inventory.store(replace(target.inventory.current, adoption=progress))
    await journal.checkpoint(AdoptionNoted(progress))


async def assumed(objects: Listing, target: Target, *, is_new_release: bool) -> Progress:
    """With nothing left to say how far an adoption had come, any of the objects may have been there before."""
    entries = [Entry.of(ref, "", marked=is_new_release) for ref in await target.survey.placed(objects)]
    return Progress(phase="Adopting", release="New" if is_new_release else "MadeByHand", adopted=entries)
