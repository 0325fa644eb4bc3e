"""Begins and ends the hold of a user's rollback. `Converger.go_back` then makes the release follow it."""

from dataclasses import replace

from provisioner.api import hold
from provisioner.api.bundle_status import BundleStatus, Hold, RollbackAnswer
from provisioner.api.errors import ProvisionerError
from provisioner.api.names import ROLLBACK
from provisioner.api.release import Release
from provisioner.api.spec import Bundle
from provisioner.reconcile.journal import Journal
from provisioner.reconcile.notices import Notice
from provisioner.reconcile.results import HoldNoted
from provisioner.reconcile.target import Target


async def update(bundle: Bundle, target: Target, journal: Journal) -> bool:
    """Return whether a hold has just ended. A change is stored before Helm runs, so that a restart cannot lose it."""
    status, text = journal.status, bundle.annotations.get(ROLLBACK)
    before = status.hold or target.inventory.current.hold  # A restored bundle has no status.
    held = before if before and before.spec_digest == hold.spec_digest(bundle.spec) else None
    answer = status.last_rollback
    if text is not None and not (answer and answer.request == text[: RollbackAnswer.LONGEST]):
        answer = RollbackAnswer(request=text[: RollbackAnswer.LONGEST])
        release = await target.release(fresh=True)
        try:
            held = _granted(text, bundle, release, status.model_copy(update={"hold": status.hold and held}))
        except ProvisionerError as error:
            answer = answer.model_copy(update={"refusal": str(error)})
    await target.inventory.store(replace(target.inventory.current, hold=held))
    if (held, answer) != (status.hold, status.last_rollback):
        journal.add(HoldNoted(held, answer))
        if held != status.hold:
            await journal.write()
    if has_ended := before is not None and held is None:
        await journal.announce(Notice("Resumed", "The hold of the rollback has ended, so the spec is followed again"))
    return has_ended


def _granted(text: str, bundle: Bundle, release: Release | None, status: BundleStatus) -> Hold | None:
    request = hold.Request.from_text(text)
    if request.resume:
        return None
    if request.generation != bundle.generation:
        raise ProvisionerError("The spec has changed since the rollback was asked for; ask again if you still want it.")
    number = hold.choose(request.revision, release, status)
    assert release
    return Hold(
        to_revision=number,
        from_revision=release.latest.number,
        generation=bundle.generation,
        spec_digest=hold.spec_digest(bundle.spec),
        time=request.time[:40],
    )
