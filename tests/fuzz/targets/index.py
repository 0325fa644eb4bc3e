"""A chart repository's index.yaml."""

import gzip
import io
import json
from contextlib import redirect_stdout
from pathlib import Path
from tempfile import TemporaryDirectory
from unittest.mock import patch

from provisioner.sources.charts import scan

_MOST = 50_000
_BY_HELM = (
    b'apiVersion: v1\nentries:\n  app:\n  - apiVersion: v2\n    created: "2024"\n    digest: ab\n    name: app\n'
    b"    urls:\n    - app-1.tgz\n    version: 1.0.0\ngenerated: now\n"
)
SEEDS = [
    _BY_HELM,
    b"b: &b {name: a, maintainers: [{}]}\nentries:\n  a: &a\n  - {<<: *b, version: 1, urls: [u]}\n  c: *a\n",
    b'{"entries": {"a": [{"name": "a", "version": "1", "urls": ["\\ud83d\\ude00"], "dependencies": [{}]}]}}',
    gzip.compress(_BY_HELM, mtime=0),
]
WORDS = [b"&a ", b"*a", b"<<: ", b"? ", b"- ", b": ", b"\n  ", b"\n---\n", b"[", b"]", b"{", b"}", b"null", b"[" * 150]
WORDS += [b"entries", b"version", b"urls", b"type", b"dependencies", b"\\ud800", b"\xff", b"[]", b"{}", b"1e999"]


def check(data):
    with (
        TemporaryDirectory() as folder,
        patch.object(scan.resource, "setrlimit"),
        redirect_stdout(io.StringIO()) as said,
    ):
        index, listing = Path(folder, "index"), Path(folder, "listing")
        index.write_bytes(data)
        try:
            scan.main(str(index), str(listing), str(_MOST))
        except SystemExit as refusal:
            assert refusal.code in (scan.REFUSED, scan.CUT, scan.TOO_LARGE)
            assert refusal.code == scan.TOO_LARGE or said.getvalue().startswith(("it", "is ", "may be", "an entry"))
            return
        lines = listing.read_text()
    assert len(lines) <= _MOST
    for row in map(json.loads, lines.splitlines()):
        assert len(row) == 5 and all(isinstance(field, str) for field in row) and row[1]
