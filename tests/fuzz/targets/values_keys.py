"""A template, which is also given as a value, and as the values."""

import json
from pathlib import Path
from tempfile import TemporaryDirectory

from provisioner.api.values import Layer
from provisioner.formats.keys import unknown
from tests.support import charts

SEEDS = [
    b'{{ define "h" }}{{ toYaml .part.b }}{{ end }}{{ include "h" (dict "part" .Values.a) | fromYaml }}',
    b'{{ $at := .Values }}{{ range $i, $k := splitList "." "a.b" }}{{ $at = index $at $k }}{{ else }}x{{ end }}',
    b'{{ with .Values.a }}{{ $_ := set $ "x" (merge dict .) }}{{ else if (list 1 .).b }}{{ tpl .t $ }}{{ end }}',
    b"a: &x {b: [{c: 1}], d.e: 2}\nf: {<<: *x, g: null}",
]
WORDS = [b"{{", b"}}", b"{{ end }}", b"{{ else }}", b"(", b")", b" | ", b" $x := ", b"$x", b" . ", b'"', b"/*", b","]
WORDS += [
    f" {name} ".encode() for name in ("dig", "pick", "printf", "first", "must", "range", "template", ".Subcharts")
]


def check(data):
    text = data.decode(errors="replace")
    layers = [Layer("spec.config.values", values) for values in (text, json.dumps({"a": {"z": 1}, "t": text, "u": 1}))]
    with TemporaryDirectory() as folder:
        template = text if "{{" in text else "{{ .Values.a.b }}"
        charts.write(charts.chart(template, files={"values.yaml": "a: {b: 1}"}), Path(folder))
        lines = unknown.warnings(Path(folder), False, layers)
    assert len(lines) <= unknown.MOST_LINES + 1
    assert all(line.startswith("spec.config") and "\n" not in line for line in lines)
