"""NRI's transport: two ttrpc connections, multiplexed on one socket. No Python library speaks it."""

import asyncio
import struct
from dataclasses import dataclass

from driver.base import DriverError

PLUGIN_CONNECTION, RUNTIME_CONNECTION = 1, 2  # Named after the side that answers on it.
REQUEST, RESPONSE = 1, 2

_FRAME = struct.Struct(">II")  # connection, length
_HEADER = struct.Struct(">IIBB")  # length, stream, type, flags
_LONGEST = 4 << 20  # ttrpc's own limit for a message.


@dataclass(frozen=True)
class Message:
    connection: int
    stream: int
    kind: int
    data: bytes


class Channel:
    def __init__(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        self._reader = reader
        self._writer = writer
        self._buffers = {PLUGIN_CONNECTION: bytearray(), RUNTIME_CONNECTION: bytearray()}

    def send(self, message: Message) -> None:
        # The peer hands over whole frames only, and reads a header and its body separately.
        for piece in (_HEADER.pack(len(message.data), message.stream, message.kind, 0), message.data):
            if piece:
                self._writer.write(_FRAME.pack(message.connection, len(piece)) + piece)

    async def receive(self) -> Message:
        """A message may span frames, and a frame may hold several. Raises EOFError when the peer is gone."""
        while True:
            for connection, buffer in self._buffers.items():
                if len(buffer) >= _HEADER.size:
                    length, stream, kind, _ = _HEADER.unpack_from(buffer)
                    _check_length(length)
                    if len(buffer) >= (end := _HEADER.size + length):
                        data = bytes(buffer[_HEADER.size : end])
                        del buffer[:end]
                        return Message(connection, stream, kind, data)
            connection, length = _FRAME.unpack(await self._reader.readexactly(_FRAME.size))
            _check_length(length - _HEADER.size)
            payload = await self._reader.readexactly(length)
            if connection in self._buffers:  # NRI's own multiplexer also drops the frames of any other.
                self._buffers[connection] += payload

    def close(self) -> None:
        self._writer.close()


def _check_length(length: int) -> None:
    if length > _LONGEST:
        raise DriverError(
            f"it announced a message of {length:,} bytes, over ttrpc's limit of 4 MiB; check that the socket is NRI's"
        )
