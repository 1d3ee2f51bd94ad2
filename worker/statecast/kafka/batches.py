"""Cutting and joining batches of one partition's messages."""

from statecast.kafka.client import Batch


def split(batch: Batch, count: int) -> tuple[Batch, Batch]:
    """The first `count` messages, and the others."""
    if count >= len(batch.offsets):
        return batch, Batch(batch.source, [], [], [], [], batch.position, batch.lag, blocked=batch.blocked)

    def part(which: slice, position: int) -> Batch:
        lag = batch.lag + batch.position - position
        offsets = batch.offsets[which]
        columns = offsets, batch.timestamps[which], batch.keys[which], batch.values[which]
        ids = batch.schema_ids and {one: batch.schema_ids[one] for one in offsets if one in batch.schema_ids}
        unread = batch.unread and {one: batch.unread[one] for one in offsets if one in batch.unread}
        return Batch(batch.source, *columns, position, lag, ids, unread, batch.blocked and position == batch.position)

    middle = batch.offsets[count]
    return part(slice(count), middle), part(slice(count, None), batch.position)


def join(first: Batch, second: Batch) -> Batch:
    offsets, timestamps = first.offsets + second.offsets, first.timestamps + second.timestamps
    columns = offsets, timestamps, first.keys + second.keys, first.values + second.values
    ids, unread = {**first.schema_ids, **second.schema_ids}, {**first.unread, **second.unread}
    return Batch(first.source, *columns, second.position, second.lag, ids, unread, second.blocked)
