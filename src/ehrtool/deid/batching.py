"""Batches of texts, bounded so that memory is too."""

from collections.abc import Callable, Iterable, Iterator

_BATCH_CHARACTERS = 100_000
_MAX_BATCH_ITEMS = 256


def batch_by_length[Item](
    items: Iterable[Item], get_length: Callable[[Item], int]
) -> Iterator[list[Item]]:
    """Yield batches of `items` that are bounded in both their count and their total length."""
    batch: list[Item] = []
    length = 0
    for item in items:
        batch.append(item)
        length += get_length(item)
        if len(batch) == _MAX_BATCH_ITEMS or length >= _BATCH_CHARACTERS:
            yield batch
            batch, length = [], 0
    if batch:
        yield batch
