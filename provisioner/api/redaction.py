"""Keeps secret values out of the status, Events and logs."""

import base64
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from decimal import Decimal
from os.path import commonprefix

from provisioner.api.readings import Reading, Span, readings
from provisioner.api.secret_memory import SHORTEST as SHORTEST
from provisioner.api.secret_memory import START, SecretMemory
from provisioner.api.text import one_line, printable

MASK = "[redacted]"
SHORTEST_INSIDE_A_WORD = 8

# The API server quotes a value that it could not decode, in its own spelling (1.2e+11), or the whole live Secret.
_QUOTED_VALUE = re.compile(r"(valueUnstructured\{Value:).*\}|(Invalid value: )\"\{(?:[^\"\\]|\\.)*\}\"")
_TOKEN = re.compile(r"eyJ[\w-]{8,}\.eyJ[\w-]+\.[\w-]*")  # A JWT. A pod's own token is in no Secret.
_SWITCHES = frozenset({"true", "false", "yes", "off", "null", "none"})
_NUMBER = re.compile(r"[-+]?([0-9]{1,40}(?:\.[0-9]{1,40})?(?:e[-+]?[0-9]{1,2})?)")
_SHORTEST_PART = START  # Of a number in another notation, and of what a cut has left.
_RAISED = str.maketrans("-0123456789", "⁻⁰¹²³⁴⁵⁶⁷⁸⁹", "+")
_CUT = " [cut: "  # As `keep_head` marks it.
_LONGEST_ESCAPE = 10
_LONG_TEXT = 256
_MOST_CLEAN_TEXTS = 16
# Lower case alone does not undo `upper` for the first five, and `html` writes the last one for a NUL.
_ALIKE = (("\u0130", "i"), ("\u0131", "i"), ("\u017f", "s"), ("\xb5", "\u03bc"), ("\u03c2", "\u03c3"), ("\ufffd", "\0"))


class Redactor:
    """Learns one bundle's secrets as they are rendered or read, and masks them in any spelling."""

    def __init__(self) -> None:
        self.memory = SecretMemory()
        self._clean: tuple[int, ...] = ()  # Hashes of long texts with no secret. Notes come again in every pass.

    def learn(self, secrets: Iterable[str]) -> None:
        self.learn_prepared(prepared(secrets))

    def learn_prepared(self, needles: Iterable[tuple[str, str]]) -> None:
        for needle, word in needles:
            self.memory.add(needle, word)

    def __call__(self, text: str) -> str:
        if "Secret" in text:
            text = _QUOTED_VALUE.sub(lambda match: f"{match[1]}{MASK}}}" if match[1] else match[2] + MASK, text)
        if ".eyJ" in text:
            text = _TOKEN.sub(MASK, text)
        pieces, position = [], 0
        for start, end in self._spans(text):  # Overlapping secrets merge, so that no part of either remains.
            if start >= position:
                pieces += [text[position:start], MASK]
            position = max(position, end)
        return "".join([*pieces, text[position:]])

    def _spans(self, text: str) -> list[Span]:
        knowing = [known for known in {self, everywhere} if known.memory.needles]
        key = hash((text, sum(known.memory.lessons for known in knowing)))
        if not knowing or key in self._clean:
            return []
        spans = sorted(span for known in knowing for span in known._find(text))
        if not spans and len(text) > _LONG_TEXT:
            self._clean = (key, *self._clean)[:_MOST_CLEAN_TEXTS]
        return spans

    def _find(self, text: str) -> Iterator[Span]:
        searched = [(reading, _folded(one_line(reading.text))) for reading in readings(text)]
        # Most texts hold no secret, so each needle is first sought in all readings at once.
        haystack = "\n".join(folded for _, folded in searched)
        present = [needle for needle in self.memory.candidates(haystack) if needle in haystack]
        for reading, folded in searched:
            if needles := [needle for needle in present if needle in folded]:
                yield from self._whole(needles, reading.single_spaced())
            if _CUT in folded:
                yield from self._cut_short(reading.single_spaced())

    def _whole(self, needles: list[str], reading: Reading) -> Iterator[Span]:
        folded = _folded(reading.text)
        for needle in needles:
            for start in _positions(needle, folded):
                if self._is_secret(reading.text, start, end := start + len(needle)):
                    self.memory.note_found(needle)
                    yield reading.origin(start, end)

    def _is_secret(self, text: str, start: int, end: int) -> bool:
        found, neighbours = text[start:end], text[start - 1 : start] + text[end : end + 1]
        inside_a_word = any(map(str.isalnum, neighbours))
        if found.isalpha() and found not in self.memory.words:
            # Only as `upper` or `lower` would print it: the user postgres does not hide PostgreSQL or POSTGRES_HOST.
            has_one_case = found in (found.lower(), found.upper()) or not found.isascii()
            return has_one_case and not inside_a_word and "_" not in neighbours
        return len(found) >= SHORTEST_INSIDE_A_WORD or not inside_a_word

    def _cut_short(self, reading: Reading) -> Iterator[Span]:
        """The start of a secret, in a text that was cut before it came here. The cut may have split an escape."""
        folded = _folded(reading.text)
        needles = self.memory.candidates(folded)
        for cut in _positions(_CUT, folded):
            for needle in needles:
                tail = folded[max(0, cut - len(needle) - _LONGEST_ESCAPE) : cut]
                for start in _positions(needle[:_SHORTEST_PART], tail):
                    same = len(commonprefix([needle, tail[start:]]))  # noqa: RUF071 - These are not paths.
                    if _SHORTEST_PART <= same < len(needle) and start + same > len(tail) - _LONGEST_ESCAPE:
                        self.memory.note_found(needle)
                        yield reading.origin(cut - len(tail) + start, cut)


# What belongs to the process and not to a bundle, such as a proxy's password. Every redactor masks this too.
everywhere = Redactor()


def prepared(secrets: Iterable[str]) -> list[tuple[str, str]]:
    """The costly half of learning, which may run in a thread: each needle, with its own case if it is only letters."""
    forms = (one_line(form) for secret in secrets for form in _forms(secret))
    return [(_folded(form), form if form.isalpha() else "") for form in forms if len(form) >= SHORTEST]


def _forms(secret: str) -> Iterator[str]:
    """The secret, and those spellings of it that no reading of a text can undo."""
    text = secret.strip()
    if len(text) < SHORTEST or text.lower() in _SWITCHES:
        return
    yield text
    yield from (line for line in text.splitlines() if len(line.strip()) >= SHORTEST_INSIDE_A_WORD)
    if len(visible := printable(text)) >= SHORTEST_INSIDE_A_WORD:
        yield visible
    if len(secret) == SHORTEST:  # Four characters of base64 look like any word.
        yield base64.b64encode(secret.encode(errors="replace")).decode()
    with suppress(ValueError):  # The chart may pass it through `b64dec`.
        if (
            len(decoded := base64.b64decode(text, validate=True).decode().strip()) >= _SHORTEST_PART
            and decoded.isprintable()
        ):
            yield decoded
    if number := _NUMBER.fullmatch(text):
        yield from (form for form in _notations(number[1]) if len(form) >= _SHORTEST_PART)


def _notations(digits: str) -> Iterator[str]:
    """Helm holds each number as a float, which Go prints in several ways, and rounds if it is long.

    The forms with commas and with a raised exponent are those of an error about the values' schema.
    """
    number = float(digits)
    shortest = Decimal(repr(number)).normalize()
    yield f"{shortest:f}"
    if 1e-4 <= number < 1e6:
        yield f"{shortest:,f}"
    else:
        mantissa, _, exponent = f"{shortest:e}".partition("e")
        yield from (f"{mantissa}e{exponent}", f"{mantissa}e{int(exponent):+03}")
        yield f"{mantissa}\N{MULTIPLICATION SIGN}10" + f"{int(exponent):+03}".translate(_RAISED)
    yield number.hex().partition("p")[0].rstrip("0")
    for whole in (int(number), round(number), int(Decimal(digits))):
        yield from (str(whole), f"{whole:x}")


def _folded(text: str) -> str:
    """In one case, with every character at its old position."""
    if not text.isascii():
        text = text.replace(*_ALIKE[0]).lower()  # The only letter whose lower case is longer.
        for letter, alike in _ALIKE:
            text = text.replace(letter, alike)
    return text.lower()


def _positions(needle: str, text: str) -> Iterator[int]:
    start = text.find(needle)
    while start >= 0:
        yield start
        start = text.find(needle, start + 1)
