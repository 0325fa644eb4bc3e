"""Which name was probably meant."""

from collections.abc import Iterable
from difflib import SequenceMatcher, get_close_matches

from provisioner.api.text import some_of

_FEW = 4


def nearest(name: str, names: Iterable[str]) -> str | None:
    """A name with the release's name before it, or without a suffix, is as near as a misspelt one."""
    others = sorted(set(names) - {name})
    if misspelt := [other for other in others if is_misspelling(name, other)]:
        return get_close_matches(name, misspelt, 1, 0)[0]
    extended = [other for other in others if f"-{name}-" in f"-{other}-" or f"-{other}-" in f"-{name}-"]
    return next(iter(get_close_matches(name, others, 1, 0.7) or get_close_matches(name, extended, 1, 0)), None)


def is_misspelling(one: str, other: str) -> bool:
    """They differ by a slip of one or two letters. Names that differ in a number are meant to."""
    if one == other or abs(len(one) - len(other)) > 2:
        return False
    one, other = one.lower(), other.lower()
    if len(one) > 2 and sorted(one) == sorted(other) and sum(map(str.__ne__, one, other)) <= 2:
        return True
    edits = [edit for edit in SequenceMatcher(None, one, other).get_opcodes() if edit[0] != "equal"]
    changed = [(one[start:end], other[low:high]) for _, start, end, low, high in edits]
    size = sum(max(map(len, pair)) for pair in changed)
    is_numbering = any(letter.isdigit() for pair in changed for letter in "".join(pair))
    return not is_numbering and size <= min(2, max(len(one), len(other)) // 4)


def choices(name: str, names: Iterable[str], owner: str) -> str:
    """The end of a line, for a choice among few: the nearest, or else what the owner has."""
    names = sorted(set(names))
    if match := nearest(name, names):
        return f"; did you mean {match}?"
    return f"; {owner} has {some_of(names, _FEW) or 'none'}"
