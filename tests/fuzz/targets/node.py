"""What the driver parses: NRI's frames, sets of CPUs, and a claim's parameters."""

import asyncio
import io
import json
import struct
from contextlib import suppress

from driver import cpuset, parameters
from driver.base import DriverError
from driver.nri.ttrpc import Channel, Message


def _sent(messages):
    wire = io.BytesIO()
    for message in messages:
        Channel(None, wire).send(message)
    return wire.getvalue()


SEEDS = [
    b"0-3,8, 10 - 12",
    b"65530-65535",
    b'{"apiVersion": "v1alpha1", "cpuConfig": {"cpuset": "2-5,8"}}',
    b'{"apiVersion": "v1alpha1", "cpuConfig": {"policy": "spread"}}',
    _sent([Message(1, 1, 1, b"hello"), Message(2, 3, 2, b""), Message(1, 5, 1, b"x" * 40)]),
]
WORDS = [b",", b"-", b"0-65535,", b"99", b"null", b"[]", b"{}", b'"policy"', b"\xff" * 4, struct.pack(">II", 1, 10)]


class _Wire(io.BytesIO):
    async def readexactly(self, size):
        assert size <= 8 << 20, "A peer's length decides how much memory we take."
        if len(data := self.read(size)) < size:
            raise asyncio.IncompleteReadError(data, size)
        return data


def check(data):
    messages = _received(data)
    assert sum(len(message.data) for message in messages) <= len(data)
    assert _received(_sent(messages)) == messages
    text = data.decode(errors="replace")
    with suppress(DriverError):
        cpus = cpuset.parse(text)
        assert max(cpus, default=0) <= cpuset.HIGHEST
        assert cpuset.parse(cpuset.show(cpus)) == cpus
    try:
        raw = json.loads(text)
    except (ValueError, RecursionError):
        return
    with suppress(DriverError):
        found = parameters.parse(raw, "parameters", from_class=False)
        assert found.policy in parameters.POLICIES and found.cpus != frozenset()


def _received(data):
    channel, messages = Channel(_Wire(data), None), []
    with suppress(EOFError, DriverError):
        while True:
            try:
                channel.receive().send(None)  # Nothing waits, so it needs no event loop.
            except StopIteration as done:
                messages.append(done.value)
    return messages
