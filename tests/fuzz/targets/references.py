"""Image references, pull secrets and image manifests."""

import json
from contextlib import suppress

from yarl import URL

from provisioner.api.errors import SourceError
from provisioner.sources.registry import credentials, manifest, reference

_DIGEST = "sha256:" + "a" * 64
_ENTRY = {"digest": _DIGEST, "size": 1, "platform": {"os": "linux", "architecture": "amd64"}}
SEEDS = [
    b"app",
    b"docker.io/team/a__b-c.d:1.2",
    f"[::1]:5000/app:v1@{_DIGEST}".encode(),
    b"LOCALHOST:65535/a/b",
    b"10.0.0.1:443/a",
    b'{"auths": {"https://a.example/v2/team": {"auth": "dTpw"}, "*.example": {"username": "u", "password": "p"}}}',
    b'{"a.example": {"registrytoken": "abc", "identitytoken": "def"}}',
    json.dumps({"schemaVersion": 2, "manifests": [_ENTRY], "layers": [_ENTRY]}).encode(),
]
WORDS = [b"/", b":", b"@", b"..", b"[", b"]", b"::", b"99999", b"\\n", b"\\ud800", b"null", b"[" * 400, b"{}", b"\n"]
_WANTED = reference.parse("a.example/team/app")


def check(data):
    for has_host in (False, True):
        with suppress(SourceError):
            _check_reference(reference.parse(data.decode(errors="replace"), has_host=has_host))
    with suppress(SourceError):
        header = credentials.find("pull", {".dockerconfigjson": data}, _WANTED).authorization
        assert header.isprintable(), "It cannot be sent as a header."
    with suppress(SourceError):
        entries = manifest.parse(data, "app").manifests or []
        assert reference.DIGEST.fullmatch(manifest.choose(entries, "app").digest)


def _check_reference(found):
    written = found.name + (f":{found.tag}" if found.tag else "") + (f"@{found.digest}" if found.digest else "")
    try:
        assert reference.parse(written, has_host=True) == found
    except SourceError as error:
        raise AssertionError("It refuses its own spelling.") from error
    path = f"/v2/{found.repository}/manifests/{found.digest or found.tag}"
    url = URL(f"https://{found.host}{path}")
    assert (url.path, url.user, url.query_string) == (path, None, "")
    assert url.port
    assert not found.is_loopback or url.host == "localhost" or url.host.startswith(("127.", "::"))
