"""A manifest, compressed in blocks so that one object's document can be had without unpacking or parsing the rest."""

import zlib
from array import array
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cache

_BLOCK = 32 << 10
_HEADER = 2  # The bytes that zlib puts before the first block.


@dataclass(frozen=True, slots=True)
class ManifestIndex:
    block_ends: Sequence[int]  # In the packed bytes.
    spans: Sequence[int]  # The start and the end of each object's document, in the unpacked bytes.

    def texts(self, packed: bytes, positions: Iterable[int]) -> list[str]:
        """The documents of the objects at these positions. A List that holds several of them comes once."""

        @cache
        def block(number: int) -> bytes:
            start = self.block_ends[number - 1] if number else _HEADER
            return zlib.decompressobj(-zlib.MAX_WBITS).decompress(packed[start : self.block_ends[number]])

        def text(start: int, end: int) -> str:
            blocks = b"".join(map(block, range(start // _BLOCK, (end - 1) // _BLOCK + 1)))
            return blocks[start % _BLOCK :][: end - start].decode()

        return [text(*span) for span in sorted({self._span(position) for position in positions})]

    def _span(self, position: int) -> tuple[int, int]:
        return self.spans[2 * position], self.spans[2 * position + 1]


def pack(manifest: str, documents: Iterable[str]) -> tuple[bytes, ManifestIndex]:
    """The bytes are one ordinary zlib stream. `documents` has the text of each object's document, in their order."""
    data, spans, start, end, last = manifest.encode(), array("I"), 0, 0, None
    for text in documents:
        if text is not last:
            start = data.index(encoded := text.encode(), start)
            end, last = start + len(encoded), text
        spans.extend((start, end))
    compressor, packed, block_ends = zlib.compressobj(1), bytearray(), array("I")
    for offset in range(0, len(data), _BLOCK):  # After a full flush, nothing refers back to earlier bytes.
        packed += compressor.compress(data[offset : offset + _BLOCK]) + compressor.flush(zlib.Z_FULL_FLUSH)
        block_ends.append(len(packed))
    return bytes(packed + compressor.flush()), ManifestIndex(block_ends, spans)
