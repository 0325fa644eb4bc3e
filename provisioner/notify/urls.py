"""The key `urls` of a Secret, as people save such a file. It is pure, and Apprise judges each URL later."""

import re

from provisioner.api.decoding import decode

_START = r"""["']?[A-Za-z0-9][A-Za-z0-9+.-]*://"""
# Apprise's own lists have commas or spaces, and `--from-literal` keeps a \n as it was typed.
_SEPARATOR = re.compile(rf"(?:[\s,]|\\r|\\n)+(?={_START})")
_PREFIX = re.compile(rf"^(?:-\s+|\w+\s*=\s*)(?={_START})")  # A YAML list, or an env file.
_INVISIBLE = dict.fromkeys(map(ord, "\ufeff\u200b"))
LONGEST_LINE = 4096


def parse(content: bytes) -> list[tuple[int, str]]:
    """Each URL with the number of its line. The ValueError never quotes the content."""
    found = []
    for number, line in enumerate(re.split(r"\r\n|\r|\n", decode(content).translate(_INVISIBLE)), 1):
        line = line.strip()
        if not line or line.startswith(("#", ";", "//")):
            continue
        if len(line) > LONGEST_LINE:
            raise ValueError(f"line {number} has over {LONGEST_LINE:,} characters")
        line = _unquoted(_PREFIX.sub("", _without_ending(line)))
        found += [(number, _unquoted(url)) for url in _SEPARATOR.split(line)]
    return found


def _without_ending(line: str) -> str:
    """A # without a space before it names a channel."""
    line = re.split(r"\s#", line)[0]
    while (shorter := line.rstrip().removesuffix(",").removesuffix("\\n").removesuffix("\\r")) != line:
        line = shorter
    return line


def _unquoted(text: str) -> str:
    is_quoted = len(text) > 1 and text[0] in "\"'" and text.find(text[0], 1) == len(text) - 1
    return text[1:-1] if is_quoted else text
