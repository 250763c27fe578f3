"""Tests of a single word or cell, by the tagger's vocabulary and the tables of characters."""

from functools import cache, lru_cache
from itertools import chain

from ehrtool.deid.lexicon import CUE_WORDS, DATA_DIRECTORY, NAME_CHARACTERS, NAME_WORDS
from ehrtool.deid.tagger.features import MAX_WORD_CHARACTERS
from ehrtool.deid.tagger.network import load_bundled_tagger

_PERSON_WORDS = frozenset(chain(*(w for name, w in CUE_WORDS.items() if name.startswith("before"))))
_PROPER_ATTRIBUTES = frozenset(["nr", "nrt", "nz", "person", "prefix"])
_MAX_NAME_CHARACTERS = 4
_MIN_GIVEN_LOG_PROBABILITY = -10.5


@cache
def _load_name_characters() -> tuple[frozenset[str], frozenset[str]]:
    """Return the surnames, and the plausible characters of a given name."""
    lines = (DATA_DIRECTORY / "characters.tsv").read_text("utf-8").splitlines()
    rows = [(c, float(surname), float(given)) for c, surname, given in map(str.split, lines)]
    given = frozenset(c for c, _, score in rows if _MIN_GIVEN_LOG_PROBABILITY < score < 0)
    surnames = NAME_WORDS["compound"].union(c for c, score, _ in rows if score)
    return surnames, given - NAME_CHARACTERS["never"]


@lru_cache(4096)
def _get_attributes(word: str) -> list[str]:
    is_short = len(word) <= MAX_WORD_CHARACTERS
    return load_bundled_tagger().vocabulary.get_attributes(word) if is_short else []


def is_clinical_word(word: str) -> bool:
    """Return whether `word`, of up to four characters, is a clinical term or a part of one."""
    return "clinical" in _get_attributes(word)


def is_term_prefix(word: str) -> bool:
    """Return whether `word` is no word itself, but begins a clinical term."""
    return "prefix" in _get_attributes(word)


def is_in_clinical_term(text: str, start: int, end: int) -> bool:
    """Return whether `text[start:end]` lies in a clinical term of three characters or more."""
    starts = range(max(0, end - MAX_WORD_CHARACTERS), start + 1)
    words = (text[i : i + length] for i in starts for length in (3, 4) if i + length >= end)
    return any(len(word) > 2 and is_clinical_word(word) for word in words)


def is_common_word(word: str) -> bool:
    """Return whether `word` is in the dictionary, and not as a proper noun."""
    attributes = _get_attributes(word)
    return is_clinical_word(word) or (
        bool(attributes) and _PROPER_ATTRIBUTES.isdisjoint(attributes)
    )


def is_frequent_word(word: str) -> bool:
    """Return whether `word` is clinical, or a common word in the top frequency band."""
    return is_clinical_word(word) or (
        is_common_word(word) and "frequency3" in _get_attributes(word)
    )


def is_person_word(word: str) -> bool:
    """Return whether `word` stands for a person, as 患者 and 其母 do."""
    return word in _PERSON_WORDS


def is_surname(word: str) -> bool:
    """Return whether `word` is a listed surname."""
    return word in _load_name_characters()[0]


def has_surname(word: str) -> bool:
    """Return whether `word` starts with a surname, and is no role or filler of an empty field."""
    return (
        1 < len(word) <= _MAX_NAME_CHARACTERS
        and (is_surname(word[0]) or is_surname(word[:2]))
        and word[-1] not in "族人"
        and word not in NAME_WORDS["blank"]
        and _PERSON_WORDS.isdisjoint([word, word[-2:], word[-3:]])
        and CUE_WORDS["after title"].isdisjoint([word, word[:2]])
    )


def is_plausible_name(word: str) -> bool:
    """Return whether `word` is a surname and a plausible given name, and no clinical term."""
    surnames, given = _load_name_characters()
    surname_length = 2 if word[:2] in surnames and len(word) > 2 else 1
    is_spelled = has_surname(word) and given.issuperset(word[surname_length:])
    return is_spelled and not is_clinical_word(word)
