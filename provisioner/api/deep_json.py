"""The API server stores JSON that is nested 10,000 deep, and Python parses under 1,000 levels.

One such object would end every list and watch that holds it. What we keep is still over the limit for values.
"""

import json
import re
from typing import Any

from provisioner.api.yaml_limits import DEEPEST

_KEPT_LEVELS = 2 * DEEPEST
_SAFE_LEVELS = 700
_TOKEN = re.compile(rb'([\[{])|([\]}])|"(?:[^"\\]++|\\.)*+"?')


def loads(data: bytes | bytearray) -> Any:
    """The result may lack its deepest parts, so it must never be written back."""
    try:
        return json.loads(data)
    except RecursionError:
        return json.loads(shallow(bytes(data)))


def shallow(data: bytes) -> bytes:
    """The same JSON, with null for whatever is nested too deeply."""
    if data.count(b"{") + data.count(b"[") <= _SAFE_LEVELS:
        return data
    pieces, depth, position = [], 0, 0
    for token in _TOKEN.finditer(data):
        if token[1] and (depth := depth + 1) == _KEPT_LEVELS + 1:
            pieces += [data[position : token.start()], b"null"]
        elif token[2] and (depth := depth - 1) == _KEPT_LEVELS:
            position = token.end()
    return b"".join(pieces if depth > _KEPT_LEVELS else [*pieces, data[position:]])
