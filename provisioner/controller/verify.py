"""`helm.test`: run the chart's tests once for each revision, when its objects are healthy."""

import time
from dataclasses import replace

from provisioner.api.release import Record
from provisioner.api.status import HEALTHY
from provisioner.controller.action import HelmAction
from provisioner.controller.run import Run


async def tests_pass(run: Run, record: Record) -> bool:
    """If they do not, Healthy says why."""
    if run.spec.suspend or not run.spec.helm.test or not any("test" in each.events for each in record.hooks):
        return True
    revision, backoff = record.versions.revision, run.memory.action_backoff
    last = (run.status.fields.get("history") or [{}])[0]
    if (last.get("action"), last.get("revision"), last.get("result")) == ("Test", revision, "Succeeded"):
        return True
    attempt = (run.bundle.generation, "test", revision)
    if remaining := backoff.remaining(time.monotonic(), attempt):
        run.come_back_in(remaining)
        run.status.set(HEALTHY, False, "Unhealthy", run.memory.test_failure)
        return False

    versions = replace(record.versions, helm_version=run.tools.helm.version)
    action = HelmAction(run, "Test", versions)
    async with action.turn(retrying=backoff.has_failed(attempt)):
        cause = await action.perform(lambda helm: helm.run_tests(run.name, run.spec))
    run.status.add_history("Test", versions, cause, time.time())
    await run.release(fresh=True)
    await run.announce("TestFailed" if cause else "TestSucceeded", cause or f"Tested {versions}", warning=bool(cause))
    if cause:
        run.memory.test_failure = cause
        run.come_back_in(backoff.failed(time.monotonic(), attempt))
        run.status.set(HEALTHY, False, "Unhealthy", cause)
    return not cause
