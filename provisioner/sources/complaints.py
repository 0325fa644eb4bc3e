"""What a server said with a refusal, made fit to quote: short, on one line, and without what we sent it."""

import base64
import html
import json
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from urllib.parse import quote, unquote, unquote_plus

from provisioner.api.redaction import MASK

_LONGEST = 300
_MOST_PARAMETERS = 100  # The rest of a query counts as one, so that a long one costs little.
_JSON_FIELDS = ("code", "error", "message", "error_description", "detail", "details", "errors")
_PUBLIC_PARAMETERS = ("service", "scope", "n", "last")


def in_body(body: bytes, content_type: str) -> str:
    """A registry's errors[], the message in other JSON or in an object store's XML, a page's title, or plain text."""
    text = body.decode(errors="replace").strip()
    if text.startswith(("{", "[")):
        with suppress(ValueError, RecursionError):
            return _in_json(json.loads(text))
    elif text.startswith("<"):
        # Only the first line, because Azure adds the time, which would make each failure look new.
        found = (re.search(rf"<{tag}>\s*([^<\n]*)", text, re.IGNORECASE) for tag in ("title", "code", "message"))
        return ": ".join(html.unescape(match[1]).strip() for match in found if match)
    elif "\ufffd" not in text[:_LONGEST] and "\0" not in text and "html" not in content_type:
        return text
    return ""


def quotable(text: str, secrets: Iterable[str]) -> str:
    printable = "".join(character for character in text if character.isprintable() or character.isspace())
    text = " ".join(hide(printable, secrets).split()).rstrip(". ")
    return text if len(text) <= _LONGEST else f"{text[:_LONGEST]}..."


def hide(text: str, secrets: Iterable[str], mask: str = MASK) -> str:
    for secret in sorted(filter(None, set(secrets)), key=len, reverse=True):
        if len(secret) >= 8:
            text = text.replace(secret, mask)
        elif secret in text:  # A short one, such as the user "git", is hidden only where it stands alone.
            text = re.sub(rf"(?<!\w){re.escape(secret)}(?!\w)", mask, text)
    return re.sub(r"://[^/\s]*@", "://", text)


def secrets_in_header(authorization: str) -> Iterator[str]:
    scheme, _, token = authorization.partition(" ")
    parts = [token]
    if scheme == "Basic":
        with suppress(ValueError):
            parts += base64.b64decode(token).decode(errors="replace").split(":", 1)
    for part in parts:
        yield from (part, quote(part, safe=""))


def secrets_in_query(query: str) -> Iterator[str]:
    for pair in query.split("&", _MOST_PARAMETERS):
        name, _, value = pair.partition("=")
        if name not in _PUBLIC_PARAMETERS:
            for part in (pair, value) if len(value) >= 6 else (pair,):
                yield from (part, unquote(part), unquote_plus(part))


def _in_json(node: object) -> str:
    if isinstance(node, list):
        return "; ".join(dict.fromkeys(filter(None, map(_in_json, node[:5]))))
    if isinstance(node, dict):
        fields = {name.lower(): value for name, value in node.items()}
        return ": ".join(dict.fromkeys(filter(None, (_in_json(fields.get(name)) for name in _JSON_FIELDS))))
    return node if isinstance(node, str) else ""
