"""What every part of the driver shares."""

from typing import Any

Object = dict[str, Any]

DRIVER = "dra.cpu"
CAPACITY = f"{DRIVER}/cpu"


class DriverError(Exception):
    """An expected failure. Its message names the thing, the cause and the way out."""
