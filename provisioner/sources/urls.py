"""URLs with their bytes as given. A signature covers them, and yarl on its own would decode %2F and %3A."""

import base64
import re
from urllib.parse import quote, unquote_to_bytes, urlsplit

from yarl import URL

# What cannot stand in a request. Go encodes the same in a path, and leaves a query alone.
_NOT_IN_A_PATH = re.compile(r"[^\w.~!$&'()*+,;=:@/\[\]%-]|%(?![0-9A-Fa-f]{2})", re.ASCII)
_NOT_IN_A_QUERY = re.compile(r"[^!-~]")


def parse(text: str) -> URL:
    """An address or a relative link, without its fragment. It raises ValueError."""
    parts = urlsplit(text.strip())
    return URL.build(
        scheme=parts.scheme,
        authority=_authority(parts.netloc) if parts.netloc else "",
        path=_NOT_IN_A_PATH.sub(_encode, parts.path),
        query_string=_NOT_IN_A_QUERY.sub(_encode, parts.query),
        encoded=True,
    )


def join(base: URL, link: str) -> URL:
    target = parse(link)
    if target.scheme:
        return target
    if target.raw_path and not target.raw_path.startswith("/"):  # yarl would decode the base's folders.
        folder = base.raw_path.rpartition("/")[0]
        target = URL.build(path=f"{folder}/{target.raw_path}", query_string=target.raw_query_string, encoded=True)
    return base.join(target)


def without_dot_segments(url: URL) -> URL:
    if {".", ".."}.isdisjoint(url.raw_path.split("/")):
        return url
    return url.join(URL.build(path=url.raw_path, query_string=url.raw_query_string, encoded=True))


def with_query(url: URL, query: str) -> URL:
    return URL.build(
        scheme=url.scheme, authority=url.raw_authority, path=url.raw_path, query_string=query, encoded=True
    )


def authorization(url: URL) -> str:
    """The header's value for the user and the password in `url`, if it has any."""
    if not url.raw_user and not url.raw_password:
        return ""
    return "Basic " + base64.b64encode(unquote_to_bytes(f"{url.raw_user or ''}:{url.raw_password or ''}")).decode()


def origin(url: URL) -> tuple[str, str | None, int]:
    return "https" if url.scheme == "oci" else url.scheme, url.raw_host, url.port or 443


def may_share_credentials(url: URL, target: URL) -> bool:
    """The same server, or its move from HTTP to HTTPS."""
    ends = origin(url), origin(target)
    return ends[0] == ends[1] or ends == (("http", url.raw_host, 80), ("https", url.raw_host, 443))


def _authority(text: str) -> str:
    login, at, server = text.rpartition("@")
    url = URL(f"//{server}")
    if not url.raw_host:
        raise ValueError("it names no host")
    return quote(login, safe="%:") + at + url.raw_authority


def _encode(match: re.Match[str]) -> str:
    return quote(match[0], safe="", errors="surrogateescape")
