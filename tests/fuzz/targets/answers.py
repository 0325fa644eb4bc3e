"""What a source's server sends: challenges, redirects, Retry-After and the words of a refusal."""

from contextlib import suppress

from provisioner.sources import complaints, retries, urls
from provisioner.sources.registry import challenges

SEEDS = [
    b'Basic realm="a, b", Bearer realm="https://a.example/token?x=1",service=registry,scope="repository:a:pull,\\"b"',
    b"https://user:p%40ss@A.example:8443/a%2Fb/../c d?sig=a%3D&b#c",
    b"../a//b;c?d",
    b"//[::1]:1/a",
    b"Sat, 01 Jan 2000 00:05:00 GMT",
    b"120",
    b'{"errors": [{"code": "DENIED", "message": "not for hidden-word", "detail": {"error": "x"}}]}',
    b"<Error><Code>Denied</Code><Message>hidden-word &amp; more</Message></Error>",
]
WORDS = [b'"', b"\\", b",", b"=", b"%", b"://", b"@", b"[", b"\r\n", b"\\ud800", b"&#0;", b"[" * 2000, b"hidden-word"]
_BASE = urls.parse("https://a.example/x%2Fy/z?q=1")


def check(data):
    header = data.decode(errors="surrogateescape")
    for scheme, parameters in challenges.parse([header]).items():
        assert scheme and all(isinstance(value, str) for value in parameters.values())
    assert 0 <= retries.asked_pause(header, header[::2]) <= retries.LONGEST_PAUSE
    words = complaints.quotable(complaints.in_body(data, ""), ["hidden-word"])
    assert words.isprintable() and len(words) <= 303 and "hidden-word" not in words
    with suppress(ValueError):
        target = urls.join(_BASE, header).raw_path_qs
        assert all("!" <= character <= "~" for character in target), "It cannot stand in a request."
