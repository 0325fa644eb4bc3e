"""`cpu-driver webhook` as a process on loopback."""

import json
import shutil
import subprocess
import sys

import pytest
import requests

from provisioner.sandbox.pki import Authority
from provisioner.sandbox.services import free_ports
from tests.support.pods import claim_body
from tests.support.waiting import eventually


def review(body):
    request = {"uid": "u", "object": body}
    return json.dumps({"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "request": request})


class Webhook:
    def __init__(self, folder):
        self.folder, [self.port] = folder, free_ports(1)
        self.issue("first")
        flags = [f"--tls-cert-file={folder}/server.crt", f"--tls-private-key-file={folder}/server.key"]
        self.argv = [sys.executable, "-m", "driver", "webhook", *flags, f"--listen=127.0.0.1:{self.port}"]

    def issue(self, name):
        Authority(self.folder / name).issue("server", ["127.0.0.1"])
        for file in ("server.crt", "server.key"):
            shutil.copy(self.folder / name / file, self.folder)
        self.trusted = str(self.folder / name / "ca.crt")

    def post(self, data, content_type="application/json"):
        url, headers = f"https://127.0.0.1:{self.port}/validate", {"Content-Type": content_type}
        with requests.Session() as session:
            session.trust_env = False
            try:
                return session.post(url, data, headers=headers, verify=self.trusted, timeout=30)
            except requests.ConnectionError as error:
                raise AssertionError(error) from error

    def allows(self, body):
        return self.post(review(body)).json()["response"]["allowed"]


@pytest.fixture(scope="module")
def webhook(tmp_path_factory):
    webhook = Webhook(tmp_path_factory.mktemp("webhook"))
    webhook.log = webhook.folder / "log"
    with webhook.log.open("w") as log, subprocess.Popen(webhook.argv, stdout=log) as process:
        try:
            eventually(lambda: webhook.allows(claim_body("c")))
            yield webhook
        finally:
            process.terminate()
    assert process.returncode == 0


@pytest.mark.parametrize(
    ("data", "code", "cause"),
    [
        ("", 400, "not valid JSON"),
        (b"\xff\xfe{", 400, "not valid JSON"),
        ("[" * 100_000, 400, "not valid JSON"),
        ("[]", 400, "not an AdmissionReview"),
        ('{"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "request": 1}', 400, "no request.uid"),
        (review({"padding": "x" * (8 << 20)}), 413, "limit of 7 MiB"),
    ],
    ids=["empty", "binary", "deep", "list", "no request", "oversized"],
)
def test_a_bad_review_gets_a_clear_refusal_and_the_server_lives(webhook, data, code, cause):
    response = webhook.post(data)
    assert response.status_code == code and cause in response.text
    assert not webhook.allows(claim_body("c", cpuset="5-2"))


def test_odd_objects_and_types_get_an_answer(webhook):
    assert webhook.post("{}", "text/plain").status_code == 415
    for body in (None, 7, [1], {"kind": []}, {"kind": "ResourceClaim", "spec": {"devices": {"config": [1, None]}}}):
        assert webhook.allows(body)
    for parameters in ("text", [1], {"apiVersion": [], "cpuConfig": {"policy": {}, "cpuset": 3}}):
        assert not webhook.allows(claim_body("c", parameters=parameters))


def test_a_damaged_certificate_is_ignored_and_a_new_one_is_served(webhook):
    (webhook.folder / "server.key").write_text("half a fi")
    eventually(lambda: "last good certificate stays" in webhook.log.read_text())
    assert webhook.allows(claim_body("c"))
    webhook.issue("second")
    eventually(lambda: webhook.allows(claim_body("c")))


def test_the_placement_of_memory_is_checked(webhook):
    assert webhook.allows(claim_body("c", memory="local", policy="spread"))
    assert "cpuConfig.memory" in webhook.post(review(claim_body("c", memory="Local"))).text
