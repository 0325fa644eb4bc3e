"""Diagnosis beyond the list of faults: start-up, secrets, hooks, tests and causes that nobody listed."""

import pytest

from tests.support.charts import CONFIG, chart
from tests.support.faults import IDLE, create, deployment, job, unless_fixed
from tests.support.pods import Pod
from tests.support.waiting import eventually

WAITS_FOR_A_FILE = {"exec": {"command": ["cat", "/tmp/ready"]}, "periodSeconds": 1}


def said(api, bundle):
    return str([bundle.status(), bundle.events()]) + (api.sandbox.logs / "controller.log").read_text()


@pytest.mark.slow
def test_ordinary_start_up_is_never_a_fault(bundle):
    slow = deployment(f"sleep 3; touch /tmp/ready; {IDLE}", readinessProbe=WAITS_FOR_A_FILE)
    bundle.apply(chart(slow)).wait("Ready")
    assert "Progressing" in bundle.event_reasons()
    assert [each for each in bundle.events() if each["type"] == "Warning"] == []


def test_the_one_bad_workload_is_named_and_ready_comes_by_itself_after_the_timeout(api, bundle):
    late = deployment(name="agent", kind="DaemonSet", readinessProbe=WAITS_FOR_A_FILE)
    bundle.apply(chart(deployment(name="a"), late, deployment(name="z")), timeout="3s")
    saying = [f"DaemonSet {bundle.namespace}/agent: pod agent-", "can't open '/tmp/ready'"]
    bundle.wait("Ready", "False", "Unhealthy", saying)
    eventually(lambda: "Deployment" not in bundle.condition("Healthy")["message"])
    [pod] = api.list("Pod", bundle.namespace, labelSelector="app=agent")
    Pod(api, pod["metadata"]["name"], bundle.namespace).run("touch /tmp/ready")
    bundle.wait("Ready")
    assert bundle.revisions() == {1: "deployed"}


@pytest.mark.slow
def test_one_of_several_deployments_and_causes_that_nobody_listed(new_bundle):
    cases = {
        "RuntimeClass": deployment(pod={"runtimeClassName": "absent"}),
        "hostPath type check failed": deployment(
            pod={"volumes": [{"name": "v", "hostPath": {"path": "/absent", "type": "Socket"}}]},
            volumeMounts=[{"name": "v", "mountPath": "/v"}],
        ),
        "executable file not found": deployment(command=["absent"]),
        "will run as root": deployment(securityContext={"runAsNonRoot": True}),
        "Liveness probe failed": deployment(livenessProbe={**WAITS_FOR_A_FILE, "failureThreshold": 1}),
        "init container setup exited with code 7": deployment(
            pod={
                "initContainers": [{"name": "setup", "image": "localhost/busybox:1", "command": ["sh", "-c", "exit 7"]}]
            }
        ),
    }
    bundles = {cause: new_bundle().apply(chart(deployment(name="fine"), text)) for cause, text in cases.items()}
    for cause, bundle in bundles.items():
        print(bundle.wait("Ready", "False", "Unhealthy", [f"Deployment {bundle.namespace}/web: ", cause]))
        bundle.delete()


def test_a_log_is_shown_without_secrets_or_terminal_codes(api, bundle):
    create("Secret", "theirs", stringData={"PASSWORD": "correct-horse-battery"})(bundle)
    token = "cat /var/run/secrets/kubernetes.io/serviceaccount/token; echo"
    script = rf"{token}; printf '\033[31mfatal:\033[0m %s is wrong\033]0;title\007\n' $PASSWORD; exit 1"
    bundle.apply(chart(deployment(script, envFrom=[{"secretRef": {"name": "theirs"}}])))
    message = bundle.wait("Healthy", "False", saying="its log says: fatal: [redacted] is wrong")
    assert message.splitlines()[1:] == ["    [redacted]", "    fatal: [redacted] is wrong"]
    assert "correct-horse" not in said(api, bundle)
    bundle.delete()


def test_a_hooks_log_is_kept_although_the_chart_deletes_the_hook(bundle):
    bundle.apply(chart(job("echo step one; echo no luck; exit 4", hook="pre-install", kind="Pod")))
    bundle.wait("Ready", "False", "InstallFailed", ["Hook Pod ", "exited with code 4", "no luck"])
    bundle.apply(suspend=True).wait("Ready", "False", "Suspended")
    assert "    step one\n    no luck" in bundle.wait("HelmLog", "False")
    eventually(lambda: bundle.get("Pod", "migrate") is None)


def test_a_deletion_interrupts_a_hook_that_cannot_start(bundle):
    bundle.apply(chart(CONFIG, job("true", hook="post-install", image="localhost/absent:1")), timeout="1h")
    bundle.wait("Ready", "Unknown", saying="ErrImagePull")
    bundle.delete().gone()
    assert bundle.get("Job", "migrate") is None and bundle.get("ConfigMap", "settings") is None


def test_with_helm_wait_the_cause_shows_while_helm_waits(bundle):
    bundle.apply(chart(deployment(image="localhost/absent:1")), helm={"wait": True}, timeout="10s")
    bundle.wait("Ready", "Unknown", "Installing", "ErrImagePull")
    bundle.wait("Ready", "False", "InstallFailed", ["ErrImagePull", "Helm said: "])
    bundle.delete()


def test_the_charts_tests_run_once_and_a_failure_is_diagnosed(bundle):
    tests = unless_fixed(
        job("echo expected 200; exit 1", hook="test", kind="Pod"), job("true", hook="test", kind="Pod")
    )
    bundle.apply(chart(CONFIG, tests), helm={"test": True})
    bundle.wait("Ready", "False", "Unhealthy", ["Test Pod ", "expected 200"])
    bundle.apply(values={"fixed": True}).wait("Ready")
    bundle.wait("HelmLog", reason="Test")
    bundle.apply(interval="1h").wait("Ready")
    assert [each["action"] for each in bundle.status()["history"] if each["revision"] == 2] == ["Test", "Upgrade"]
