"""Training batches of tagged texts."""

import random
from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ehrtool.deid.tagger.features import Vocabulary
from ehrtool.deid.tagger.network import KINDS

REHEARSAL_FILE = "rehearsal.json.xz"
"""A sample of the bundled tagger's training examples, which further training replays."""

UNKNOWN_KIND = "unknown"
"""The kind of a segment that does not count in the loss."""

_ROW_WIDTHS = (4, 8, 16, 24, 32, 40, 48, 64, 80, 96, 112, 128)
# New text has words that the dictionary lacks.
_WORD_DROPOUT_RATES = (0.0, 0.0, 0.1, 0.3)

type Segments = list[tuple[str, str]]
"""The parts of a folded text, each with its kind. Any other than `KINDS` is no identifier."""


class Example(NamedTuple):
    """A folded `text`, and the tag of each character, which is -1 if it is unknown."""

    text: str
    tags: list[int]


def create_example(segments: Segments) -> Example:
    """Return the text of `segments` with its tags."""
    tags: list[int] = []
    for text, kind in segments:
        if text and kind in KINDS:
            tag = 2 * KINDS.index(kind) + 1
            tags += [tag] + [tag + 1] * (len(text) - 1)
        else:
            tags += [-1 if kind == UNKNOWN_KIND else 0] * len(text)
    return Example("".join(text for text, _ in segments), tags)


def iter_batches(
    examples: Iterable[Example], vocabulary: Vocabulary, batch_characters: int, rng: random.Random
) -> Iterator[tuple[NDArray[np.int64], NDArray[np.int64], NDArray[np.int64]]]:
    """Yield batches for `CompactNetwork` of about `batch_characters`, from endless `examples`."""
    buckets: defaultdict[int, list[Example]] = defaultdict(list)
    mask_rng = np.random.default_rng(rng.getrandbits(32))
    for example in examples:
        for row in _split_example(example, rng):
            width = next(width for width in _ROW_WIDTHS if width >= len(row.text))
            buckets[width].append(row)
            if len(buckets[width]) * width < batch_characters:
                continue
            rows = buckets.pop(width)
            rates = mask_rng.choice(_WORD_DROPOUT_RATES, (len(rows), 1))
            word_mask = mask_rng.random((len(rows), width + 1)) >= rates
            # A further column keeps words from spanning two rows.
            text = "".join(row.text.ljust(width + 1, "\0") for row in rows)
            features = vocabulary.compute_rows(text, word_mask.ravel())
            yield (
                features.reshape(-1, len(rows), width + 1)[:, :, :width],
                np.array([row.tags + [-1] * (width - len(row.tags)) for row in rows]),
                np.array([len(row.text) for row in rows]),
            )


def _split_example(example: Example, rng: random.Random) -> Iterator[Example]:
    """Yield `example` in rows that end outside identifiers, and at punctuation if they can."""
    text, tags = example
    start, max_width = 0, _ROW_WIDTHS[-1]
    while start < len(text):
        end = start + max_width
        if end < len(text):
            ends = [i for i in range(end - rng.randrange(12), end - 48, -1) if not tags[i]]
            end = next((i for i in ends if not text[i - 1].isalnum()), ends[0] if ends else end)
        yield Example(text[start:end], tags[start:end])
        start = end
