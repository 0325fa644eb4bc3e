"""Short settings: durations, shards' selectors, JSON pointers, proxies' addresses and NO_PROXY."""

import math
from contextlib import suppress

from provisioner.access import proxies
from provisioner.api import drift, passwords
from provisioner.api.redaction import Redactor
from provisioner.api.shard import Shard
from provisioner.api.spec import format_duration, parse_duration

SEEDS = [
    b"1h30m0.5s20ms",
    b"shard=a, tier notin (b, c),!d,e!=",
    b"/spec/a~1b/0/~0c",
    b"https://me:hunter2@proxy.example:3128",
    b"socks5://[::1]",
    b".a.example, *.b.example:443,10.0.0.0/8,[fd00::1]:80,b\xc3\xbc.example",
]
WORDS = [b",", b"(", b")", b" in ", b"!", b"=", b"~", b"/", b":", b"@", b"[", b"]", b"%", b"?", b"#", b".", b"*", b"\\"]
WORDS += [b"9" * 400, b"99999", b"ms", b"h", b"://", b"xn--", b"\xe2\x84\x80", b"\xd9\xa3", b" " * 99, b"\n"]


def check(data):
    text = data.decode(errors="replace")
    _check_duration(text)
    _check_selector(text)
    _check_proxy(text)
    path = drift.parse_pointer(text)
    assert drift.parse_pointer(drift.format_pointer(path)) == path


def _check_duration(text):
    try:
        seconds = parse_duration(text)
    except ValueError:
        return
    assert 0 <= seconds < math.inf
    assert seconds < 0.001 or math.isclose(
        parse_duration(format_duration(round(seconds, 3))), seconds, rel_tol=1e-4, abs_tol=1e-3
    )


def _check_selector(text):
    try:
        shard = Shard.parse(text)
    except ValueError:
        return
    if shard.terms:
        assert Shard.parse(f" {text} , {text}").name == shard.name
        assert shard.serves({}) == all(term.negated for term in shard.terms)


def _check_proxy(text):
    for url in ("https://a.example", "https://10.1.2.3:8443", "https://[fd00::1]"):
        environment = {"HTTPS_PROXY": "proxy.example:3128", "NO_PROXY": text}
        assert proxies.proxy_for(url, environment | {"NO_PROXY": f"{text},*"}) is None
        assert proxies.proxy_for(url, environment) in (None, proxies.Proxy.parse("proxy.example:3128", "HTTPS_PROXY"))
    with suppress(proxies.ProxyError):
        proxy = proxies.Proxy.parse(text, "HTTPS_PROXY")
        assert 0 < proxy.port < 65536
        assert "hunter2" not in str(proxy) or "hunter2" in proxy.url.raw_host
    redact = Redactor()
    redact.learn(passwords.in_url(text))
    assert "://me:hunter2@" not in redact(text) or not text.startswith("https://me:hunter2@")
