"""The one place where a user's manifests and values turn from bytes into text."""

import json


def decode(content: bytes) -> str:
    """UTF-8, UTF-16 or UTF-32, as the YAML and JSON standards have it. The ValueError never quotes the bytes."""
    try:
        return content.decode(json.detect_encoding(content))
    except UnicodeDecodeError as error:
        raise ValueError(f"byte {error.start} is not UTF-8") from None
