"""The key `urls` of a Secret, as people save such a file. It is pure, and Apprise judges each URL later."""

import base64
import re
from contextlib import suppress

from provisioner.api.decoding import decode

_PAIRS = {
    '"': '"',
    "'": "'",
    "`": "`",
    "<": ">",
    "[": "]",
    "\N{LEFT DOUBLE QUOTATION MARK}": "\N{RIGHT DOUBLE QUOTATION MARK}",
    "\N{LEFT SINGLE QUOTATION MARK}": "\N{RIGHT SINGLE QUOTATION MARK}",
}
_START = rf"[{re.escape(''.join(_PAIRS))}]{{0,2}}[A-Za-z0-9][A-Za-z0-9+.-]*://"
# Apprise's own lists have commas or spaces, and `--from-literal` keeps a \n as it was typed.
# The lookbehinds keep a long run of them from being tried again at each of its characters.
_SEPARATOR = re.compile(rf"(?<![\s,;])(?<!\\[rn])(?:[\s,;]|\\[rn])++(?={_START})")
_PREFIX = re.compile(rf"^(?:[-*]\s+|[\w ,-]+(?:=\s*|:\s+))(?={_START})")  # A list, an env file, tags or a label.
_FRAME = re.compile(r"---|[][|]|urls:\s*(?:\[|\|-?)?")  # The lines around a list in YAML or JSON.
_PLACEHOLDER = re.compile(r"^\$\w|\$[{(]\w+[})]|/\$[A-Z_]{3,}\b|\{\{")
_INVISIBLE = dict.fromkeys(map(ord, "\ufeff\u200b"))
LONGEST_LINE = 4096


def parse(content: bytes) -> list[tuple[int, str]]:
    """Each URL with the number of its line. The ValueError never quotes the content."""
    found = []
    for number, line in enumerate(re.split(r"\r\n|\r|\n", decode(content).translate(_INVISIBLE)), 1):
        line = line.strip()
        if not line or line.startswith(("#", ";", "//")) or _FRAME.fullmatch(line):
            continue
        if len(line) > LONGEST_LINE:
            raise ValueError(f"line {number} has over {LONGEST_LINE:,} characters")
        line = _unquoted(_PREFIX.sub("", _without_ending(line)))
        found += [(number, _unquoted(url)) for url in _SEPARATOR.split(line)]
    return found


def flaw(url: str) -> str:
    """A slip that Apprise would take for a part of the token, so that it would show only when a message is lost."""
    if _PLACEHOLDER.search(url):
        return "it has a variable that nothing filled in; write its value, or percent-encode the $ or {"
    if "://" not in url:
        with suppress(ValueError):
            if b"://" in base64.b64decode(url, validate=True):
                return "it is encoded in base64 once too often; write the plain URL under stringData"
        return ""
    if not url.isprintable():
        return "it has a tab or an invisible character; type it again"
    if " " in url.partition("?")[0].rpartition("@")[2]:  # A password or a parameter may have spaces.
        return "other text follows the URL; begin a comment with #, or write a space in the URL as %20"
    if url.endswith(":"):
        return "it ends with a colon, as in Apprise's YAML files; write the options into the URL, after a ?"
    for opening, closing in _PAIRS.items():
        is_unpaired = url.count(closing) % 2 if opening == closing else opening not in url
        if url.endswith(closing) and is_unpaired:
            return "it ends with a stray quote or bracket; remove that, or percent-encode it"
    return ""


def _without_ending(line: str) -> str:
    """A # without a space before it names a channel."""
    line = re.split(r"\s#", line)[0]
    while (shorter := line.rstrip().rstrip(",;").removesuffix("\\n").removesuffix("\\r")) != line:
        line = shorter
    return line


def _unquoted(text: str) -> str:
    closing = _PAIRS.get(text[:1])
    return text[1:-1].strip() if closing and text.find(closing, 1) == len(text) - 1 else text
