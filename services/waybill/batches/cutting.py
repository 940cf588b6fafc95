"""Cuts items into batches."""

import math
from collections.abc import Iterable, Iterator

from waybill.batches.job import BatchSize
from waybill.contracts.limits import MAX_BATCH_BYTES

Item = dict[str, str]  # as the agent gets it

BYTES_PER_TOKEN = 4
ITEM_TOKENS = 12  # its id and the JSON around it


def cut(items: Iterable[Item], size: BatchSize, most_items: int) -> Iterator[list[Item]]:
    """An item that is larger than a batch may be goes alone, and whole."""
    room = min(size.tokens or math.inf, MAX_BATCH_BYTES / BYTES_PER_TOKEN)
    batch: list[Item] = []
    used = 0
    for item in items:
        tokens = math.ceil(len(item["text"].encode()) / BYTES_PER_TOKEN) + ITEM_TOKENS
        if batch and (len(batch) == most_items or used + tokens > room):
            yield batch
            batch, used = [], 0
        batch.append(item)
        used += tokens
    if batch:
        yield batch


def shrunk(items: int, asks_left: int) -> int:
    """The size for the next ask, so that the last has one item: then one that breaks its batch harms no other."""
    return max(1, round(math.pow(items, 1 - 1 / asks_left)))
