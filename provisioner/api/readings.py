"""What a text says once its quoting and encodings are undone, and where each part stood before.

The redactor searches these readings, so it keeps each secret once, and not in every spelling. Nothing tells which
functions a chart used, so each is undone by itself, in every order. A wrong guess only gives a reading with no secret.
"""

import base64
import html
import re
from bisect import bisect_right
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from urllib.parse import unquote

Span = tuple[int, int]

# A line may be wrapped many times, since Helm quotes errors that quote a chart's JSON. Most wrappings leave one line.
_DEPTH_OF_A_LINE = 6
_DEPTH_ACROSS_LINES = 2
# Text that is full of escapes has thousands of readings, so the work has a budget, which is counted in characters.
_BASE_BUDGET = 250_000
_BUDGET_PER_CHARACTER = 2
_COST_OF_A_READING = 50
_MOST_READINGS_OF_A_LINE = 256

_ESCAPE = re.compile(
    r"\\(?:u(d[89ab][0-9a-f]{2})\\u(d[c-f][0-9a-f]{2})|((?-i:U)00(?:0[0-9a-f]|10)[0-9a-f]{4}|u[0-9a-f]{4}|x[0-9a-f]{2})|.)",
    re.IGNORECASE,
)
_ESCAPED = dict(zip("0abefnrtvN_LP", "\0\a\b\x1b\f\n\r\t\v\x85\xa0\u2028\u2029", strict=True))  # Go's, JSON's, YAML's.
_PERCENT = re.compile(r"%[c-f][0-9a-f](?:%[89ab][0-9a-f])+|%[0-7][0-9a-f]", re.IGNORECASE)
_PERCENT_OR_PLUS = re.compile(rf"{_PERCENT.pattern}|\+", re.IGNORECASE)
_ENTITY = re.compile(r"&(?:#[0-9]{2}|amp|lt|gt|quot);", re.IGNORECASE)
_DOUBLED_QUOTE = re.compile("''")
_BASE64 = re.compile(r"[A-Za-z0-9+/]{6}(?:[A-Za-z0-9+/]{2,}={0,2}|[A-Za-z0-9+/]=|==)")
_BASE32 = re.compile(r"[A-Z2-7]{8,}=*|[A-Z2-7]{5,7}=+|[a-z2-7]{8,}=*|[a-z2-7]{5,7}=+")
_BASE32_DIGITS = str.maketrans("ABCDEFGHIJKLMNOPQRSTUVWXYZ234567", "0123456789abcdefghijklmnopqrstuv")
_HEX = re.compile(r"[0-9a-fA-F]{6,}")
_TEXT = re.compile(r"[^\udc80-\udcff]{6,}|\A[^\udc80-\udcff]+\Z")  # Among bytes that are not UTF-8.
_SPACES = re.compile(r"\s{2,}|[^\S ]")
_LINE = re.compile(r".+")


@dataclass(frozen=True, slots=True)
class Reading:
    text: str
    source: "Reading | None" = None
    edits: Sequence[tuple[int, int, int, int]] = ()  # A span here, and the span of the source that it replaces.

    def origin(self, start: int, end: int) -> Span:
        """The span of the first text from which this one comes."""
        if self.source is None:
            return start, end
        return self.source.origin(self._in_source(start)[0], self._in_source(end - 1)[1])

    def single_spaced(self) -> "Reading":
        return _replaced(_SPACES, lambda _: " ", self)

    def _in_source(self, position: int) -> Span:
        before = bisect_right(self.edits, position, key=lambda edit: edit[0])
        _, end, source_start, source_end = self.edits[before - 1] if before else (0, 0, 0, 0)
        if position < end:
            return source_start, source_end
        return source_end + position - end, source_end + position - end + 1


def readings(text: str) -> Iterator[Reading]:
    yield (whole := Reading(text))
    budget = _BASE_BUDGET + _BUDGET_PER_CHARACTER * len(text)
    if "\n" in text:
        yield from _undone([whole], _UNQUOTINGS, _DEPTH_ACROSS_LINES, budget)
    lines = [Reading(line[0], whole, [(0, 0, 0, line.start())]) for line in _LINE.finditer(text)]
    yield from _undone(lines, _STEPS, _DEPTH_OF_A_LINE, budget)


def _undone(
    firsts: list[Reading], steps: Sequence[Callable[[Reading], Reading]], depth: int, budget: int
) -> Iterator[Reading]:
    """The shallowest come first, and the budget applies only after one step, so no line can hide another."""
    waiting = deque((first, 1, {first.text}) for first in firsts)
    while waiting:
        reading, level, seen = waiting.popleft()
        if level > 1 and (budget := budget - len(reading.text) - _COST_OF_A_READING) < 0:
            return
        for step in steps:
            if (found := step(reading)).text not in seen:
                yield found
                seen.add(found.text)
                if level < depth and len(seen) < _MOST_READINGS_OF_A_LINE:
                    waiting.append((found, level + 1, seen))


def _replaced(pattern: re.Pattern[str], meaning: Callable[[re.Match[str]], str], source: Reading) -> Reading:
    if not pattern.search(source.text):
        return source
    edits, shift = [], 0

    def replace(match: re.Match[str]) -> str:
        nonlocal shift
        text, start = meaning(match), match.start() + shift
        edits.append((start, start + len(text), *match.span()))
        shift += len(text) - len(match[0])
        return text

    return Reading(pattern.sub(replace, source.text), source, edits)


def _decoded(pattern: re.Pattern[str], decode: Callable[[str], list[bytes]], source: Reading) -> Reading:
    """Only the text inside each encoded run. Any part of that stands for the whole run."""
    pieces, edits, size = [], [], 0
    for run in pattern.finditer(source.text):
        candidates = (data.decode(errors="surrogateescape") for data in decode(run[0].rstrip("=")))
        if text := "".join(f"{part}\n" for candidate in candidates for part in _TEXT.findall(candidate)):
            pieces.append(text)
            edits.append((size, size := size + len(text), *run.span()))
    return Reading("".join(pieces), source, edits) if edits else source


def _unescape(escape: re.Match[str]) -> str:
    if escape[1]:
        return bytes.fromhex(escape[1] + escape[2]).decode("utf-16-be")
    return chr(int(escape[3][1:], 16)) if escape[3] else _ESCAPED.get(escape[0][1], escape[0][1])


def _from_base64(run: str) -> list[bytes]:
    """From each of four starts, since a word or a path may stand right before the encoded text."""
    tails = (run[start:] for start in range(4))
    return [base64.b64decode((tail[:-1] if len(tail) % 4 == 1 else tail) + "==") for tail in tails]


def _from_base32(run: str) -> list[bytes]:
    """The standard library's decoder is a slow loop in Python."""
    size, spare_bits = divmod(5 * len(run), 8)
    return [(int(run.upper().translate(_BASE32_DIGITS), 32) >> spare_bits).to_bytes(size)]


def _from_hex(run: str) -> list[bytes]:
    return [bytes.fromhex(tail[: len(tail) // 2 * 2]) for tail in (run, run[1:])]


_UNQUOTINGS = (
    partial(_replaced, _ESCAPE, _unescape),
    partial(_replaced, _DOUBLED_QUOTE, lambda _: "'"),
    partial(_replaced, _ENTITY, lambda entity: html.unescape(entity[0])),
)
_STEPS = (
    *_UNQUOTINGS,
    partial(_replaced, _PERCENT, lambda code: unquote(code[0])),
    partial(_replaced, _PERCENT_OR_PLUS, lambda code: " " if code[0] == "+" else unquote(code[0])),
    partial(_decoded, _BASE64, _from_base64),
    partial(_decoded, _BASE32, _from_base32),
    partial(_decoded, _HEX, _from_hex),
)
