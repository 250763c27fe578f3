"""The tagger's vocabulary, and the prior vector of each embedding row."""

import math
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping

import numpy as np

from deid_tagger.sources import Entry
from ehrtool.deid.lexicon import NAME_CHARACTERS, fold_text
from ehrtool.deid.tagger.features import (
    CLASS_COUNT,
    LAST_CODE_POINT,
    MAX_WORD_CHARACTERS,
    WORD_ROW_COUNT,
    Vocabulary,
    hash_word,
)

DIVISION_SUFFIX = re.compile("(?<=..)(?:街道|社区|自治[州县旗]|地区|[省市县区镇乡旗盟村])$")
_TAG_GROUPS = {
    "nr": "nr nrfg",
    "nrt": "nrt",
    "ns": "ns",
    "nt": "nt j",
    "nz": "nz",
    "noun": "n vn ng an",
    "verb": "v vg vd",
    "modifier": "a ad b z zg",
    "idiom": "i l",
}
_GROUPS_BY_TAG = {tag: group for group, tags in _TAG_GROUPS.items() for tag in tags.split()}
_COUNT_THRESHOLDS = (5, 60, 1000)
_SYMBOLS = "\n\t" + "".join(map(chr, range(32, 127))) + "。、“”‘’《》【】〔〕「」·…×℃°±→↑↓μ√□〇○"


def classify_words(
    entries: Iterable[Entry], cedict: Mapping[str, str], lists: Mapping[str, list[str]]
) -> dict[str, list[str]]:
    """Return the attributes of each word, from the most important.

    `lists` has the words that get each further attribute. A word that is too long for the
    tagger is stored as its n-grams, and an unknown prefix of a clinical term is a word too.
    """
    attributes = defaultdict(list)
    prefixes = [term[:n] for term in lists["clinical"] if len(term) > 3 for n in (2, 3)]
    for attribute, words in lists.items():
        for word in dict.fromkeys(words):
            attributes[word].append(attribute)
    for word, kind in cedict.items():
        attributes[word].append(kind)
    for word, count, tag in entries:
        rank = sum(count > threshold for threshold in _COUNT_THRESHOLDS)
        attributes[word] += _GROUPS_BY_TAG.get(tag, "function"), f"frequency{rank}"
    for word in prefixes:
        attributes.setdefault(word, ["prefix"])
    words = {w: a for w, a in attributes.items() if 1 < len(w) <= MAX_WORD_CHARACTERS}
    for word, (attribute, *_) in attributes.items():
        if attribute in ("clinical", "medical", "person", "nrt", "division"):
            for start in range(len(word) - MAX_WORD_CHARACTERS + 1):
                words.setdefault(word[start : start + MAX_WORD_CHARACTERS], [attribute, "part"])
    return words


def build_vocabulary(words: Mapping[str, list[str]], characters: list[str]) -> Vocabulary:
    """Return the vocabulary of `words` and of Han `characters`, whose rows are the last."""
    counts = Counter(" ".join(attributes) for attributes in words.values())
    names = {attributes[0] for attributes in words.values()}
    for name, _ in counts.most_common():
        if len(names) < CLASS_COUNT - 1:
            names.add(name)
    class_names = ["", *sorted(names)]

    def find_nearest_class(name: str) -> int:
        first, *others = name.split()
        candidates = [i for i, other in enumerate(class_names) if other.split()[:1] == [first]]
        return min(candidates, key=lambda i: len({*others} ^ {*class_names[i].split()[1:]}))

    classes = {name: find_nearest_class(name) for name in counts}
    table = sorted({hash_word(w): classes[" ".join(a)] for w, a in words.items()}.items())
    # The first two rows are those of an unknown symbol and of an unknown Han character.
    rows = np.full(LAST_CODE_POINT + 1, WORD_ROW_COUNT, np.uint16)
    rows[0x3400:0xA000] = rows[LAST_CODE_POINT] = WORD_ROW_COUNT + 1
    for row, character in enumerate([*_SYMBOLS, *characters], WORD_ROW_COUNT + 2):
        rows[ord(character)] = row
    rows[ord("\r")] = rows[ord("\n")]
    keys, word_classes = np.array(table).T
    return Vocabulary(
        rows, keys.astype(np.uint32), word_classes.astype(np.uint8), np.array(class_names)
    )


def build_priors(
    vocabulary: Vocabulary,
    vectors: Mapping[str, np.ndarray],
    scores: Mapping[str, tuple[float, float]],
    entries: Iterable[Entry],
) -> np.ndarray:
    """Return a vector for each embedding row.

    A character's has its BERT `vectors`, its `scores` in names and its count as a word.
    A word class's has an indicator for each pair of its slot and one of its attributes.
    """
    attributes = sorted({a for name in vocabulary.class_names for a in name.split()})
    slot_count, vector_width = WORD_ROW_COUNT // CLASS_COUNT, len(next(iter(vectors.values())))
    row_count = int(vocabulary.character_rows.max()) + 1
    word_priors = np.zeros((row_count, slot_count, len(attributes)))
    for slot in range(slot_count):
        for index, name in enumerate(vocabulary.class_names):
            word_priors[slot * CLASS_COUNT + index, slot] = [a in name.split() for a in attributes]
    counts = {word: count for word, count, _ in entries if len(word) == 1}
    character_priors = np.zeros((row_count, vector_width + 8))
    for code in np.flatnonzero(vocabulary.character_rows > WORD_ROW_COUNT + 1):
        character, prior = chr(code), character_priors[vocabulary.character_rows[code]]
        prior[8:] = vectors.get(character, 0) / 6
        prior[:8] = (
            *(max(score + 15, 0) / 4 if score else 0 for score in scores.get(character, (0, 0))),
            math.log1p(counts.get(character, 0)) / 5,
            character in NAME_CHARACTERS["foreign"],
            character in NAME_CHARACTERS["never"],
            character.isupper(),
            character.islower(),
            character.isdigit(),
        )
    return np.hstack([word_priors.reshape(row_count, -1), character_priors]).astype(np.float32)


def list_characters(*groups: Iterable[str]) -> list[str]:
    """Return the distinct Han characters of `groups` that folding leaves unchanged."""
    return sorted({c for group in groups for c in group if "一" <= c <= "鿿" and fold_text(c) == c})
