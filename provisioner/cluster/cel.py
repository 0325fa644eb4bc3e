"""Evaluates CEL in a child process, where a costly expression can be ended without harm to the controller."""

import asyncio
import json
import sys
from pathlib import Path

from provisioner.api.errors import ProvisionerError
from provisioner.api.names import Object

CPU_SECONDS = 1
_WORKER = Path(__file__).with_name("cel_worker.py")


class BadExpression(ProvisionerError):
    """No object can make it work, so it is not worth trying again."""


class Cel:
    def __init__(self) -> None:
        self._process: asyncio.subprocess.Process | None = None
        self._turn = asyncio.Lock()

    async def evaluate(self, expression: str, body: Object | None) -> bool | str:
        """The result, or what went wrong with this object. With no object it only compiles."""
        question = json.dumps([expression, body]).encode() + b"\n"
        line = await asyncio.shield(self._ask(question))  # An unread answer would go to the next caller.
        if not line:
            raise BadExpression(f"the expression is too costly: it used over {CPU_SECONDS}s of CPU, or too much memory")
        answer = json.loads(line)
        if "invalid" in answer:
            raise BadExpression(f"the expression does not compile: {answer['invalid']}")
        result: bool | str = answer["result"]
        return result

    async def close(self) -> None:
        if self._process and self._process.stdin:
            self._process.stdin.close()
            await self._process.wait()
        self._process = None

    async def _ask(self, question: bytes) -> bytes:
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
            self._process.stdin.write(question)
            if not (line := await self._process.stdout.readline()):
                await self.close()
            return line
