"""YAML and JSON as Kubernetes reads them: values, rendered manifests, plain bundles and a chart's metadata."""

import json
from contextlib import suppress

from provisioner.api import kubeyaml, manifests
from provisioner.api.errors import ContentError
from provisioner.api.values import Layer, check_limits
from provisioner.formats import plain, subcharts
from provisioner.formats.mappings import merged

SEEDS = [
    b"# Source: a\napiVersion: v1\nkind: Secret\nmetadata: &m\n  name: a\ndata: {a: YQ==, <<: *m}\n---\nkind: B\n",
    b"apiVersion: v1\nkind: SecretList\nitems:\n- metadata: {name: a, annotations: {helm.sh/hook: test}}\n",
    b"a: &a [1, 0x1f, 1e3, 1_000, .inf, yes, ~, !!binary YQ==, !!str 1]\n1.5: [*a, *a]\nb: >\n  c\n\n   d\n",
    b'{"apiVersion": "v1", "kind": "A", "metadata": {"name": "\\ud83d\\ude00"}, "b": [1.0, null]}\n{"kind": "B"}',
    b'a: "it\\\'s \\x85"\nb: [c:, d]\nc: &x 1\nd: &x 2\n',
    b"name: a\nversion: 1.10\ndependencies:\n- {name: a, version: ^1, alias: b, condition: d, tags: [c]}\nd: no",
]
WORDS = [
    b"&a ",
    b"*a",
    b"<<: ",
    b"? ",
    b"- ",
    b": ",
    b"\n",
    b"\n  ",
    b"\n---\n",
    b"\n...\n",
    b"[",
    b"]",
    b"{",
    b"}",
    b"|",
]
WORDS += [
    b"!!int ",
    b"!!float ",
    b"!!binary ",
    b"! ",
    b"\\ud800",
    b"\\U0010ffff",
    b"e999",
    b"9" * 400,
    b"[" * 150,
    b"~",
]
WORDS += [b"kind: List", b"items: ", b"metadata: ", b"\xc2\x85", b"\xef\xbb\xbf", b"%TAG ! ", b"<no value>", b".nan"]


def check(data):
    text = data.decode(errors="replace")
    with suppress(ContentError):
        _check_manifest(text)
    with suppress(ContentError):
        check_limits([layer := Layer("values", text)])
        layer.texts(), layer.syntax_error_position()
    with suppress(ContentError):
        files = {"Chart.yaml": data, "values.yaml": data}
        chart = subcharts.Chart.of("", files, [subcharts.Chart.of("charts/a/", files, [])])
        assert next(subcharts.enabled(chart, merged([Layer("values", data.decode(errors="replace"))]))) is chart
    try:
        objects = plain.objects_in("a.yaml", data)
    except ContentError:
        return
    for body in objects:  # A plain bundle's objects are written again, for Helm.
        assert _as_json(kubeyaml.load_all(kubeyaml.dump(body).encode())) == _as_json([body])


def _check_manifest(text):
    for document in manifests.split(text):
        refs = document.refs()
        assert len(document.bodies()) == len(refs)
        assert set(document.kept_refs()) <= set(refs)
        assert document.is_hook == bool(document.hook_events)
        assert all(isinstance(secret, str) for secret in document.secrets())
        assert document.rewritten(lambda body: body) is document


def _as_json(value):
    return json.dumps(value, sort_keys=True)
