"""A table whose rows have a long message. A pipe gets one line for each row, and a terminal gets what fits it."""

from collections.abc import Sequence
from dataclasses import dataclass

from rich.cells import cell_len

from provisioner.cli.bundle.screen import Part, Screen, aligned

_LINES_PER_REMARK = 3


@dataclass(frozen=True)
class Entry:
    cells: dict[str, Part]  # By their headings.
    message: str  # The last column in a pipe.
    remarks: Sequence[tuple[Part, str]]  # In its place on a terminal, below the row: each a label and its text.


def show(screen: Screen, entries: Sequence[Entry], *, spare: Sequence[str]) -> None:
    """The `spare` columns are left out in that order, until the rest fit."""
    columns = list(entries[0].cells)
    if screen.width is None:
        screen.table([_heading([*columns, "MESSAGE"]), *([*entry.cells.values(), entry.message] for entry in entries)])
        return
    for number in range(len(spare) + 1):
        shown = [column for column in columns if column not in spare[:number]]
        heading, *rows = aligned([_heading(shown), *([entry.cells[column] for column in shown] for entry in entries)])
        if max(sum(cell_len(text) for text, _ in row) for row in (heading, *rows)) <= screen.width:
            break
    screen.clipped(*heading)
    for row, entry in zip(rows, entries, strict=True):
        screen.clipped(*row)
        for label, text in entry.remarks:
            screen.prose("  ", label, text, hanging="    ", most_lines=_LINES_PER_REMARK)


def _heading(columns: Sequence[str]) -> list[Part]:
    return [(column, "bold") for column in columns]
