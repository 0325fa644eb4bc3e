"""What comes from Helm: its log, which passes the redactor, the bodies of its requests, and its records."""

import base64
import gzip
import json
from contextlib import suppress

from provisioner.api.errors import ProvisionerError
from provisioner.api.fields import MISSING
from provisioner.api.redaction import Redactor
from provisioner.api.release import Revision
from provisioner.cli.bundle import logs
from provisioner.helm import content, output, records
from provisioner.helm.gateway.overlay import edited, overlaid

_SECRET = "s3cr3t-Pa55word"
_RECORD = {
    "chart": {"metadata": {"name": "app", "version": "1"}},
    "info": {"notes": "n", "status": "deployed"},
    "config": {"a": [1]},
    "manifest": "kind: Secret\nmetadata: {name: a}\ndata: {a: YQ==}",
    "hooks": [{"manifest": "kind: Job", "events": ["test"], "last_run": {"phase": "Failed"}}],
}
SEEDS = [
    f'level=DEBUG msg="a \\"{_SECRET}\\""\nError: UPGRADE FAILED: execution error at (a:1): {_SECRET}.\nb\n'.encode(),
    b"client.go:14: [debug] beginning wait for 2\nError: Object 'Kind' is missing in '{\"metadata\": {\"name\": 1}}'\n",
    b"panic: a\nError: values don't meet the specifications of the schema(s) in the following chart(s):\napp:\n- a\n",
    b'Secret valueUnstructured{Value:1} Invalid value: "{a}" eyJabcdefgh.eyJa.b %41 &#65; \\u0041 s3cr3t- [cut: 9]',
    b'{"metadata": {"labels": null, "name": "a"}, "spec": [1.0, {"b": "\\u00e9"}]}',
    b'pod/a {"level": "info", "event": "a", "timestamp": "2024-01-01T00:00:00Z", "logger": "helm"}',
    json.dumps(_RECORD).encode(),
]
WORDS = [b"\n", b"\n\n", b"Error: ", b"helm.go:1: ", b"null", b"[]", b"{}", b"1", b'"', b"\\", b"[" * 400, b"eyJ" * 50]
WORDS += [f" {_SECRET} ".encode(), base64.b64encode(_SECRET.encode()), b"&#x", b"\\U", b"%", b" [cut: ", b"\\ud800"]


def check(data):
    text = data.decode(errors="replace")
    _check_log(text)
    if entry := logs.parse(data):
        logs.readable(entry)
    _check_record(data)
    try:
        body = json.loads(text)
    except (ValueError, RecursionError):
        return
    if isinstance(body, dict) and text.count("[") + text.count("{") < 200:
        _check_request(text, body)


def _check_log(text):
    redact, log = Redactor(), output.Output()
    redact.learn([_SECRET])
    shown = [log.add(line) or "" for line in [*text.split("\n"), ""]]
    explained = output.explain(redact(log.error))
    assert "\n" not in explained
    assert _SECRET not in redact("\n".join(shown)) + "\n" + explained


def _check_record(data):
    packed = base64.b64encode(gzip.compress(data, 1))
    secret = {"metadata": {"namespace": "a", "name": "b"}, "data": {"release": base64.b64encode(packed)}}
    with suppress(ProvisionerError), records._packed_content(secret) as packed:
        record = content.Content(packed).record(Revision(1, "deployed", {}, 0, "1", "uid"))
        assert isinstance(record.notes, str) and isinstance(record.versions.chart, str)


def _check_request(text, body):
    labelled = json.loads(overlaid(text, {"added": {"a": "b"}}))
    assert json.dumps(labelled | {"added": 0}) == json.dumps(body | {"added": 0})
    for key in list(body)[:2]:
        rest = {name: value for name, value in body.items() if name != key}
        assert json.dumps(json.loads(edited(text, {(key,): MISSING}))) == json.dumps(rest)
