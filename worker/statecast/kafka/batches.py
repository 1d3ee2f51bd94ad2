"""Cutting and joining batches of one partition's messages."""

from statecast.kafka.client import Batch


def split(batch: Batch, count: int) -> tuple[Batch, Batch]:
    """The first `count` messages, and the others."""

    def part(which: slice, position: int) -> Batch:
        lag = batch.lag + batch.position - position
        offsets, timestamps = batch.offsets[which], batch.timestamps[which]
        ids = batch.schema_ids and {one: batch.schema_ids[one] for one in offsets if one in batch.schema_ids}
        return Batch(batch.source, offsets, timestamps, batch.keys[which], batch.values[which], position, lag, ids)

    middle = batch.offsets[count] if count < len(batch.offsets) else batch.position
    return part(slice(count), middle), part(slice(count, None), batch.position)


def join(first: Batch, second: Batch) -> Batch:
    offsets, timestamps = first.offsets + second.offsets, first.timestamps + second.timestamps
    keys, values = first.keys + second.keys, first.values + second.values
    ids = {**first.schema_ids, **second.schema_ids}
    return Batch(first.source, offsets, timestamps, keys, values, second.position, second.lag, ids)
