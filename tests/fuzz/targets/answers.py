"""What servers send: a registry's challenges, Retry-After, links, the words of a refusal, and very deep JSON."""

import json
from contextlib import suppress

from provisioner.api import deep_json
from provisioner.sources import complaints, retries, urls
from provisioner.sources.registry import challenges

_BASE = urls.parse("https://a.example/b%2Fc/index.yaml?d=%3A")
_TOKEN = "t0ken-that-was-sent"
SEEDS = [
    b'Basic realm="a, b", Bearer realm="https://a.example/token",service=a.example,scope="repository:a\\"b:pull"',
    b"120",
    b"Wed, 21 Oct 2026 07:28:00 GMT",
    b"https://me:p%40ss@[::1]:8443/a%2Fb/../c d?e=%3A#f",
    b"../charts/app-1.tgz?sig=a+b",
    f'{{"errors": [{{"code": "DENIED", "message": "{_TOKEN}", "detail": ["a"]}}]}}'.encode(),
    b"<Error><Code>AccessDenied</Code><Message>a &amp; b</Message></Error>",
    b'{"a": ' + b"[" * 710 + b'"]\\""' + b"]" * 710 + b', "b": 1}',
]
WORDS = [b'"', b"\\", b",", b"=", b"Bearer ", b"//", b"@", b"[", b"]", b":", b"%", b"nan", b"1e999", b"-", b" +9999"]
WORDS += [b"[" * 500, b"\\ud800", b"&#", b"9" * 30, b"\n", b"\0", b"xn--", b"<title>", _TOKEN.encode(), b"://"]


def check(data):
    text = data.decode(errors="surrogateescape")  # As aiohttp reads a header.
    _check_challenge(text)
    for pause in (retries.asked_pause(text), retries.asked_pause("Wed, 21 Oct 2026 07:28:00 GMT", text)):
        assert 0 <= pause <= retries.LONGEST_PAUSE
    _check_link(text)
    secrets = [_TOKEN, *complaints.secrets_in_query(text[:40])]
    said = complaints.quotable(complaints.in_body(data, "text/plain"), secrets[:1])
    assert said.isprintable() and len(said) < 400 and _TOKEN not in said
    with suppress(ValueError):
        parsed = deep_json.loads(data)
        if isinstance(parsed, dict):
            assert json.loads(deep_json.shallow(data)).keys() == parsed.keys()


def _check_challenge(text):
    assert all(scheme == scheme.lower() for scheme in challenges.parse([text]))
    if "\n" not in text:
        quoted = text.replace("\\", "\\\\").replace('"', '\\"')
        assert challenges.parse([f'Bearer realm="{quoted}", service=a']) == {"bearer": {"realm": text, "service": "a"}}


def _check_link(text):
    try:
        url = urls.join(_BASE, text)
    except ValueError:
        return
    assert url.raw_path_qs.isascii() and url.raw_path_qs.isprintable() and " " not in url.raw_path_qs
    assert urls.authorization(url).isprintable()
    assert urls.may_share_credentials(_BASE, url) <= (url.raw_host == _BASE.raw_host)
