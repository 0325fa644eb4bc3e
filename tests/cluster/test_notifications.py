"""The real controller tells real receivers on loopback."""

import re

import pytest

from provisioner.api.names import SYSTEM_NAMESPACE
from tests.support.charts import CONFIG, chart
from tests.support.receivers import Inbox
from tests.support.waiting import eventually

SHARED = "for-everyone"
FRAGILE = "{{ if .Values.bad }}{{ fail (print .Values.bad .Values.password) }}{{ end }}\n" + CONFIG


@pytest.fixture
def controller(process, api):
    yield process.ensure(flags=(f"--notify-secret={SHARED}", "--log-level=debug"))
    api.delete("Secret", SHARED, SYSTEM_NAMESPACE)


def secret(api, name, **keys):
    api.apply({"kind": "Secret", "metadata": {"name": name, "namespace": SYSTEM_NAMESPACE}, "stringData": keys})
    return {"secret": {"name": name}}


def told(bundle, *states):
    def check():
        assert sorted((entry["state"], entry.get("delivered", False)) for entry in bundle.status()["notified"]) == [
            *states
        ]
        return True

    eventually(lambda: "notified" in bundle.status() and check())


def complaints(bundle):
    return [event["message"] for event in bundle.events() if event["reason"] == "NotificationFailed"]


def problems(controller, bundle):
    return float(re.search(rf'notification_problems{{name="{bundle.name}"}} (.*)', controller.metrics())[1])


def test_a_failure_and_its_recovery_are_told_once_through_restarts_and_flapping(api, web, bundle, controller):
    ours, everyones = Inbox(web, "/hunter2-ours"), Inbox(web, "/hunter2-everyones")
    secret(api, SHARED, urls=f"{everyones.url}\n{ours.url}\n")
    notify = [secret(api, bundle.name, urls=f"\ufeff# ours\r\n{ours.url}\r\n")]
    values = secret(api, f"{bundle.name}-values", **{"values.yaml": "password: correct-horse"})
    bundle.apply(chart(FRAGILE), notify=notify, config={"valuesFrom": [values]}).wait("Ready")
    bundle.apply(suspend=True).wait("Ready", "False", "Suspended")

    bundle.apply(values={"bad": "boom <!channel> "}, suspend=False)
    failure = ours.wait(1)
    assert (failure["title"], failure["type"]) == (f"Bundle {bundle.name} failed", "failure")
    assert "boom" in failure["message"] and f"kubectl bundle logs {bundle.name}" in failure["message"]
    assert "[redacted]" in failure["message"] and not re.search("correct-horse|<!", failure["message"])
    told(bundle, ("Failed", True), ("Failed", True))

    controller.kill()
    api.delete("Secret", bundle.name, SYSTEM_NAMESPACE)
    secret(api, bundle.name, urls=ours.url)
    controller.start(**controller.settings)
    bundle.apply(values={"bad": "another cause"}).wait("Ready", "False", saying="another cause")
    bundle.apply(values={})
    assert ours.wait(2)["type"] == "success"
    told(bundle, ("Recovered", True), ("Recovered", True))

    for _ in range(2):
        bundle.apply(values={"bad": "again"}).wait("Ready", "False", "UpgradeFailed")
        bundle.apply(values={}).wait("Ready")
    bundle.delete().gone()
    for inbox in (ours, everyones):
        inbox.wait(4)
        assert [title.split(maxsplit=2)[2] for title in inbox.titles()] == [
            *("failed", "recovered", "failed", "was deleted")
        ]
    assert "hunter2" not in controller.text()


def test_bad_receivers_are_reported_and_hold_up_nothing(api, web, bundle, controller):
    sound, dead, hanging = Inbox(web, "/sound"), Inbox(web, "/hunter2", 503), Inbox(web, "/hunter2-hanging", None)
    secret(api, SHARED, url=sound.url)
    lines = [hanging.url, dead.url, "", "hunter2://x", sound.url, f"{dead.url} our team"]
    notify = [secret(api, bundle.name, urls="\n".join(lines)), {"secret": {"name": f"{bundle.name}-missing"}}]
    bundle.apply(chart(FRAGILE), {"bad": "boom"}, notify=notify)
    sound.wait(1)
    causes = [
        f'line 2 of the Secret "{bundle.name}": it answered 503',
        f'line 4 of the Secret "{bundle.name}": its scheme is unknown',
        f'"{bundle.name}-missing" does not exist in the namespace {SYSTEM_NAMESPACE}',
        f'"{SHARED}" has no key urls, only url;',
        f'line 6 of the Secret "{bundle.name}": other text follows',
    ]
    eventually(lambda: all(cause in str(complaints(bundle)) for cause in causes))
    assert problems(controller, bundle) >= 5
    assert re.search(r'provisioner_notifications_total{result="Failed"} [1-9]', controller.metrics())
    assert "hunter2" not in bundle.everything_said(controller)

    eventually(lambda: len(dead.tries) > 1 and hanging.tries)
    told(bundle, ("Failed", False), ("Failed", False), ("Failed", True))
    controller.stop()
    assert controller.process.returncode == 0
    dead.status = hanging.status = 200
    controller.start(**controller.settings)
    told(bundle, *[("Failed", True)] * 3)

    late = Inbox(web, "/late")
    secret(api, f"{bundle.name}-missing", urls=late.url)
    secret(api, SHARED, urls=late.url)
    secret(api, bundle.name, urls=sound.url)
    late.wait(1)
    eventually(lambda: problems(controller, bundle) == 0)
    told(bundle, *[("Failed", True)] * 2)
    assert [len(inbox.taken) for inbox in (sound, dead, hanging, late)] == [1, 1, 1, 1]


def test_a_failing_deletion_is_told_and_so_is_its_end(api, web, bundle, controller):
    secret(api, SHARED, urls=(inbox := Inbox(web, "/hook")).url)
    refused = "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: Not_Valid, annotations: {helm.sh/hook: pre-delete}}"
    bundle.apply(chart(CONFIG, refused)).wait("Ready")
    bundle.delete()
    assert "Not_Valid" in inbox.wait(1)["message"]
    api.patch("BundleDeployment", bundle.name, "", {"spec": {"deletionPolicy": "Orphan"}})
    inbox.wait(2)
    assert inbox.titles() == [f"The deletion of bundle {bundle.name} failed", f"Bundle {bundle.name} was deleted"]
