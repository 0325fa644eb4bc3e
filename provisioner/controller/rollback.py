"""`onFailure: Rollback`: go back once, and stay there until there is something new to try.

`status.rollback` is written before Helm runs, so a restart neither repeats the upgrade nor skips the rollback.
"""

import time
from dataclasses import replace

from provisioner.api.names import OWNER_NAME, Object
from provisioner.api.release import HELM_VERSION, REVISION, Release, Revision
from provisioner.api.status import HEALTHY, INSTALLED
from provisioner.api.text import first_line, keep_head
from provisioner.controller import prune
from provisioner.controller.action import HelmAction
from provisioner.controller.run import Run


async def begin(run: Run, digest: str) -> None:
    """Call it when the latest revision has failed, and Installed or Healthy says why."""
    release = await run.release() if run.spec.on_failure == "Rollback" else None
    target = release and _target(release, run.status.fields.get("lastHealthyRevision"))
    failure = next((each for each in map(run.status.get, (INSTALLED, HEALTHY)) if each and not each.status), None)
    if release and target and failure:
        await prune.note_kinds(run, release.latest)
        run.status.fields["rollback"] = {
            "digest": digest,
            "generation": run.bundle.generation,
            "failedRevision": release.latest.number,
            "toRevision": target.number,
            "cause": keep_head(first_line(failure.message), 800),
        }
        await run.write_status()
        await holds(run, digest)


async def holds(run: Run, digest: str) -> bool:
    """Finish and report a rollback of this spec. False means that there is none."""
    state = run.status.fields.get("rollback")
    release = state and await run.release()
    if not state or not release:
        run.status.fields.pop("rollback", None)
        return False
    outdated = (state["digest"], state["generation"]) != (digest, run.bundle.generation)
    if release.latest.status == "pending-rollback" and release.latest.number > state["failedRevision"]:
        await run.records.unlock(release.latest)  # It is ours, although Helm gave it the old revision's labels.
        release = await run.release(fresh=True) or release
    if outdated:
        del run.status.fields["rollback"]
        return False
    problem = None
    if not (release.latest.status == "deployed" and release.latest.number > state["failedRevision"]):
        if remaining := run.memory.action_backoff.remaining(time.monotonic(), "rollback"):
            run.come_back_in(remaining)
            return True
        problem = await _roll_back(run, release, state)
    outcome = f"The rollback to revision {state['toRevision']} failed: {problem}" if problem else ""
    outcome = (
        outcome or f"Rolled back to revision {state['toRevision']}; change the spec, or run `kubectl bundle retry`"
    )
    run.status.set(INSTALLED, False, "UpgradeFailed", public=f"{state['cause']}. {outcome}")
    return True


def _target(release: Release, last_healthy: int | None) -> Revision | None:
    good = [each for each in release.revisions[:-1] if each.status in ("deployed", "superseded")]
    if release.latest.status == "deployed" and not last_healthy:  # Nothing earlier is known to be better.
        return None
    deployed = release.deployed if release.deployed in good else None
    return next((each for each in good if each.number == last_healthy), deployed)


async def _roll_back(run: Run, release: Release, state: Object) -> str | None:
    target = await run.records.read(state["toRevision"])
    if target is None:
        return "its record is gone; raise spec.helm.historyLimit"
    run.memory.learn(target)
    failed, kept = await run.record(release.latest), {(each.kind, each.name) for each in target.objects}
    # Helm would delete what only the failed revision has, even a volume.
    if spared := {
        each for each in (failed.objects if failed else ()) if each.holds_data and (each.kind, each.name) not in kept
    }:
        await run.records.forget(release.latest, spared.__contains__)

    versions = replace(target.versions, revision=release.latest.number + 1, helm_version=run.tools.helm.version)
    action = HelmAction(run, "Rollback", versions)
    async with action.turn(retrying=True):  # The failure stays in view.
        problem = await action.perform(lambda helm: helm.roll_back(run.name, run.spec, state["toRevision"]))
    run.status.add_history("Rollback", versions, problem, time.time())
    after = await run.release(fresh=True)
    if after and after.latest.number == versions.revision:
        await run.records.label(
            after.latest, {OWNER_NAME: run.name, REVISION: str(versions.revision), HELM_VERSION: versions.helm_version}
        )
        await run.release(fresh=True)
    if problem:
        run.come_back_in(run.memory.action_backoff.failed(time.monotonic(), "rollback"))
        await run.announce("RollbackFailed", problem, warning=True)
    else:
        run.memory.action_backoff.reset()
        if run.status.fields.get("lastHealthyRevision") == state["toRevision"]:
            run.status.fields["lastHealthyRevision"] = (
                versions.revision
            )  # The same content, and not about to be pruned.
        await run.announce("RollbackSucceeded", f"Rolled back to revision {state['toRevision']}: {versions}")
    return problem
