"""Keeps secret values out of the status, Events and logs."""

import base64
import json
import re
from collections.abc import Iterable, Iterator

MASK = "[redacted]"
SHORTEST = 3  # Masking "1" or "no" would shred the log and give the value away.
SHORTEST_INSIDE_A_WORD = 8

# The API server quotes a value that it could not decode, in its own spelling (1.2e+11), or the whole live Secret.
_QUOTED_VALUE = re.compile(r"(valueUnstructured\{Value:).*\}|(Invalid value: )\"\{(?:[^\"\\]|\\.)*\}\"")
_TOKEN = re.compile(r"eyJ[\w-]{8,}\.eyJ[\w-]+\.[\w-]*")  # A JWT. A pod's own token is in no Secret.


class Redactor:
    """Learns one bundle's secrets as they are rendered or read, and masks them in any spelling."""

    def __init__(self) -> None:
        self._forms: set[str] = set()

    def learn(self, secrets: Iterable[str]) -> None:
        self._forms.update(form for secret in secrets for form in _forms(secret) if len(form) >= SHORTEST)

    def __call__(self, text: str) -> str:
        if "Secret" in text:
            text = _QUOTED_VALUE.sub(lambda match: f"{match[1]}{MASK}}}" if match[1] else match[2] + MASK, text)
        if ".eyJ" in text:
            text = _TOKEN.sub(MASK, text)
        spans = sorted(span for form in self._forms if form in text for span in _spans(form, text))
        pieces, position = [], 0
        for start, end in spans:  # Overlapping secrets merge, so that no part of either remains.
            if start >= position:
                pieces += [text[position:start], MASK]
            position = max(position, end)
        return "".join([*pieces, text[position:]])


def _forms(secret: str) -> Iterator[str]:
    if len(secret.strip()) < SHORTEST:
        return
    yield base64.b64encode(secret.encode(errors="replace")).decode()
    lines = [line.strip() for line in secret.splitlines() if len(line.strip()) >= SHORTEST_INSIDE_A_WORD]
    for text in {secret.strip(), *lines}:
        yield text
        for ascii_only in (False, True):
            quoted = text
            for _ in range(3):  # Helm quotes errors that quote JSON.
                quoted = json.dumps(quoted, ensure_ascii=ascii_only)[1:-1]
                yield quoted


def _spans(form: str, text: str) -> Iterator[tuple[int, int]]:
    start = text.find(form)
    while start >= 0:
        end = start + len(form)
        inside_a_word = text[start - 1 : start].isalnum() or text[end : end + 1].isalnum()
        if len(form) >= SHORTEST_INSIDE_A_WORD or not inside_a_word:
            yield start, end
        start = text.find(form, start + 1)
