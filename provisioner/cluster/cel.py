"""Evaluates CEL in a child process, where a costly expression can be ended without harm to the controller."""

import asyncio
import json
import sys
import time
from pathlib import Path
from typing import Any

from provisioner.api.errors import ProvisionerError
from provisioner.api.names import Object

CPU_SECONDS = 1
_COSTLY, _REST = 0.1, 3  # After an answer that took this long, the bundle rests this many times as long.
_WORKER = Path(__file__).with_name("cel_worker.py")


class BadExpression(ProvisionerError):
    """No object can make it work, so it is not worth trying again."""


class Cel:
    def __init__(self, worker: "_Worker | None" = None) -> None:
        self._worker = worker or _Worker()
        self._turn = asyncio.Lock()
        self._rests_until = 0.0

    def for_a_bundle(self) -> "Cel":
        """The same process. However many gates a bundle has, it has one question in the line for it."""
        return Cel(self._worker)

    async def evaluate(self, expression: str, body: Object | None) -> bool | str:
        """The result, or what went wrong with this object. With no object it only compiles."""
        result: bool | str = await self._result(expression, body, "BOOL")
        return result

    async def text(self, expression: str, body: Object) -> str:
        """Empty if the expression fails on this object."""
        result = await self._result(expression, body, "STRING")
        return str(result["text"]) if isinstance(result, dict) else ""

    async def value(self, expression: str, cluster: Object | None) -> Any:
        """The expression's variable is `cluster`. With None it only compiles. A ValueError says why it failed."""
        if isinstance(result := await self._result(expression, cluster, "VALUE"), str):
            raise ValueError(result)
        return result["value"]

    async def _result(self, expression: str, body: Object | None, wanted: str) -> Any:
        question = json.dumps([expression, body, wanted]).encode() + b"\n"
        line = await asyncio.shield(self._ask(question))  # An unread answer would go to the next caller.
        if not line:
            raise BadExpression(f"the expression is too costly: it used over {CPU_SECONDS}s of CPU, or too much memory")
        answer = json.loads(line)
        if "invalid" in answer:
            raise BadExpression(f"the expression does not compile: {answer['invalid']}")
        return answer["result"]

    async def close(self) -> None:
        await self._worker.close()

    async def _ask(self, question: bytes) -> bytes:
        async with self._turn:
            await asyncio.sleep(max(0.0, self._rests_until - time.monotonic()))
            line, seconds = await self._worker.ask(question)
            if seconds > _COSTLY:
                self._rests_until = time.monotonic() + _REST * seconds
            return line


class _Worker:
    def __init__(self) -> None:
        self._process: asyncio.subprocess.Process | None = None
        self._turn = asyncio.Lock()

    async def close(self) -> None:
        if self._process and self._process.stdin:
            self._process.stdin.close()
            await self._process.wait()
        self._process = None

    async def ask(self, question: bytes) -> tuple[bytes, float]:
        """The answer, and how long it took."""
        async with self._turn:
            if self._process is None or self._process.returncode is not None:
                pipe, nowhere = asyncio.subprocess.PIPE, asyncio.subprocess.DEVNULL
                self._process = await asyncio.create_subprocess_exec(
                    sys.executable, "-P", _WORKER, str(CPU_SECONDS), stdin=pipe, stdout=pipe, stderr=nowhere
                )
                assert self._process.stdout
                if not await self._process.stdout.readline():
                    raise ProvisionerError("the CEL evaluator did not start; check that cel-expr-python is installed")
            assert self._process.stdin and self._process.stdout
            began = time.monotonic()
            self._process.stdin.write(question)
            if not (line := await self._process.stdout.readline()):
                await self.close()
            return line, min(CPU_SECONDS, time.monotonic() - began)
