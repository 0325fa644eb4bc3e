"""The texts that a redactor seeks, and how long it keeps them.

A chart that calls `genCA` makes new secrets at every render. So a secret stays only while something holds it, such as
a recent revision, and after that while it is among the newest of the rest.
"""

import time
from collections.abc import Hashable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass

MOST_SPARE = 64 << 10  # Characters of the secrets that nothing holds.
SHORTEST = 3  # Masking "1" or "no" would shred the log and give the value away.
START = 6  # The characters by which a needle is looked up.
_FEW = 1000

Holder = tuple[str, Hashable]  # Its kind and its name, such as ("revision", 3).


@dataclass(eq=False, slots=True)
class _Needle:
    text: str
    holders: int = 0
    last_used: float = 0.0  # Zero for one that never reached the cluster.


class SecretMemory:
    def __init__(self) -> None:
        self.needles: dict[str, _Needle] = {}  # In lower case, and with single spaces.
        self.words: dict[str, str] = {}  # Those that are only letters, in their own case, and their needles.
        self.lessons = 0  # It rises with each new needle or word.
        self.complete_since = 0.0  # Whatever was made before then may show a secret that has been forgotten.
        self._by_start: dict[str, list[str]] = {}  # Empty until there are enough needles to need it.
        self._held: dict[Holder, set[_Needle]] = {}  # The one that was used last comes last.
        self._holding: set[_Needle] | None = None
        self._last_sweep = 0.0
        self._may_have_surplus = False

    def add(self, text: str, word: str = "") -> None:
        if (needle := self.needles.get(text)) is None:
            needle = self.needles[text] = _Needle(text)
            if self._by_start:
                self._by_start.setdefault(text[:START], []).append(text)
            self.lessons += 1
        if word and word not in self.words:
            self.words[word] = text
            self.lessons += 1
        if self._holding is None:
            needle.last_used, self._may_have_surplus = time.time(), True
        elif needle not in self._holding:
            self._holding.add(needle)
            needle.holders += 1

    def candidates(self, text: str) -> list[str]:
        """At least those needles whose start is in the text. Seeking each of very many would take seconds."""
        if len(self.needles) <= _FEW:
            return list(self.needles)
        if not self._by_start:
            for needle in self.needles:
                self._by_start.setdefault(needle[:START], []).append(needle)
        pieces = (text[place : place + length] for length in range(SHORTEST, START + 1) for place in range(len(text)))
        return [
            needle for start in set(filter(self._by_start.__contains__, pieces)) for needle in self._by_start[start]
        ]

    def note_found(self, text: str) -> None:
        """What a text has shown may well be shown again."""
        if needle := self.needles.get(text):
            needle.last_used = time.time()

    @contextmanager
    def holding(self, holder: Holder, *, also: Holder | None = None) -> Iterator[None]:
        """What is learnt in the block stays until the holder is released, and so does what `also` holds now."""
        outer = self._holding
        self._holding = self._held[holder] = self._held.pop(holder, set())
        try:
            for needle in self._held.get(also, ()) if also else ():
                self.add(needle.text)
            yield
        finally:
            self._holding = outer

    @contextmanager
    def replacing(self, holder: Holder) -> Iterator[None]:
        self.release(holder)
        with self.holding(holder):
            yield

    def release(self, holder: Holder, *, was_used: bool = True) -> None:
        now = time.time()
        for needle in self._held.pop(holder, ()):
            needle.holders -= 1
            needle.last_used = now if was_used else needle.last_used
            self._may_have_surplus = True

    def keep_latest(self, kind: str, count: int, *, besides: Hashable = None) -> None:
        """Release the other holders of this kind."""
        for holder in [holder for holder in self._held if holder[0] == kind and holder[1] != besides][:-count]:
            self.release(holder)

    def sweep(self) -> None:
        """Forget the surplus, except what was used since the last sweep. Call it while no work is under way."""
        recent, self._last_sweep = self._last_sweep, time.time()
        if not self._may_have_surplus:
            return
        spare = [needle for needle in self.needles.values() if not needle.holders]
        surplus = sum(len(needle.text) for needle in spare) - MOST_SPARE
        for needle in sorted(spare, key=lambda needle: needle.last_used):
            if surplus <= 0 or needle.last_used >= recent:
                break
            surplus -= len(needle.text)
            del self.needles[needle.text]
            self._by_start = {}
            self.complete_since = max(self.complete_since, needle.last_used)
        self.words = {word: text for word, text in self.words.items() if text in self.needles}
        self._may_have_surplus = surplus > 0
