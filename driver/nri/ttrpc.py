"""NRI's transport: two ttrpc connections, multiplexed on one socket. No Python library speaks it."""

import asyncio
import struct
from collections import defaultdict
from dataclasses import dataclass

PLUGIN_CONNECTION, RUNTIME_CONNECTION = 1, 2  # Named after the side that answers on it.
REQUEST, RESPONSE = 1, 2

_FRAME = struct.Struct(">II")  # connection, length
_HEADER = struct.Struct(">IIBB")  # length, stream, type, flags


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
        self._buffers: dict[int, bytearray] = defaultdict(bytearray)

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
                    if len(buffer) >= (end := _HEADER.size + length):
                        data = bytes(buffer[_HEADER.size : end])
                        del buffer[:end]
                        return Message(connection, stream, kind, data)
            connection, length = _FRAME.unpack(await self._reader.readexactly(_FRAME.size))
            self._buffers[connection] += await self._reader.readexactly(length)

    def close(self) -> None:
        self._writer.close()
