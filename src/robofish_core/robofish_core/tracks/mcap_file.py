"""MCAP files read from the front, so that one without its summary or its last bytes opens too."""

import io
import struct
import zlib
from collections.abc import Iterator
from pathlib import Path

from mcap.data_stream import ReadDataStream
from mcap.opcode import Opcode
from mcap.records import Attachment, Channel, Chunk, McapRecord, Message, Metadata, Schema
from mcap.stream_reader import get_chunk_data_stream

from robofish_core.errors import UserError

MAGIC = b"\x89MCAP0\r\n"
MAX_RECORD_BYTES = 2**29
MESSAGE = int(Opcode.MESSAGE)
MESSAGE_HEADER = 22
"""A message record's channel, sequence number and two times come before its data."""

_FRAME = struct.Struct("<BQ")
_KINDS: dict[int, type[Schema | Channel | Metadata | Attachment]] = {
    Opcode.SCHEMA: Schema,
    Opcode.CHANNEL: Channel,
    Opcode.METADATA: Metadata,
    Opcode.ATTACHMENT: Attachment,
}


class McapFile:
    """After reading, `closed` tells whether its writer finished, and `damaged` counts the chunks
    and other records that had to be skipped before the end."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.closed = False
        self.damaged = 0

    def records(self) -> Iterator[McapRecord]:
        """Every intact Schema, Channel, Message, Metadata and Attachment, in the stored order."""
        for block in self.blocks():
            for opcode, body in block:
                if record := self.parse(opcode, body):
                    yield record

    def parse(self, opcode: int, body: bytes) -> McapRecord | None:
        stream = ReadDataStream(io.BytesIO(body))
        try:
            if opcode == MESSAGE:
                return Message.read(stream, len(body))
            return _KINDS[opcode].read(stream) if opcode in _KINDS else None
        except Exception:  # The library raises whatever the garbage leads to.
            self.damaged += 1
            return None

    def blocks(self) -> Iterator[list[tuple[int, bytes]]]:
        """The records as (opcode, body), a chunk at a time. Several times faster than `records`."""
        size = self.path.stat().st_size
        with self.path.open("rb", buffering=2**20) as file:
            start = file.read(len(MAGIC))
            if not MAGIC.startswith(start.rstrip(b"\0")):
                raise UserError(f"{self.path}: not an MCAP file")
            frame = file.read(_FRAME.size)
            while len(frame) == _FRAME.size:
                opcode, length = _FRAME.unpack(frame)
                if opcode == 0 or length > min(size, MAX_RECORD_BYTES):
                    break
                body = file.read(length)
                frame = file.read(_FRAME.size)
                if len(body) < length:
                    break
                if opcode in (Opcode.DATA_END, Opcode.FOOTER):
                    self.closed = self._ends_properly(size)
                    return
                last = not frame or frame[0] == 0
                if opcode == Opcode.CHUNK:
                    yield self._unpack(body, last)
                elif frame[:1] == b"\0" and body[-1:] == b"\0":
                    break  # A power cut leaves zeros, which may begin inside this record.
                elif opcode != Opcode.MESSAGE_INDEX:
                    yield [(opcode, body)]
        self.closed = self._ends_properly(size)
        self.damaged += self.closed

    def _ends_properly(self, size: int) -> bool:
        with self.path.open("rb") as file:
            file.seek(max(len(MAGIC), size - len(MAGIC)))
            return file.read() == MAGIC

    def _unpack(self, body: bytes, last: bool) -> list[tuple[int, bytes]]:
        try:
            chunk = Chunk.read(ReadDataStream(io.BytesIO(body)))
            if chunk.uncompressed_size > MAX_RECORD_BYTES:
                raise ValueError
            stream, size = get_chunk_data_stream(chunk)
            data = stream.read(size)
            if chunk.uncompressed_crc not in (0, zlib.crc32(data)):
                raise ValueError
        except Exception:  # Each decompressor has errors of its own.
            self.damaged += not last
            return []
        records, position, unpack = [], 0, _FRAME.unpack_from
        while position + _FRAME.size <= size:
            opcode, length = unpack(data, position)
            start = position + _FRAME.size
            if opcode == 0 or start + length > size:
                break
            position = start + length
            records.append((opcode, data[start:position]))
        unchecked_tail = last and not chunk.uncompressed_crc and body[-1:] == b"\0"
        if position < size or unchecked_tail:
            self.damaged += not last
            return records[:-1]
        return records
