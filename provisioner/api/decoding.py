"""The one place where a user's manifests and values turn from bytes into text."""

from math import inf

from charset_normalizer import from_bytes


def decode(content: bytes) -> str:
    """UTF-8, or the UTF-16 or UTF-32 that a byte order mark names. Raises ValueError, which never quotes the bytes."""
    # The library takes the last two only with a mark, so it never guesses. No text is too odd for the threshold.
    match = from_bytes(content, cp_isolation=["utf_8", "utf_16", "utf_32"], threshold=inf).best()
    if match is None:
        raise ValueError("it is not UTF-8 text")
    return str(match)
