"""For programs that give a `Deployment` a transform. The controller does not, because Helm then rewrites the YAML.

Helm runs plugins/provisioner/hand-over.sh as its post-renderer. The script saves the manifests, tells us
through one pipe and waits for our answer on another, which is far cheaper than starting Python.
"""

import asyncio
import os
from collections.abc import Awaitable, Callable
from pathlib import Path
from types import TracebackType

PLUGINS = Path(__file__).parent / "plugins"

Transform = Callable[[str], Awaitable[str]]


def flags(helm_major: int) -> list[str]:
    if helm_major >= 4:
        return ["--post-renderer=provisioner"]
    return ["--post-renderer=/bin/sh", f"--post-renderer-args={PLUGINS}/provisioner/hand-over.sh"]


class PostRenderer:
    """Serves one Helm process. If the transform raises, Helm stops before any change and `error` is set."""

    def __init__(self, scratch: Path, transform: Transform) -> None:
        self.error: Exception | None = None
        self._file = scratch / "rendered.yaml"
        self._transform = transform

    async def __aenter__(self) -> "PostRenderer":
        self._asked, ask = os.pipe()
        answered, self._answer = os.pipe()
        self.descriptors = (ask, answered)
        self.environment = {
            "RENDER_FILE": str(self._file),
            "RENDER_ASK_FD": str(ask),
            "RENDER_ANSWER_FD": str(answered),
        }
        self._questions: asyncio.Queue[bytes] = asyncio.Queue()
        asyncio.get_running_loop().add_reader(self._asked, lambda: self._questions.put_nowait(os.read(self._asked, 1)))
        self._task = asyncio.create_task(self._serve())
        return self

    async def __aexit__(
        self, kind: type[BaseException] | None, error: BaseException | None, trace: TracebackType | None
    ) -> None:
        self._task.cancel()
        asyncio.get_running_loop().remove_reader(self._asked)
        for descriptor in (self._asked, self._answer, *self.descriptors):
            os.close(descriptor)

    async def _serve(self) -> None:
        while await self._questions.get():
            try:
                result = await self._transform(self._file.read_bytes().decode())
                # Helm 4 refuses empty output, which a chart with only notes would give.
                self._file.write_bytes((result or "# No objects.\n").encode())
            except Exception as error:
                self.error = error
            os.write(self._answer, b"no\n" if self.error else b"ok\n")
