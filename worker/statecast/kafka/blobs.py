"""A column of byte strings in one buffer, which kernels read and write without an object for each."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, overload

import numpy as np
from numpy.typing import NDArray

from statecast_models.core.arrays import Flags, Ints
from statecast_models.core.kernels import bare_kernel, part

Bytes = NDArray[np.uint8]


@dataclass(frozen=True, eq=False)
class Blobs(Sequence[bytes]):
    """Its arrays are contiguous and writable, so that each kernel is compiled once. Nobody changes them."""

    data: Bytes
    starts: Ints
    sizes: Ints  # -1 stands for None, which only a kernel tells from an empty string

    @staticmethod
    def of(items: Sequence[Any]) -> "Blobs":
        """From bytes and Nones. It is free for `Blobs`."""
        if isinstance(items, Blobs):
            return items
        try:
            data = bytearray().join(items)
        except TypeError:
            blobs = Blobs.of([b"" if item is None else item for item in items])
            blobs.sizes[[item is None for item in items]] = -1
            return blobs
        return Blobs.cut(np.frombuffer(data, np.uint8), np.fromiter(map(len, items), np.int64, len(items)))

    @staticmethod
    def cut(data: Bytes, sizes: Ints) -> "Blobs":
        """Those that lie end to end."""
        return Blobs(data, sizes.cumsum() - sizes, sizes)

    @staticmethod
    def rows(table: NDArray[Any]) -> "Blobs":
        """The bytes of each row."""
        data = np.require(table, requirements=["C", "W"]).reshape(-1).view(np.uint8)
        return Blobs.cut(data, np.full(len(table), len(data) // max(len(table), 1)))

    @staticmethod
    def repeated(item: bytes, count: int) -> "Blobs":
        return Blobs(np.frombuffer(bytearray(item), np.uint8), np.zeros(count, np.int64), np.full(count, len(item)))

    @staticmethod
    def joined(*columns: "Blobs") -> "Blobs":
        """For each place, the columns' strings one after the other. The results lie end to end."""
        sizes = np.maximum([column.sizes for column in columns], 0).sum(axis=0)
        result = Blobs.cut(np.empty(sizes.sum(), np.uint8), sizes)
        at = result.starts.copy()
        for column in columns:
            _append(column.data, column.starts, column.sizes, result.data, at)
        return result

    @staticmethod
    def placed(parts: Sequence[tuple[Ints | slice, "Blobs"]]) -> "Blobs":
        """From parts that each say where their strings go, and that fill every place between them."""
        starts, sizes = np.empty((2, sum(len(one) for _, one in parts)), np.int64)
        shift = 0
        for at, one in parts:
            starts[at], sizes[at], shift = one.starts + shift, one.sizes, shift + len(one.data)
        buffers = [one.data for _, one in parts] or [np.zeros(0, np.uint8)]
        return Blobs(buffers[0] if len(buffers) == 1 else np.concatenate(buffers), starts, sizes)

    def take(self, which: Ints | Flags) -> "Blobs":
        return Blobs(self.data, self.starts[which], self.sizes[which])

    def only(self, where: Flags | bool) -> "Blobs":
        """With the others empty."""
        return Blobs(self.data, self.starts, self.sizes * where)

    def __len__(self) -> int:
        return len(self.sizes)

    @overload
    def __getitem__(self, which: int) -> bytes: ...

    @overload
    def __getitem__(self, which: slice) -> "Blobs": ...

    def __getitem__(self, which: int | slice) -> "bytes | Blobs":
        if isinstance(which, slice):
            return self.take(np.arange(len(self))[which])
        start = self.starts[which]
        return self.data[start : start + max(self.sizes[which], 0)].tobytes()

    def __iter__(self) -> Iterator[bytes]:
        spans = map(slice, self.starts.tolist(), (self.starts + self.sizes.clip(0)).tolist())
        if self.data.size > 4 * self.sizes.sum():  # a few of many
            return map(bytes, map(self.data.data.__getitem__, spans))
        return map(self.data.tobytes().__getitem__, spans)


@part
def copy(source: Bytes, start: int, size: int, target: Bytes, at: int) -> int:
    """Returns where the copy ends. The caller has checked the bounds."""
    # Unsigned, because a signed index may count from the end, which rules out vector instructions.
    first, place, count = np.uint64(start), np.uint64(at), max(size, 0)
    for k in range(np.uint64(count)):
        target[place + k] = source[first + k]
    return at + count


@bare_kernel
def _append(data: Bytes, starts: Ints, sizes: Ints, target: Bytes, at: Ints) -> None:
    for i in range(len(at)):
        at[i] = copy(data, starts[i], sizes[i], target, at[i])
