"""All output. Text is only ever text here: nothing in it can move the cursor, set a colour or name an emoji."""

import io
import json
import os
import re
from collections.abc import Sequence
from typing import TextIO

from rich.cells import cell_len
from rich.console import Console
from rich.text import Text

Part = str | tuple[str, str]  # Text, or text and its style.

# Controls but for tab and newline, line separators, overrides of the writing direction, and lone surrogates.
_UNSAFE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")


def printable(text: str) -> str:
    return _UNSAFE.sub(lambda match: match[0].encode("unicode_escape").decode(), text.replace("\r\n", "\n"))


class Screen:
    """Colour on a terminal, and plain text in a pipe. Lines are never wrapped or cut."""

    def __init__(self, stream: TextIO) -> None:
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")
        self._stream = stream
        coloured = stream.isatty() and not os.environ.get("NO_COLOR")
        self._console = Console(file=stream, soft_wrap=True) if coloured else None

    def line(self, *parts: Part) -> None:
        pieces = [(printable(text), style) for text, style in map(_styled, parts)]
        if self._console:
            self._console.print(Text.assemble(*pieces))
        else:
            print("".join(text for text, _ in pieces), file=self._stream, flush=True)

    def block(self, text: str, *, indent: str = "", style: str = "") -> None:
        for line in text.replace("\r\n", "\n").strip("\n").split("\n"):
            self.line(indent if line else "", (line, style))

    def table(self, rows: Sequence[Sequence[Part]], *, indent: str = "") -> None:
        cells = [[(re.sub(r"[\n\t]+", " ", printable(text)), style) for text, style in map(_styled, r)] for r in rows]
        widths = [max(cell_len(text) for text, _ in column) for column in zip(*cells, strict=True)]
        for row in cells:
            while row[1:] and not row[-1][0]:
                row.pop()
            padded = [
                (text + " " * (width - cell_len(text) + 2), style)
                for (text, style), width in zip(row[:-1], widths, strict=False)
            ]
            self.line(indent, *padded, row[-1])

    def json(self, value: object, *, indent: int | None = 2) -> None:
        print(json.dumps(value, indent=indent), file=self._stream, flush=True)


def _styled(part: Part) -> tuple[str, str]:
    return (part, "") if isinstance(part, str) else part
