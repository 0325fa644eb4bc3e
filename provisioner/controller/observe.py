"""Step: report on the deployed revision. Sets status.release, ReleaseNotes and Healthy."""

from provisioner.api.release import DIGEST, Record
from provisioner.api.spec import format_duration
from provisioner.api.status import HEALTHY, INSTALLED, RELEASE_NOTES, false_since
from provisioner.api.text import plural
from provisioner.cluster import health
from provisioner.cluster.diagnosis import report
from provisioner.cluster.diagnosis.examiner import Examiner
from provisioner.cluster.health import State
from provisioner.controller import rollback, verify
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
    if release and record and installed and installed.status:
        failed = await _check_health(run, record)
        never_healthy = run.status.fields.get("lastHealthyRevision") != record.versions.revision
        if failed and never_healthy and run.status.is_true(INSTALLED) and release.latest.made_by_us:
            await rollback.begin(run, release.latest.labels[DIGEST])
            if "rollback" in run.status.fields:
                await observe(run)
        return
    run.tools.clues.drop(run.name)
    if installed and installed.status is not None:
        run.status.set(HEALTHY, False, "InstallationStatusFalse", public="This spec is not installed; see Ready")
    else:
        run.status.set(HEALTHY, None, "Progressing", public="Waiting for the installation")


def _report_notes(run: Run, record: Record | None) -> None:
    if run.spec.hide_notes:
        run.status.set(RELEASE_NOTES, False, "Hidden", public="spec.hideNotes is true; use `helm get notes`")
    elif record and record.notes.strip():
        run.status.set(RELEASE_NOTES, True, "Rendered", record.notes)
    else:
        why = "The chart has no notes" if record else "Nothing is deployed"
        run.status.set(RELEASE_NOTES, False, "NoNotes", public=why)


async def _check_health(run: Run, record: Record) -> bool:
    """Set Healthy, and return whether this revision has had its chance and failed."""
    examiner, before = Examiner(run.cluster, run.tools.discovery, run.memory.redactor), run.status.get(HEALTHY)
    suspicious = before is not None and before.reason == "Unhealthy"
    findings = []
    for ref in filter(health.has_health, record.objects):
        if resource := await run.tools.discovery.find(ref.api_version, ref.kind):
            run.tools.installed.watch(resource)
        ref, path = await run.tools.discovery.locate(ref, run.spec.install_namespace)
        if path and path in run.reads:
            findings.append(await examiner.follow(ref, run.reads.pop(path), deep=suspicious))
        else:
            findings.append(await examiner.examine(ref, run.spec.install_namespace, deep=suspicious))
    run.tools.clues.follow(run.name, findings, run.wake())
    if (delay := report.next_look(findings, examiner.now)) is not None:
        run.come_back_in(delay)

    lines = report.lines(findings, examiner.now)
    if not lines:
        if not await verify.tests_pass(run, record):
            return not run.superseded
        message = f"{plural(len(findings), 'workload')} healthy" if findings else "There are no workloads to check"
        run.status.set(HEALTHY, True, "Healthy", public=message)
        run.status.fields["lastHealthyRevision"] = record.versions.revision
        return False
    first, newline, rest = (await run.memory.wording.message(lines, examiner.excerpts)).partition("\n")
    since = max(record.deployed_at, false_since(run.stored, HEALTHY) or examiner.now)
    remaining, failed = since + run.spec.timeout - examiner.now, lines[0].state is State.UNHEALTHY
    if remaining > 0:
        run.come_back_in(remaining)
    elif not failed:
        first += f" after {format_duration(run.spec.timeout)} (spec.timeout)"
    if examiner.refusals:
        first += f"; cannot look deeper: {examiner.refusals[0]}"
    run.status.set(HEALTHY, False, "Unhealthy" if failed or remaining <= 0 else "Progressing", first + newline + rest)
    return remaining <= 0
