"""Hands messages to worker.py, which runs only while there are some."""

import asyncio
import itertools
import json
import os
import sys
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import asdict
from weakref import WeakValueDictionary

from provisioner import tasks
from provisioner.notify.protocol import SECONDS, Answer, Question
from provisioner.processes import Guard

AT_ONCE = 32
IDLE_SECONDS = 10.0
PROGRAM = (sys.executable, "-P", "-m", "provisioner.notify.worker")
_PAUSE_AFTER_FAILURE = 1.0
_VARIABLES = {
    *("HTTP_PROXY", "HTTPS_PROXY", "NO_PROXY", "SSL_CERT_FILE", "SSL_CERT_DIR", "TZ"),
    *("PYTHONPATH", "PYTHONHOME", "LD_LIBRARY_PATH"),
}
_BROKEN = Answer("the process that sends notifications ended; check that Apprise is installed, and the pod's memory")


class Sender:
    def __init__(self, may_send: Callable[[], bool] = lambda: True, program: Sequence[str] = PROGRAM) -> None:
        self._may_send = may_send
        self._program = program
        self._turns: WeakValueDictionary[str, asyncio.Lock] = WeakValueDictionary()
        self._room = asyncio.Semaphore(AT_ONCE)
        self._worker: _Worker | None = None

    async def check(self, url: str) -> str:
        """Why the URL can never be used, if so. Nothing is sent."""
        answer = await self._ask(Question(url))
        return answer.problem if answer.is_final else ""

    async def send(self, message: Question) -> Answer:
        """One try. A receiver gets one message at a time, so a hanging one takes only one of the places."""
        turn, pause = self._turns.setdefault(message.url, asyncio.Lock()), 0.0
        await turn.acquire()
        try:
            answer = await self._ask(message)
            pause = _PAUSE_AFTER_FAILURE if answer.problem else answer.pause
            return answer
        finally:
            asyncio.get_running_loop().call_later(pause, turn.release)

    async def close(self) -> None:
        if self._worker:
            await self._worker.close()

    async def _ask(self, question: Question) -> Answer:
        async with self._room:
            if question.title and not self._may_send():
                return Answer("this controller does not hold its Lease", reached=question.reached)
            if self._worker is None or self._worker.has_ended:
                self._worker = _Worker(self._program)
            return await self._worker.ask(question)


class _Worker:
    def __init__(self, program: Sequence[str]) -> None:
        self.has_ended = False
        self._numbers = itertools.count()
        self._waiting: dict[int, asyncio.Future[Answer]] = {}
        self._questions: asyncio.Queue[bytes] = asyncio.Queue()
        self._idle: asyncio.TimerHandle | None = None
        self._task = asyncio.create_task(self._run(program))

    async def ask(self, question: Question) -> Answer:
        loop, number = asyncio.get_running_loop(), next(self._numbers)
        if self._idle:
            self._idle.cancel()
        answer: asyncio.Future[Answer] = loop.create_future()
        self._waiting[number] = answer
        self._questions.put_nowait(json.dumps([number, asdict(question)]).encode() + b"\n")
        try:
            async with asyncio.timeout(2 * SECONDS):  # The fork has its own alarm, but may have been killed.
                return await answer
        except TimeoutError:
            return Answer(f"it did not answer within {SECONDS}s", reached=question.reached)
        finally:
            del self._waiting[number]
            if not self._waiting:
                self._idle = loop.call_later(IDLE_SECONDS, self._end)

    async def close(self) -> None:
        self.has_ended = True
        await tasks.end(self._task)

    def _end(self) -> None:
        self.has_ended = True
        self._task.cancel()

    async def _run(self, program: Sequence[str]) -> None:
        guard, process, helpers = Guard(), None, []
        try:
            with suppress(OSError):
                process = await asyncio.create_subprocess_exec(
                    *program,
                    stdin=asyncio.subprocess.PIPE,
                    stdout=asyncio.subprocess.PIPE,
                    stderr=asyncio.subprocess.DEVNULL,  # A traceback may quote a URL.
                    env={name: value for name, value in os.environ.items() if name.upper() in _VARIABLES},
                    process_group=guard.group,
                )
                helpers = [asyncio.create_task(work(process)) for work in (self._write, self._read)]
                await asyncio.wait(helpers, return_when=asyncio.FIRST_COMPLETED)
        finally:
            self.has_ended = True
            guard.close()
            for answer in self._waiting.values():
                if not answer.done():
                    answer.set_result(_BROKEN)
            await tasks.end(*helpers)
            if process:
                await process.wait()

    async def _write(self, process: asyncio.subprocess.Process) -> None:
        assert process.stdin
        while (question := await self._questions.get()) and process.returncode is None:
            process.stdin.write(question)

    async def _read(self, process: asyncio.subprocess.Process) -> None:
        assert process.stdout
        async for line in process.stdout:
            number, fields = json.loads(line)
            if (answer := self._waiting.get(number)) and not answer.done():
                answer.set_result(Answer(**{**fields, "reached": tuple(fields["reached"])}))
