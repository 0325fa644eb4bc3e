"""A chart that makes its Secret anew at each render does not fill the redactor, and nothing is unmasked for it."""

import base64
import time

from tests.support.charts import chart, hook

SECRET = """\
apiVersion: v1
kind: Secret
metadata: {name: login}
stringData: {password: {{ randAlpha 24 }}, bulk: {{ randAlpha 70000 }}}
"""
POD = """\
apiVersion: v1
kind: Pod
metadata: {name: {{ .Values.pod }}}
spec:
  schedulerName: none
  restartPolicy: Never
  containers: [{name: app, image: "localhost/busybox:1", envFrom: [{secretRef: {name: login}}]}]
"""
FILES = chart(SECRET, POD, notes="{{ .Values.say }}")
WITH_A_HOOK = FILES | {"templates/hook.yaml": hook("pre-upgrade")}


def password(bundle):
    return base64.b64decode(bundle.get("Secret", "login")["data"]["password"]).decode()


def crash(bundle, pod, saying):
    ended = {"terminated": {"exitCode": 1, "reason": "Error", "message": saying}}
    container = {"name": "app", "image": "a", "imageID": "", "ready": False, "restartCount": 0, "state": ended}
    status = {"phase": "Failed", "containerStatuses": [container]}
    bundle.api.patch("Pod", pod, bundle.namespace, {"status": status}, "status")
    return bundle.wait("Healthy", "False", saying="exited with code 1")


def test_an_old_secret_is_forgotten_and_a_pod_that_may_still_print_it_is_not_quoted(bundle, controller):
    bundle.apply(FILES, values={"pod": "old"}).wait("Installed")
    first = password(bundle)
    for number in range(2, 12):
        bundle.apply(FILES, values={"pod": "old", "say": number}).wait("Installed")
    assert "its log says" not in crash(bundle, "old", f"cannot log in with {first}")
    assert first not in bundle.everything_said(controller)

    bundle.apply(WITH_A_HOOK, values={"pod": "new", "say": first}).running_hook()
    time.sleep(1)  # A pod's age is in whole seconds, and it must be made after this upgrade has let a revision go.
    bundle.end_hook()
    bundle.wait("ReleaseNotes", saying=first)
    assert "cannot log in with [redacted]" in crash(bundle, "new", f"cannot log in with {password(bundle)}")
