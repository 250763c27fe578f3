"""Suggestions by dictionary matching: the user's term list, and the mentions annotated so far."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence

from ehrtool.annotate.align import select_free_spans, sort_spans
from ehrtool.annotate.review.rows import Spans
from ehrtool.models import TermList
from ehrtool.record import Record, Span


class TermSuggester:
    """Matches `lexicon` and learned mentions, except those that are more often left unmarked."""

    def __init__(self, lexicon: TermList | None = None) -> None:
        self._lexicon, self._learned = lexicon or TermList({}), TermList({})
        self._label_counts = defaultdict[str, Counter[str]](Counter)
        self._balances = Counter[str]()

    def learn_records(self, records: Sequence[Record]) -> None:
        """Add the mentions of the gold `records`, and count which matches they confirm."""
        for record in records:
            for span in record.spans:
                self._label_counts[record.mention(span)][span.label] += 1
        counts = self._label_counts.items()
        self._learned = TermList({term: labels.most_common(1)[0][0] for term, labels in counts})
        for record in records:
            ranges = {(span.start, span.end) for span in record.spans}
            for span in self._find_matches(record.text):
                self._balances[record.mention(span)] += (
                    1 if (span.start, span.end) in ranges else -1
                )

    def add_terms(self, text: str, spans: Spans) -> Spans:
        """Return `spans`, and the trusted terms in `text` that overlap none of them."""
        matches = (
            s for s in self._find_matches(text) if self._balances[text[s.start : s.end]] >= 0
        )
        return sort_spans(spans + select_free_spans(matches, spans))

    def _find_matches(self, text: str) -> Iterator[Span]:
        """Yield one match for each range. The annotators' label overrides the lexicon's."""
        matches = (
            span for terms in (self._lexicon, self._learned) for span in next(terms.tag([text]))
        )
        yield from {(span.start, span.end): span for span in matches}.values()
