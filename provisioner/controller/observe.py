"""Step: report on the deployed revision. Sets status.release, ReleaseNotes and Healthy."""

import time

from provisioner.api.manifests import Ref
from provisioner.api.release import Record
from provisioner.api.spec import format_duration
from provisioner.api.status import HEALTHY, INSTALLED, RELEASE_NOTES, false_since
from provisioner.api.text import plural
from provisioner.cluster import health
from provisioner.cluster.health import State, Verdict
from provisioner.controller.run import Run


async def observe(run: Run) -> None:
    release = await run.release()
    record = await run.record(release.deployed) if release and release.is_ours and release.deployed else None
    if record:
        run.status.fields["release"] = record.versions.fields()
    else:
        run.status.fields.pop("release", None)
    _report_notes(run, record)

    installed = run.status.get(INSTALLED)
    if record and installed and installed.status:
        await _report_health(run, record)
    elif installed and installed.status is not None:
        run.status.set(HEALTHY, False, "InstallationStatusFalse", public="This spec is not installed; see Ready")
    else:
        run.status.set(HEALTHY, None, "Progressing", public="Waiting for the installation")


def _report_notes(run: Run, record: Record | None) -> None:
    if run.spec.hide_notes:
        run.status.set(RELEASE_NOTES, False, "Hidden", public="spec.hideNotes is true; use `helm get notes`")
    elif record and record.notes.strip():
        run.status.set(RELEASE_NOTES, True, "Rendered", record.notes)
    else:
        run.status.set(
            RELEASE_NOTES,
            False,
            "NoNotes",
            public="The chart has no notes" if record else "Nothing is deployed",
        )


async def _report_health(run: Run, record: Record) -> None:
    verdicts = [await _check(run, ref) for ref in record.objects if health.has_health(ref)]
    faults = sorted((each for each in verdicts if each[1].state), key=lambda each: -each[1].state)
    if not faults:
        message = f"{plural(len(verdicts), 'workload')} healthy" if verdicts else "There are no workloads to check"
        run.status.set(HEALTHY, True, "Healthy", public=message)
        return
    lines = [f"{ref}: {verdict.detail}" for ref, verdict in faults]
    now = time.time()
    remaining = max(record.deployed_at, false_since(run.stored, HEALTHY) or now) + run.spec.timeout - now
    failed = faults[0][1].state is State.UNHEALTHY
    if not failed and remaining <= 0:
        lines[0] += f" after {format_duration(run.spec.timeout)} (spec.timeout)"
    elif not failed:
        run.come_back_in(remaining)
    run.status.set(HEALTHY, False, "Unhealthy" if failed or remaining <= 0 else "Progressing", "\n".join(lines))


async def _check(run: Run, ref: Ref) -> tuple[Ref, Verdict]:
    resource = await run.tools.discovery.find(ref.api_version, ref.kind)
    if resource is None:
        return ref, Verdict(State.UNHEALTHY, f"the cluster no longer serves {ref.api_version} {ref.kind}")
    run.tools.watch_installed(resource)
    ref = resource.place(ref, run.spec.install_namespace)
    return ref, health.judge(ref, await run.cluster.get(resource.path(ref.namespace, ref.name)))
