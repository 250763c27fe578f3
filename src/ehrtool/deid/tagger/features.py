"""The tagger's input: each character, and the class of each dictionary word that covers it."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

MAX_WORD_CHARACTERS = 4
CLASS_COUNT = 256
LAST_CODE_POINT = 0x20000
"""Later code points are rare Han characters, and share this one's embedding."""

# A slot is the length of a word, and the index of a character in it.
_SLOTS = np.array([(n, i) for n in range(2, MAX_WORD_CHARACTERS + 1) for i in range(n)])
WORD_ROW_COUNT = len(_SLOTS) * CLASS_COUNT
"""The rows of the embedding table that precede those of the characters."""

_SLOT_ROWS = np.arange(len(_SLOTS))[:, None] * CLASS_COUNT
_SLOT_COLUMNS = _SLOTS[:, :1] - 2
_SLOT_SHIFTS = MAX_WORD_CHARACTERS - 1 - _SLOTS[:, 1:]
_HASH_MULTIPLIER, _HASH_MASK = 0x9E3779B1, 0xFFFFFFFF
_FILTER_SHIFT = 10


def hash_word(word: str) -> int:
    """Return the 32-bit key of `word` in a `Vocabulary`."""
    key = 0
    for character in word:
        key = ((key ^ ord(character)) * _HASH_MULTIPLIER) & _HASH_MASK
    return key


def to_code_points(text: str) -> NDArray[np.uint32]:
    return np.frombuffer(text.encode("utf-32-le", "surrogatepass"), "<u4")


@dataclass(frozen=True)
class Vocabulary:
    """The characters and words that the tagger knows.

    Attributes:
        character_rows: The embedding row of each code point up to `LAST_CODE_POINT`.
        word_keys: The sorted `hash_word` of each word.
        word_classes: The class of each word, from 1.
        class_names: The attributes of each class, separated by spaces.
    """

    character_rows: NDArray[np.uint16]
    word_keys: NDArray[np.uint32]
    word_classes: NDArray[np.uint8]
    class_names: NDArray[np.str_]

    def get_attributes(self, word: str) -> list[str]:
        """Return the attributes of the class of `word`, or none if it is unknown."""
        key = np.uint32(hash_word(word))
        index = min(int(self.word_keys.searchsorted(key)), len(self.word_keys) - 1)
        is_known = self.word_keys[index] == key
        return str(self.class_names[self.word_classes[index]]).split() if is_known else []

    def compute_rows(
        self, text: str, word_mask: NDArray[np.bool_] | None = None
    ) -> NDArray[np.int64]:
        """Return the embedding rows [slots, N] that are summed for each character of `text`.

        `word_mask` [N] is for training: a word is ignored if it is false at the word's start.
        """
        codes = to_code_points(text)
        length, margin = len(codes), MAX_WORD_CHARACTERS - 1
        keys = np.zeros((margin, margin + length), np.uint32)
        prefix_keys = codes * np.uint32(_HASH_MULTIPLIER)
        for index in range(margin):
            prefix_keys = (prefix_keys[:-1] ^ codes[index + 1 :]) * np.uint32(_HASH_MULTIPLIER)
            keys[index, margin : margin + len(prefix_keys)] = prefix_keys
        if word_mask is not None:
            keys[:, margin:] *= word_mask
        classes = self._find_classes(keys.ravel())
        rows = np.empty((len(_SLOTS) + 1, length), np.int64)
        rows[0] = self.character_rows.take(codes, mode="clip")
        offsets = _SLOT_COLUMNS * keys.shape[1] + _SLOT_SHIFTS + np.arange(length)
        rows[1:] = classes.take(offsets) + _SLOT_ROWS
        return rows

    def _find_classes(self, keys: NDArray[np.uint32]) -> NDArray[np.uint8]:
        (indices,) = self._key_filter.take(keys >> _FILTER_SHIFT).nonzero()
        candidates = keys[indices]
        matches = self.word_keys[:-1].searchsorted(candidates)
        classes = np.zeros(len(keys), np.uint8)
        classes[indices] = self.word_classes[matches] * (self.word_keys[matches] == candidates)
        return classes

    @cached_property
    def _key_filter(self) -> NDArray[np.bool_]:
        """A bitmap of the keys' high bits, which spares most n-grams the binary search."""
        bitmap = np.zeros(1 << (32 - _FILTER_SHIFT), np.bool_)
        bitmap[self.word_keys >> _FILTER_SHIFT] = True
        return bitmap
