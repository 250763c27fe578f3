"""A term list as a tagger: dictionary matching, which needs no training and no torch."""

import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path

from ehrtool.errors import DataError
from ehrtool.io import read_term_rows
from ehrtool.models.inputs import iterate_texts
from ehrtool.progress import SILENT, Progress
from ehrtool.record import Record, Span, flatten_spans
from ehrtool.text import TermMatcher, hash_text

_LABEL_HEADER = re.compile(
    r"(?i)((entity|term|semantic)[ _]?)?(labels?|types?|tags?|category|class)"
    r"|(实体|术语|语义)?(标签|类型|类别|分类)"
)
# A number is a frequency, and sentence punctuation indicates prose.
_LABEL = re.compile(r"(?![\d.,]+$)[^。？！，；\"{}=]{1,60}")
_MAX_LABELS = 200
_MAX_LISTED_LINES = 10
# Letter case tells short terms apart: Mg is magnesium, and mg a unit.
_MAX_CASE_SENSITIVE_CHARACTERS = 2
_INSIDE_TOKEN = re.compile(r"(?<=[a-z])[a-z]|(?<=[0-9])[0-9]")
_HINT = "Each line of a term list is a mention, a tab and a label."


class _WidthTable(dict[int, str]):
    """A lazily filled table for `str.translate`, which folds width and preserves offsets."""

    def __missing__(self, code: int) -> str:
        folded = unicodedata.normalize("NFKC", chr(code))
        self[code] = folded if len(folded) == 1 else chr(code)
        return self[code]


_WIDTH_TABLE = _WidthTable()


class TermList:
    """Tags the leftmost longest matches of `entries`, which gives each mention's label.

    Matching ignores width and, except in short terms, letter case. A match never starts or ends
    inside a Latin word or a number. The spans have no confidence.
    """

    def __init__(self, entries: Mapping[str, str]) -> None:
        self.labels = tuple(dict.fromkeys(entries.values()))
        self.version = f"terms-{hash_text(repr(entries))[:8]}"
        self._entries = {term.translate(_WIDTH_TABLE): label for term, label in entries.items()}
        self._caseless_entries = {
            _lower_case(term): label
            for term, label in reversed(self._entries.items())
            if len(term) > _MAX_CASE_SENSITIVE_CHARACTERS
        }
        self._matcher = TermMatcher(map(_lower_case, self._entries))

    @classmethod
    def load(cls, path: Path, progress: Progress = SILENT) -> "TermList":
        """Return the term list in `path`. A mention with several labels gets its most frequent."""
        counts = defaultdict[str, Counter[str]](Counter)
        for mention, label in _read_entries(path, progress):
            counts[mention][label] += 1
        if conflict_count := sum(len(labels) > 1 for labels in counts.values()):
            progress.note(
                f"{path}: {conflict_count:,} mentions have several labels. "
                "Each gets its most frequent label, or else its first."
            )
        return cls({mention: labels.most_common(1)[0][0] for mention, labels in counts.items()})

    def tag(self, texts: Iterable[str | Record]) -> Iterator[tuple[Span, ...]]:
        """Yield the spans of each of `texts`, in input order."""
        return (flatten_spans(list(self._find_spans(text))) for text in iterate_texts(texts))

    def _find_spans(self, text: str) -> Iterator[Span]:
        lowered = _lower_case(text := text.translate(_WIDTH_TABLE))
        for _, start, end in self._matcher.find_matches(lowered):
            if not (_INSIDE_TOKEN.match(lowered, start) or _INSIDE_TOKEN.match(lowered, end)):
                exact_label = self._entries.get(text[start:end])
                if label := exact_label or self._caseless_entries.get(lowered[start:end]):
                    yield Span(start, end, label)


def _lower_case(text: str) -> str:
    """İ is the only character whose lower case is longer."""
    return text.replace("İ", "I").lower()


def _read_entries(path: Path, progress: Progress) -> list[tuple[str, str]]:
    """Return each mention and label of `path`, without its title and header."""
    rows = list(read_term_rows(path, progress))
    start = next((index for index, row in enumerate(rows) if row[2]), 0)
    headers = (i for i, row in enumerate(rows[: start + 3]) if row[2] and _is_header(row[1:]))
    if (header_index := next(headers, None)) is not None:
        start, is_swapped = header_index + 1, not _LABEL_HEADER.fullmatch(rows[header_index][2])
    else:
        is_swapped = _has_labels_first([row[1:] for row in rows[start:]])
    body = [(line, b, a) if is_swapped else (line, a, b) for line, a, b in rows[start:]]
    invalid = [str(n) for n, mention, label in body if not (mention and _LABEL.fullmatch(label))]
    if len(invalid) == len(body):
        raise DataError("this is neither a model nor a term list.", path=path, hint=_HINT)
    if invalid:
        lines = ", ".join(invalid[:_MAX_LISTED_LINES]) + ", ..." * bool(invalid[_MAX_LISTED_LINES:])
        message = f"{len(invalid):,} lines lack a mention or a valid label: {lines}."
        raise DataError(message, path=path, line=int(invalid[0]), hint=_HINT)
    if (label_count := len({label for _, _, label in body})) > _MAX_LABELS:
        message = f"a term list may have {_MAX_LABELS} labels at most, got {label_count:,}."
        raise DataError(message, path=path, hint=_HINT)
    if start:
        progress.note(f"{path}: skipped the title or header above line {body[0][0]}.")
    if is_swapped:
        progress.note(f"{path}: read the first column as labels, and the second as mentions.")
    return [(mention, label) for _, mention, label in body]


def _has_labels_first(pairs: list[tuple[str, str]]) -> bool:
    """Return whether the first column of `pairs` repeats, as labels do, and the second does not."""
    first_count, second_count = len({a for a, _ in pairs}), len({b for _, b in pairs})
    return 2 * first_count < second_count or first_count + 1 < second_count == len(pairs)


def _is_header(cells: Iterable[str]) -> bool:
    return any(map(_LABEL_HEADER.fullmatch, cells))
