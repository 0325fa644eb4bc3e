"""The job that uninstalls a release."""

from dataclasses import replace

from provisioner.api.deletion import Occasion
from provisioner.api.release import Release, Versions
from provisioner.api.spec import Spec
from provisioner.helm.command import Helm, HelmCommand
from provisioner.reconcile.release.deleter import Deleter
from provisioner.reconcile.release.hooks import will_wait
from provisioner.reconcile.release.job import Job
from provisioner.reconcile.target import Target

_ADVICE = "; set spec.helm.disableHooks to skip the hooks, or spec.deletionPolicy: Orphan to keep the release"


async def job(release: Release, spec: Spec, target: Target, deleter: Deleter, helm: Helm) -> Job:
    record = await target.record(release.latest)

    async def run(command: HelmCommand) -> None:
        await target.forget_unserved(release.latest, record, fresh=True)  # The inventory still has those objects.
        await command.remove(target.release_name, spec)

    versions = replace(record.versions if record else Versions(), helm_version=helm.version)
    hooks = record.hooks if record and not spec.helm.disable_hooks else ()
    # With `helm.wait`, Helm would wait for a finalizer in silence. Only a hook that comes afterwards needs that.
    guard = deleter.guard(Occasion.UNINSTALLED, hides_held=not any("post-delete" in hook.events for hook in hooks))
    waits = will_wait("Uninstall", spec, hooks)
    return Job("Uninstall", versions, "uninstall", run, guard, advice=_ADVICE, will_wait=waits, deleter=deleter)
