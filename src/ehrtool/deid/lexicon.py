"""The bundled word lists, text folding, and term lookup."""

import re
from collections.abc import Iterable, Iterator, Mapping
from functools import cache
from itertools import groupby
from operator import itemgetter
from pathlib import Path

from ehrtool.record import Span
from ehrtool.text import TermMatcher, load_simplification_table

DATA_DIRECTORY = Path(__file__).with_name("data")
HAN = "㐀-鿿\U00020000-\U0003134f"
"""The ranges of Han characters, for a regular expression's character class."""


def read_sections(path: Path) -> dict[str, list[str]]:
    """Return the words under each `[heading]` of the list at `path`, in file order."""
    _, *parts = re.split(r"(?m)^\[(.+)\]$", path.read_text("utf-8"))
    return {heading: body.split() for heading, body in zip(parts[::2], parts[1::2], strict=True)}


def _read_word_sets(name: str) -> dict[str, frozenset[str]]:
    sections = read_sections(DATA_DIRECTORY / f"{name}.txt")
    return {heading: frozenset(words) for heading, words in sections.items()}


CUE_WORDS = _read_word_sets("cues")
NAME_WORDS = _read_word_sets("names")
NAME_CHARACTERS = {heading: frozenset("".join(words)) for heading, words in NAME_WORDS.items()}


def build_alternation(words: Iterable[str]) -> str:
    """Return a regular expression that matches the longest of `words`."""
    # Grouping by first character avoids trying every word at every position.
    groups = groupby(sorted(words, key=lambda word: (word[0], -len(word))), itemgetter(0))
    branches = (
        f"{re.escape(first)}(?:{'|'.join(re.escape(word[1:]) for word in group)})"
        for first, group in groups
    )
    return f"(?:{'|'.join(branches)})"


@cache
def _load_folding_table() -> list[int]:
    """Return a list, as `str.translate` handles an exception for each key that a dict lacks."""
    fullwidth = {code: code - 0xFEE0 for code in range(0xFF01, 0xFF5F)}
    punctuation = str.maketrans("\u3000\xa0\u2009\u2002–—−‐‑•・‧∙", "    -----····")
    replacements = fullwidth | load_simplification_table() | punctuation
    table = list(range(max(replacements) + 1))
    for code, folded_code in replacements.items():
        table[code] = folded_code
    return table


def fold_text(text: str) -> str:
    """Return `text` with fullwidth forms as ASCII and traditional characters simplified.

    Unlike `ehrtool.text.fold_case_and_width`, it preserves case and length, and hence offsets.
    """
    return text.translate(_load_folding_table())


class LabelledTerms:
    """Finds terms in folded text. `labels` maps each folded term to its spans' label."""

    def __init__(self, labels: Mapping[str, str]) -> None:
        self._labels = dict(labels)
        self._matcher = TermMatcher(labels)

    def find_spans(self, text: str) -> Iterator[Span]:
        """Yield a span for each occurrence of a term in `text`. Spans may overlap."""
        for _, start, end in self._matcher.find_matches(text) if self._labels else ():
            # The matcher reads a lone surrogate as "?", so a match may differ from its term.
            if label := self._labels.get(text[start:end]):
                yield Span(start, end, label)
