"""A Secret's values stay out of the status, Events, the log and `diff`, however the chart spells them."""

import base64
import json

import pytest

from provisioner import binaries
from tests.support.bundles import http
from tests.support.charts import CONFIG, chart
from tests.support.plugin import Plugin
from tests.support.waiting import eventually

VALUES = f"""\
json: Xq7L&Rt9K
yaml: "*Hn3Y'Fg5J"
query: Wb6N@Mz8Q
number: 739184620517
basic: Vd2Pk8Ts4Bc
phrase: {"Zk4w " * 25}Jx9e
"""
# Each expression, what must be shown for it, and the parts that would give the value away.
SPELLINGS = {
    "toJson .Values.json": ('"[redacted]"', ["Xq7L", "Rt9K"]),
    "toYaml .Values.yaml": ("'[redacted]'", ["Hn3Y", "Fg5J"]),
    "urlquery .Values.query": ("[redacted]", ["Wb6N", "Mz8Q"]),
    ".Values.number": ("[redacted]", ["39184620517"]),
    'printf "user:%s" .Values.basic | b64enc': ("[redacted]", ["dXNlcjpWZDJQazhUczRCYw", "azhUczRC"]),
    "toYaml .Values.phrase": ("[redacted]", ["Zk4w", "Jx9e"]),
}
TEXT = f'printf "{" and ".join(["%v"] * len(SPELLINGS))}" {" ".join(f"({expression})" for expression in SPELLINGS)}'
SHOWN = " and ".join(shown for shown, _ in SPELLINGS.values())
PRINTER = f"""\
{{{{ if .Values.refuse }}}}{{{{ fail ({TEXT}) }}}}{{{{ end }}}}
apiVersion: v1
kind: ConfigMap
metadata: {{name: printed}}
data: {{text: {{{{ {TEXT} | quote }}}}}}
"""


def leaked(text):
    return [part for _, parts in SPELLINGS.values() for part in parts if part in text]


def provide(api, name, namespace, data):
    api.apply({"kind": "Secret", "metadata": {"name": name, "namespace": namespace}, "stringData": data})


@pytest.fixture
def printing(bundle):
    provide(bundle.api, bundle.name, "rukpak-system", {"values.yaml": VALUES})
    references = [{"secret": {"name": bundle.name}}]
    return bundle.define(chart(PRINTER, notes=f"{{{{ {TEXT} }}}}"), config={"valuesFrom": references})


@pytest.fixture
def diff(api, helm_version):
    def run(bundle, code):
        arguments = ["diff", "-f", "-", f"--helm={binaries.helm(helm_version)}"]
        result = Plugin(api.sandbox)(*arguments, stdin=json.dumps(bundle.manifest()), code=code)
        return result.stdout + result.stderr

    return run


def test_notes_and_a_charts_refusal_hide_every_spelling(printing, either_helm):
    notes = printing.apply().wait("ReleaseNotes")
    refusal = printing.apply(values={"refuse": True}).wait("Installed", "False", "UpgradeFailed")
    eventually(lambda: "UpgradeFailed" in printing.event_reasons())
    assert not leaked(printing.everything_said(either_helm))
    assert notes == SHOWN and SHOWN in refusal


def test_diff_hides_every_spelling(printing, diff):
    created, refused = diff(printing, 1), diff(printing.define(values={"refuse": True}), 2)
    assert not leaked(created + refused)
    assert created.count("[redacted]") == len(SPELLINGS) and SHOWN in refused


def test_diff_hides_a_secret_that_the_chart_looks_up(bundle, diff):
    provide(bundle.api, "theirs", bundle.namespace, {"word": "Tq5R&Lm2W"})
    word = '(lookup "v1" "Secret" .Release.Namespace "theirs").data.word | b64dec | urlquery'
    created = diff(bundle.define(chart(CONFIG.replace(".Values.greeting", word))), 1)
    refused = diff(bundle.define(chart(f'{{{{ {word} | printf "%s is weak" | fail }}}}')), 2)
    assert "greeting: '[redacted]'" in created and "[redacted] is weak" in refused


@pytest.fixture
def turned_away(bundle, web):
    """Its server repeats the request's credentials in a refusal."""

    def refuse(handler):
        handler.send_response(400, f"{handler.headers['Authorization']} may not read {handler.path}")
        handler.end_headers()

    provide(bundle.api, bundle.name, "rukpak-system", {"username": "ann", "password": "Gp7s&Yh3D\n"})
    url = web.serve("/app.tgz", refuse) + "?signature=Nc8f%2FRu5K"
    return bundle.define(source=http(url, secret={"name": bundle.name}))


def test_diff_hides_credentials_that_a_server_repeats(turned_away, diff):
    assert "400 Basic [redacted] may not read /app.tgz?[redacted]" in diff(turned_away, 2)


def test_the_status_hides_credentials_that_a_server_repeats(turned_away, controller):
    turned_away.apply().wait("Ready", "False", saying="400 Basic [redacted] may not read /app.tgz?[redacted]")
    assert "Nc8f" not in turned_away.everything_said(controller)


def test_a_secret_value_stays_hidden_after_b64dec(api, bundle, controller):
    values = {"values.yaml": "password: " + base64.b64encode(b"Sup3rS3cretPw").decode()}
    api.apply({"kind": "Secret", "metadata": {"name": bundle.name, "namespace": "rukpak-system"}, "stringData": values})
    files = chart(CONFIG, notes="Log in with {{ .Values.password | b64dec }}")
    bundle.apply(files, config={"valuesFrom": [{"secret": {"name": bundle.name}}]}).wait("Ready")
    assert "Log in with" in str(bundle.status())
    assert "Sup3rS3cretPw" not in str(bundle.status())
