"""The warnings that rest on what a kubelet does."""

import json

from tests.support import charts, faults
from tests.support.references import cron_job, env_from, lines, thing, wait_for
from tests.support.waiting import eventually


def test_a_failed_run_is_named_with_its_log_and_old_settings_until_the_pods_restart(api, bundle):
    script = faults.container(script="echo 'ERROR: no such table: orders'; exit 3")
    nightly = cron_job("nightly", script, schedulerName="default-scheduler")
    web = faults.deployment(**env_from("secret", "login", "password"))

    def install(password):
        login = thing("Secret", "login", stringData={"password": password})
        bundle.apply(charts.chart(json.dumps(login), json.dumps(nightly), web)).wait("Ready")

    install("first-password")
    assert lines(bundle) == []
    api.kubectl("create", "job", "first", "--from=cronjob/nightly", "--namespace", bundle.namespace)
    install("second-password")
    wait_for(bundle, "its last Job first failed", "no such table: orders", "old content of Secret login")

    api.kubectl("rollout", "restart", "deployment/web", "--namespace", bundle.namespace)
    eventually(lambda: [line.partition(":")[0] for line in lines(bundle)] == ["CronJob nightly"])
