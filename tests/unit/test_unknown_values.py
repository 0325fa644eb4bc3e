"""Values keys that a chart does not know."""

import json
import re
import subprocess
from itertools import count

import pytest

from provisioner import binaries
from provisioner.api import warnings
from provisioner.api.values import Layer, inline_layers
from provisioner.formats.keys import survey, tree, unknown
from tests.support import charts

DEFAULTS = """\
replicaCount: 1
image: {repository: app, tag: "1", pullPolicy: Always}
service: {port: 80}
resources: {}
podAnnotations: {}
ingress:
  enabled: false
  hosts: [{host: a, paths: []}]
"""
USES = """\
{{ .Values.replicaCount }} {{ .Values.service.port }}
{{ with .Values.image }}{{ .repository }}:{{ .tag }} {{ .pullPolicy }}{{ end }}
{{ toYaml .Values.resources | nindent 2 }}
{{ range $key, $value := .Values.podAnnotations }}{{ $key }}: {{ $value }}{{ end }}
{{ if .Values.ingress.enabled }}{{ range .Values.ingress.hosts }}{{ .host }} {{ .paths }}{{ end }}{{ end }}
"""
APP = charts.chart(USES, files={"values.yaml": DEFAULTS})


@pytest.fixture
def warn(tmp_path):
    numbers = count()

    def run(files, *layers):
        folder = charts.write(files, tmp_path / str(next(numbers)))
        given = [Layer("spec.config.values", layer) if isinstance(layer, str) else layer for layer in layers]
        return unknown.warnings(folder, False, given)

    return run


def quoted(lines):
    return [re.findall("`(.*?)`", line) for line in lines]


def subchart(name, template, defaults="", folder=None):
    files = {"Chart.yaml": f"name: {name}\nversion: 1.0.0", "values.yaml": defaults, "templates/a.yaml": template}
    return {f"charts/{folder or name}/{path}": text for path, text in files.items()}


def depending_on(*dependencies):
    listed = [{"version": "1.0.0", **dependency} for dependency in dependencies]
    return {"Chart.yaml": json.dumps({"apiVersion": "v2", "name": "app", "version": "1.0.0", "dependencies": listed})}


def test_a_line_names_the_place_the_key_and_the_nearest_match(warn):
    assert warn(APP, "resouces: {limits: {cpu: 1}}") == [
        "spec.config.values: the chart does not know the key `resouces`; did you mean `resources`?"
    ]


@pytest.mark.parametrize(
    ("values", "named"),
    [
        ("image: {tga: x}", ["image.tga", "image.tag"]),
        ("image: {pullpolicy: x}", ["image.pullpolicy", "image.pullPolicy"]),
        ("image: {pull_policy: x}", ["image.pull_policy", "image.pullPolicy"]),
        ("Image: {tag: x}", ["Image", "image"]),
        ("replicas: 2", ["replicas", "replicaCount"]),
        ("tag: x", ["tag", "image.tag"]),
        ("image: {resources: {limits: {}}}", ["image.resources", "resources"]),
        ("service: {tag: x}", ["service.tag", "image.tag"]),
        ("image.tag: x", ['"image.tag"', "image.tag"]),
        ("resources.limits.cpu: 1", ['"resources.limits.cpu"', "resources.limits.cpu"]),
        ("app: {replicaCount: 2, image: {tag: x}}", ["app", "replicaCount", "app"]),
        ("ingress: {hosts: [{host: a}, {host: b, pahts: []}]}", ["ingress.hosts[1].pahts", "ingress.hosts[1].paths"]),
        ("imageTag: x", ["imageTag", "image.tag"]),
        ("colour: green", ["colour"]),
        ("size: &size {limits: {}}\nresouces: *size", ["resouces", "resources"]),
        ("resouces: &size {limits: {}}\npodAnnotations: *size", ["resouces", "resources"]),
    ],
)
def test_an_ordinary_mistake_is_named(warn, values, named):
    assert quoted(warn(APP, values)) == [named]


LARGE = """\
volumes: []
rbac: {create: true}
backend: {enabled: false, name: a, replicaCount: 1}
server: {replicaCount: 1, retentionSize: 1, spec: {retention: 1d}, scaler: {fallback: {replicas: 1}}}
metricsAgent: {enabled: true}
metrics-agent: {port: 1}
proxy: {port: 1}
"""


@pytest.mark.parametrize(
    ("values", "meant"),
    [
        ("server: {replicas: 2}", ["server.replicaCount"]),
        ("server: {retention: 2d}", ["server.spec.retention"]),
        ("metricsAgent: {port: 2}", ["metrics-agent.port"]),
        ("values: {server: {replicaCount: 2}}", ["server", "values"]),
        ("rbac: {enabled: true}", []),
        ("rbac: {name: a}", []),
    ],
)
def test_the_likeliest_of_several_keys_is_suggested_and_no_far_fetched_one(warn, values, meant):
    [[_, *suggested]] = quoted(warn(charts.chart(files={"values.yaml": LARGE}), values))
    assert suggested == meant


@pytest.mark.parametrize(
    "values",
    [
        DEFAULTS,
        "resources: {limits: {nvidia.com/gpu: 1}}\npodAnnotations: {a.b/c: d, tag: e}",
        "gone: null\nimage: {old: ~}\nlegacy: {enabled: null}",
        "shared: {size: &size {cpu: 1}, note: x}\nresources: {limits: *size}",
        "é: &one 1\nbase: &base {tag: x}\nimage: {<<: *base}",
        "x-sizes: {small: 1}\n.hidden: 1",
        "global: {domain: example.com}\ntags: {edge: true}",
        "ingress: {hosts: [{host: a, comment: b}]}",
        "service: {port: {odd: shape}}",
        "- not a map",
        "broken: [",
    ],
)
def test_sound_values_get_no_warning(warn, values):
    assert warn(APP, values) == []


def test_an_anchors_holder_is_recognised_after_kubectl_has_expanded_it(warn):
    size = {"limits": {"cpu": "100m", "memory": "64Mi"}}
    assert warn(APP, *inline_layers({"shared": size, "resources": size})) == []
    assert quoted(warn(APP, *inline_layers({"shared": size}))) == [["shared"]]


# Each reads `a.b` and not `a.unread`. Stock Helm confirms both.
READERS = [
    "{{ $.Values.a.b }}",
    "{{ (.Values.a).b }}",
    "{{with.Values.a}}{{.b}}{{end}}",
    "{{ if false }}{{ else }}{{ with .Values.none }}{{ else with .Values.a }}{{ .b }}{{ end }}{{ end }}",
    "{{ $x := .Values }}{{ $y := $x.a }}{{ $y.b }}",
    "{{ $x := dict }}{{ if true }}{{ $x = .Values.a }}{{ end }}{{ $x.b }}",
    "{{ $x := .Values.a }}{{ if true }}{{ $x := dict }}{{ end }}{{ $x.b }}",
    '{{ index .Values "a" "b" }}',
    '{{ "b" | get .Values.a }}',
    '{{ dig "a" "b" "" .Values.AsMap }}',
    '{{ if hasKey .Values.a "b" }}found{{ end }}',
    '{{ pluck "b" .Values.a | first }}',
    '{{ pick .Values.a "b" | toJson }}',
    "{{ (.Values.a | default dict).b }}",
    "{{ (ternary .Values.a dict true).b }}",
    "{{ (mustMergeOverwrite (dict) (deepCopy .Values.a)).b }}",
    "{{ (.Values.a | toYaml | fromYaml).b }}",
    "{{ $_ := merge .Values.base .Values.a }}{{ .Values.base.b }}",
    '{{ $_ := set .Values "c" .Values.a }}{{ .Values.c.b }}',
    '{{ range list "a" }}{{ (index $.Values .).b }}{{ end }}',
    '{{ index .Values.a (printf "%s" "b") }}',
    '{{ $at := .Values }}{{ range splitList "." "a.b" }}{{ $at = index $at . }}{{ end }}{{ $at }}',
    '{{ $at := .Values }}{{ range split "." "a.b" }}{{ $at = index $at . }}{{ end }}{{ $at }}',
    '{{ index .Values.a (split "/" "c/b")._1 }}',
    '{{ define "h" }}{{ .b }}{{ end }}{{ template "h" .Values.a }}',
    '{{ block "h" .Values.a }}{{ .b }}{{ end }}',
    '{{ define "h" }}{{ .part.b }}{{ end }}{{ include "h" (dict "part" .Values.a "root" $) }}',
    '{{ define "h" }}{{ (index . 1).b }}{{ end }}{{ include "h" (list $ .Values.a) }}',
    '{{ define "h" }}{{ .Values.b }}{{ end }}{{ include "h" (dict "Values" .Values.a) }}',
    '{{ define "h" }}{{ toYaml .Values.a }}{{ end }}{{ (include "h" . | fromYaml).b }}',
    '{{ define "app.h" }}{{ .b }}{{ end }}{{ include (printf "%s.h" .Chart.Name) .Values.a }}',
    '{{ tpl "{{ .b }}" .Values.a }}',
    "{{ tpl .Values.text . }}",
    '{{ tpl (.Files.Get "files/text") . }}',
    '{{/* }} {{ end */}}{{ "}}" | len }}{{ `{{ if` | len }}{{- .Values.a.b -}}',
]


def reading(template):
    files = {"values.yaml": "base: {z: 1}\ntext: '{{ .Values.a.b }}'" if "Values.text" in template else "base: {z: 1}"}
    if "files/" in template:
        files["files/text"] = "{{ .Values.a.b }}"
    return charts.chart(f"# {template}", files=files)


@pytest.mark.parametrize("template", READERS)
def test_a_key_that_only_a_template_names_is_known(warn, template):
    assert [names[0] for names in quoted(warn(reading(template), "a: {b: found, unread: hidden}"))] == ["a.unread"]


def test_stock_helm_reads_those_keys_and_no_others(tmp_path):
    files = charts.chart()
    for number, template in enumerate(READERS):
        own = {**reading(template.replace('h"', f'h{number}"')), "Chart.yaml": f"name: c{number}\nversion: 1.0.0"}
        own["templates/0.yaml"] = own["templates/0.yaml"].replace("app.h", f"c{number}.h")
        files |= {f"charts/c{number}/{path}": text for path, text in own.items()}
    values = {f"c{number}": {"a": {"b": "found", "unread": "hidden"}} for number in range(len(READERS))}
    folder = charts.write({**files, "values.yaml": json.dumps(values)}, tmp_path)
    output = subprocess.run([binaries.helm(), "template", folder], capture_output=True, text=True, check=True).stdout
    assert (output.count("found"), output.count("hidden")) == (len(READERS), 0)


@pytest.mark.parametrize(
    "template",
    [
        "{{ toYaml .Values.a }}",
        "{{ toYaml .Values }}",
        '{{ omit .Values.a "b" | toJson }}',
        "{{ range $key, $value := .Values.a }}{{ $key }}{{ end }}",
        "{{ keys .Values.a }}",
        "{{ index .Values.a .Values.which }}",
        "{{ someNewFunction .Values.a }}",
        '{{ define "h" }}x: {{ toYaml .part }}{{ end }}{{ include "h" (dict "part" .Values.a) }}',
        '{{ define "h" }}{{ range . }}{{ include "h" . }}{{ end }}{{ end }}{{ include "h" .Values.a }}',
        '{{ define "h" }}{{ $_ := set .out "k" .in }}{{ end }}{{ include "h" (dict "out" dict "in" .Values.a) }}',
        "{{ $all := dict }}{{ $same := $all }}{{ $_ := merge $same .Values.a }}{{ toYaml $all }}",
        "{{ include .Values.helper .Values.a }}",
        '{{ define "unused" }}{{ .Values.a.more }}{{ end }}',
        "{{ if }",
    ],
)
def test_a_map_that_may_be_read_whole_takes_any_key(warn, template):
    assert warn(charts.chart(template, files={"values.yaml": "a: {b: 1}"}), "a: {more: {deep: 1}}") == []


@pytest.mark.parametrize("use", ["toYaml .Values", "index .Values .Release.Name", ".Values | toJson | sha256sum"])
def test_a_slip_is_still_named_where_the_chart_may_read_any_key(warn, use):
    files = {**APP, "templates/more.yaml": f"{{{{ {use} }}}}"}
    assert quoted(warn(files, "resouces: {}\nimage: {tga: x}")) == [
        ["resouces", "resources"],
        ["image.tga", "image.tag"],
    ]


def test_below_an_empty_map_only_a_slip_is_named(warn):
    files = charts.chart("{{ .Values.disk.enabled }} {{ .Values.disk.slot1 }}", files={"values.yaml": "disk: {}"})
    assert quoted(warn(files, "disk: {enabeld: true, other: 1, slot2: 1}")) == [["disk.enabeld", "disk.enabled"]]


def test_a_key_that_a_given_template_reads_is_known(warn):
    files = charts.chart("{{ tpl .Values.host . }}")
    assert quoted(warn(files, "host: '{{ .Values.site.domain }}'", "site: {domain: a, other: b}")) == [["site.other"]]


def test_the_schema_names_keys(warn):
    node = {"properties": {"size": {}, "child": {"$ref": "#/$defs/node"}}}
    schema = {
        "$defs": {"node": node},
        "allOf": [{"properties": {"tree": {"$ref": "#/$defs/node"}}}],
        "properties": {"users": {"additionalProperties": node}, "pod": {"$ref": "https://example.com/pod.json"}},
    }
    files = charts.chart(files={"values.schema.json": json.dumps(schema)})
    values = "{tree: {child: {size: 1, sise: 2}}, users: {ann: {size: 1}}, pod: {anything: 1}}"
    assert quoted(warn(files, values)) == [["tree.child.sise", "tree.child.size"]]


@pytest.mark.parametrize("packed", [False, True])
def test_subcharts_know_their_own_keys(warn, packed):
    cache = subchart(
        "cache", "{{ .Values.size }} {{ .Values.global.region }}", "exports: {data: {port: 1}}\nauth: {user: a}"
    )
    if packed:
        inner = {path.removeprefix("charts/cache/"): text for path, text in cache.items()}
        cache = {"charts/cache-1.0.0.tgz": charts.tgz(inner)}
    imports = ["data", {"child": "auth", "parent": "login"}]
    files = {
        **charts.chart('{{ include "library.name" . }} {{ .Subcharts.hot.Values.extra }}'),
        **depending_on(
            {"name": "cache", "alias": "hot", "condition": "hot.enabled, useHot", "import-values": imports},
            {"name": "cache", "alias": "cold", "tags": ["storage"]},
            {"name": "library"},
        ),
        **cache,
        **subchart("library", '{{ define "library.name" }}{{ .Values.nameOverride }}{{ end }}'),
    }
    sound = """{hot: {enabled: true, size: 1, extra: 1, global: {region: a}}, cold: {size: 2}, useHot: true, port: 2,
        login: {user: b}, nameOverride: a, global: {region: a}, tags: {storage: true}}"""
    assert warn(files, sound) == []
    assert quoted(
        warn(files, "{cold: {sise: 1}, size: 1, global: {regoin: a}, tags: {storge: true}, cache: {size: 1}}")
    ) == [
        ["cold.sise", "cold.size"],
        ["size", "cold.size", "hot.size"],
        ["global.regoin", "global.region"],
        ["tags.storge", "tags.storage"],
        ["cache"],
    ]


def test_each_layer_is_named_and_a_later_null_ends_the_warning(warn):
    secret = Layer("spec.config.valuesFrom[0]", "pasword: hunter2\nimage: {tga: hunter3}", is_secret=True)
    lines = warn(APP, secret, "colour: green")
    assert [line.partition(":")[0] for line in lines] == [secret.name, secret.name, "spec.config.values"]
    assert "hunter" not in "".join(lines)
    assert quoted(warn(APP, secret, "pasword: null")) == [["image.tga", "image.tag"]]


def test_many_or_odd_keys_give_few_and_short_lines(warn):
    lines = warn(APP, json.dumps({f"\x1b[31m\n{number}" + "k" * 900: 1 for number in range(500)} | {"": 1}))
    assert len(lines) == unknown.MOST_LINES + 1
    assert warnings.count("\n".join(lines)) == 501
    assert all(len(line) < 400 and line.isprintable() and line.startswith("spec.config") for line in lines)


@pytest.mark.parametrize(
    "template",
    [
        "{{ range list 1 2 3 4 5 6 7 8 9 }}" * 12 + "{{ end }}" * 12,
        "{{ if 1 }}" * 5000 + "{{ end }}" * 5000,
        "{{ " + "(" * 5000 + " }}",
    ],
    ids=["loops", "blocks", "brackets"],
)
def test_a_chart_that_is_too_much_work_gets_no_warning(warn, monkeypatch, template):
    monkeypatch.setattr(tree, "MOST_STEPS", 50_000)
    assert warn(charts.chart(template), "colour: green") == []


def test_a_chart_is_surveyed_once_for_all_its_bundles(tmp_path, monkeypatch):
    surveys, original = [], survey.known_keys
    monkeypatch.setattr(survey, "known_keys", lambda *arguments: surveys.append(1) or original(*arguments))
    folder = charts.write(APP, tmp_path)
    for number in range(3):
        assert unknown.warnings(folder, False, [Layer("spec.config.values", f"colour{number}: 1")])
    assert len(surveys) == 1
