"""All output. Text is only ever text here: nothing in it can move the cursor, set a colour or name an emoji."""

import io
import json
import os
import re
import shutil
from collections.abc import Sequence
from typing import TextIO

from rich.cells import cell_len
from rich.console import Console
from rich.text import Text

Part = str | tuple[str, str]  # Text, or text and its style.

# Controls but for tab and newline, line separators, overrides of the writing direction, and lone surrogates.
_UNSAFE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")
_NARROWEST = 40


def printable(text: str) -> str:
    return _UNSAFE.sub(lambda match: match[0].encode("unicode_escape").decode(), text.replace("\r\n", "\n"))


class Screen:
    """Colour on a terminal, and plain text in a pipe. Lines are wrapped or cut only where there is a `width`."""

    def __init__(self, stream: TextIO) -> None:
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")
        self._stream = stream
        coloured = stream.isatty() and not os.environ.get("NO_COLOR")
        self._console = Console(file=stream, soft_wrap=True) if coloured else None
        # A parent that uses readline exports both by accident, and what it reads from a pipe must not be cut.
        has_width = stream.isatty() or (os.environ.get("COLUMNS") and "LINES" not in os.environ)
        self.width = max(shutil.get_terminal_size().columns, _NARROWEST) if has_width else None

    def line(self, *parts: Part) -> None:
        self._print(_text(parts))

    def block(self, text: str, *, indent: str = "", style: str = "") -> None:
        for line in text.replace("\r\n", "\n").strip("\n").split("\n"):
            self.line(indent if line else "", (line, style))

    def prose(self, lead: Part, *parts: Part, hanging: str = "", most_lines: int | None = None) -> None:
        """One line of words after `lead`, wrapped between words. Further lines begin with `hanging`, or below them."""
        if self.width is None:
            self.line(lead, *parts)
            return
        hanging = hanging or " " * cell_len(_styled(lead)[0])
        room = max(self.width - cell_len(hanging), _NARROWEST // 2)
        lines = list(_text(parts).wrap(self._console or Console(), room))
        for line in lines:
            line.rstrip()
        if most_lines and lines[most_lines:]:
            lines = lines[:most_lines]
            lines[-1].truncate(room - 1)
            lines[-1].append("…")
        for number, line in enumerate(lines):
            self._print(_text([(hanging, "dim") if number else lead]) + line)

    def clipped(self, *parts: Part) -> None:
        text = _text(parts)
        if self.width:
            text.truncate(self.width, overflow="ellipsis")
        self._print(text)

    def table(self, rows: Sequence[Sequence[Part]], *, indent: str = "") -> None:
        for row in aligned(rows):
            self.clipped(indent, *row)

    def json(self, value: object, *, indent: int | None = 2) -> None:
        print(json.dumps(value, indent=indent), file=self._stream, flush=True)

    def _print(self, text: Text) -> None:
        if self._console:
            self._console.print(text)
        else:
            print(text.plain, file=self._stream, flush=True)


def aligned(rows: Sequence[Sequence[Part]]) -> list[list[tuple[str, str]]]:
    """The cells on one line each, padded to their columns."""
    cells = [[(re.sub(r"[\n\t]+", " ", printable(text)), style) for text, style in map(_styled, row)] for row in rows]
    widths = [max(cell_len(text) for text, _ in column) for column in zip(*cells, strict=True)]
    for row in cells:
        while row[1:] and not row[-1][0]:
            row.pop()
        for index, (text, style) in enumerate(row[:-1]):
            row[index] = text + " " * (widths[index] - cell_len(text) + 2), style
    return cells


def _text(parts: Sequence[Part]) -> Text:
    return Text.assemble(*((printable(text), style) for text, style in map(_styled, parts)))


def _styled(part: Part) -> tuple[str, str]:
    return (part, "") if isinstance(part, str) else part
