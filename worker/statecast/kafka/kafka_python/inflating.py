"""Decompressing a record batch a piece at a time, since a megabyte of it may hold many gigabytes."""

import gzip
import io
import struct
import zlib
from collections.abc import Callable, Iterator
from functools import partial

import lz4.frame
import snappy
import zstandard
from kafka.errors import UnsupportedCodecError

PIECE_BYTES = 1 << 20
NONE, GZIP, SNAPPY, LZ4, ZSTD = range(5)
CODEC_ERRORS = (EOFError, OSError, RuntimeError, struct.error, zlib.error, snappy.UncompressError, zstandard.ZstdError)

_XERIAL, _XERIAL_HEADER_BYTES = b"\x82SNAPPY\0", 16  # Java's framing of Snappy


def inflate(codec: int, data: bytes) -> Iterator[bytes]:
    """Pieces of `PIECE_BYTES` at most, none empty. Damage shows as one of `CODEC_ERRORS`, or as an early end."""
    if codec == NONE:
        return _pieces(data)
    if codec == SNAPPY:
        return (piece for run in _snappy_runs(data) for piece in _pieces(run))
    read: Callable[[int], bytes]
    if codec == GZIP:
        read = gzip.GzipFile(fileobj=io.BytesIO(data)).read
    elif codec == LZ4:
        read = lz4.frame.LZ4FrameFile(io.BytesIO(data)).read
    elif codec == ZSTD:
        read = zstandard.ZstdDecompressor().stream_reader(data, read_across_frames=True).read
    else:
        raise UnsupportedCodecError(f"the compression codec {codec} is not known")
    return iter(partial(read, PIECE_BYTES), b"")


def _pieces(data: bytes) -> Iterator[bytes]:
    return (data[at : at + PIECE_BYTES] for at in range(0, len(data), PIECE_BYTES))


def _snappy_runs(data: bytes) -> Iterator[bytes]:
    """A block can only be inflated whole, but the format lets it grow no more than 22 times."""
    if not data.startswith(_XERIAL):
        yield snappy.decompress(data)
        return
    at, run = _XERIAL_HEADER_BYTES, bytearray()
    while at < len(data):
        (size,) = struct.unpack_from(">I", data, at)
        run += snappy.decompress(data[at + 4 : at + 4 + size])
        at += 4 + size
        if len(run) >= PIECE_BYTES:
            yield bytes(run)
            run.clear()
    yield bytes(run)
