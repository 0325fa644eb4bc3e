"""Writing a file so that a reader sees the old content or the new, and never a part."""

import os
from pathlib import Path


def replace(path: Path, text: str, *, durable: bool) -> None:
    draft = path.with_name(f".{path.name}.draft")
    with draft.open("w") as file:
        file.write(text)
        if durable:
            file.flush()
            os.fsync(file.fileno())
    draft.replace(path)
    if durable:
        folder = os.open(path.parent, os.O_RDONLY)
        try:
            os.fsync(folder)
        finally:
            os.close(folder)
