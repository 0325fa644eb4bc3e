"""Saves memory by keeping one copy of a text that many objects have."""

from collections.abc import Mapping
from functools import lru_cache


def interned(labels: Mapping[str, str]) -> dict[str, str]:
    """For labels that are kept in memory. Thousands of objects have the same keys, and mostly the same values."""
    return {shared(key): shared(value) for key, value in labels.items()}


@lru_cache(maxsize=4096)
def shared(text: str) -> str:
    """An equal text that is already in memory. On Python 3.12, what `sys.intern` is given is never freed."""
    return text
