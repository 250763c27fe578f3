"""Runs every recognizer, and resolves the overlaps between their spans."""

from bisect import bisect_left
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import accumulate, groupby
from pathlib import Path

from ehrtool.deid.lexicon import LabelledTerms, fold_text
from ehrtool.deid.recognizers import REPLACEMENT_THRESHOLD, RULE_SCORE, VETO_FACTOR, Recognizer
from ehrtool.deid.recognizers.dates import find_dates, find_dates_after_names
from ehrtool.deid.recognizers.headings import find_values_by_heading
from ehrtool.deid.recognizers.patterns import find_patterns
from ehrtool.deid.recognizers.tagged import PLACE_KINDS, TaggerRecognizer
from ehrtool.deid.tagger.network import TAGGER_FILE, load_bundled_tagger, parse_tagger
from ehrtool.deid.text_variants import (
    TextVariant,
    join_wrapped_lines,
    remove_invisible,
    repair_ocr_errors,
)
from ehrtool.deid.words import is_frequent_word, is_in_clinical_term
from ehrtool.record import Span

type SpanFinder = Callable[[str], list[Span]]
"""Takes text as stored, and returns sorted, disjoint spans."""

_NO_TERMS = LabelledTerms({})
_RULES: tuple[Recognizer, ...] = (find_dates, find_patterns, find_values_by_heading)


@dataclass(frozen=True)
class Detector:
    """A `SpanFinder` of identifiers, which can be sent to a worker.

    Attributes:
        names: Terms that are identifiers wherever they occur, even inside a term of `keep`.
        keep: Terms to preserve. A span that lies wholly inside one is dropped.
        strict: Candidates count as identifiers.
        tagger_file: The content and path of a tagger to use instead of the bundled one.
    """

    names: LabelledTerms = _NO_TERMS
    keep: LabelledTerms = _NO_TERMS
    strict: bool = False
    tagger_file: tuple[bytes, Path] | None = field(default=None, repr=False)

    @classmethod
    def from_directory(
        cls, directory: Path, names: LabelledTerms, keep: LabelledTerms, strict: bool
    ) -> "Detector":
        """Return a detector with the tagger in a workspace's `directory`, if it has one."""
        path = directory / TAGGER_FILE
        return cls(names, keep, strict, (path.read_bytes(), path) if path.exists() else None)

    def __call__(self, text: str) -> list[Span]:
        return self.find_in_batch([text])[0]

    def find_in_batch(self, texts: Sequence[str]) -> list[list[Span]]:
        """Return the identifiers of each of `texts`."""
        results = self._score_batch(texts, self.strict)
        return [
            merge_spans([s for s in spans if self.strict or _is_accepted(s)]) for spans in results
        ]

    def find_candidates(self, text: str) -> list[Span]:
        """Return the spans of `text` that score below the replacement threshold."""
        (spans,) = self._score_batch([text], with_candidates=True)
        return merge_spans([span for span in spans if not _is_accepted(span)])

    def _score_batch(self, texts: Sequence[str], with_candidates: bool) -> list[list[Span]]:
        tagger = parse_tagger(*self.tagger_file) if self.tagger_file else load_bundled_tagger()
        find_tagged = TaggerRecognizer(tagger, list(map(fold_text, texts)), with_candidates)
        return [self._score_spans(text, find_tagged) for text in texts]

    def _score_spans(self, text: str, find_tagged: Recognizer) -> list[Span]:
        """Return the overlapping spans of `text` and of its repaired variants."""
        if variant := remove_invisible(text):
            return variant.restore_offsets(self._score_spans(variant.text, find_tagged))
        spans = self._score_despite_ocr_errors(text, find_tagged)
        if variant := join_wrapped_lines(text):
            spans = list(_veto_wrapped_terms(spans, variant))
            joined = self._score_despite_ocr_errors(variant.text, find_tagged)
            # Joining lines that were separate would mislead the tagger.
            spans += (
                span
                for span in variant.restore_offsets(joined)
                if span.confidence == RULE_SCORE or "\n" in text[span.start : span.end]
            )
        return spans

    def _score_despite_ocr_errors(self, text: str, find_tagged: Recognizer) -> list[Span]:
        text = fold_text(text)
        spans = self._run_recognizers(text, find_tagged)
        if variant := repair_ocr_errors(text):
            if len(variant.text) < len(text):
                # The tagger recognizes clinical terms only once their spaces are removed.
                spans = [
                    s
                    for s in spans
                    if s.confidence == RULE_SCORE or " " not in text[s.start : s.end]
                ]
            spans += variant.restore_offsets(self._run_recognizers(variant.text, find_tagged))
        return spans

    def _run_recognizers(self, text: str, find_tagged: Recognizer) -> list[Span]:
        matches = [span for find_spans in _RULES for span in find_spans(text)]
        certain = merge_spans(list(filter(_is_accepted, matches)))
        others = [*find_tagged(text), *(span for span in matches if not _is_accepted(span))]
        if not (certain or others):
            return list(self.names.find_spans(text))
        spans = _drop_kept(text, [*certain, *_defer_to_rules(text, others, certain)], self.keep)
        accepted = merge_spans(list(filter(_is_accepted, spans)))
        repeats = _find_repeats(text, collect_repeatable_terms(text, accepted), accepted)
        derived = [*repeats, *find_dates_after_names(text, accepted)]
        return [*spans, *_drop_kept(text, derived, self.keep), *self.names.find_spans(text)]


def find_identifiers(
    text: str, *, names: LabelledTerms = _NO_TERMS, keep: LabelledTerms = _NO_TERMS
) -> list[Span]:
    """Return the identifiers of `text` as sorted, disjoint spans, labelled with their kinds.

    It uses the bundled tagger. `names` and `keep` are as in `Detector`.
    """
    return Detector(names, keep)(text)


def _is_accepted(span: Span) -> bool:
    """A listed term or a repeat has no score."""
    return span.confidence is None or span.confidence >= REPLACEMENT_THRESHOLD


def _veto_wrapped_terms(spans: list[Span], unwrapped: TextVariant) -> Iterator[Span]:
    """Yield `spans`, vetoing each tagged name that lies inside a clinical term of `unwrapped`."""
    text = fold_text(unwrapped.text)
    for span in spans:
        score = span.confidence or RULE_SCORE
        start, end = (bisect_left(unwrapped.offsets, offset) for offset in (span.start, span.end))
        is_tagged_name = span.label == "name" and REPLACEMENT_THRESHOLD <= score < RULE_SCORE
        is_vetoed = is_tagged_name and is_in_clinical_term(text, start, end)
        yield replace(span, confidence=score * VETO_FACTOR) if is_vetoed else span


def _defer_to_rules(text: str, spans: list[Span], certain: list[Span]) -> Iterator[Span]:
    """Yield `spans` without the parts that rules have found, so that a date keeps its format."""
    labels = {i: s.label for s in certain for i in range(s.start, s.end)} if spans else {}
    for span in spans:
        overlaps = [labels.get(i) for i in range(span.start, span.end)]
        is_place = span.label in PLACE_KINDS and not overlaps[0]
        if not any(overlaps) or (is_place and "date" not in overlaps):
            yield span
        elif span.label != "date":
            # A rule knows best where a number ends, so the rest of one is only a candidate.
            is_number = span.label != "name" and span.label not in PLACE_KINDS
            score = (span.confidence or 0) * (VETO_FACTOR if is_number else 1)
            start = span.start
            for label, group in groupby(overlaps):
                end = start + len(list(group))
                if not label and sum(map(str.isalnum, text[start:end])) > 1:
                    yield Span(start, end, span.label, score)
                start = end


def detect_in_context(detector: SpanFinder, context: str, text: str) -> list[Span]:
    """Return the identifiers that `detector` finds in `text` when `context` precedes it."""
    return clip_spans(detector(context + text), len(context), len(context) + len(text))


def clip_spans(spans: Iterable[Span], start: int, end: int) -> list[Span]:
    """Return the parts of `spans` in `[start, end)`, with offsets from `start`."""
    parts = ((max(span.start, start), min(span.end, end), span) for span in spans)
    return [Span(i - start, j - start, s.label, s.confidence) for i, j, s in parts if i < j]


def collect_repeatable_terms(text: str, spans: Iterable[Span]) -> dict[str, str]:
    """Return the label of each term from `spans` that is an identifier even without a cue."""
    terms: dict[str, str] = {}
    for span in filter(_is_accepted, spans):
        term = fold_text(text[span.start : span.end])
        if span.label == "name" and 1 < len(term) < 30:
            name = term if term.isascii() else term.replace(" ", "")
            # A given name also occurs without its surname.
            parts = name.split("·") if "·" in name else [name[-2:]] * (len(name) in (3, 4))
            given = [p for p in parts if len(p) > 1 and not is_frequent_word(p)]
            terms |= dict.fromkeys([term, name, *(p for p in given if not p.isascii())], "name")
        elif span.label not in ("name", "date", "age_over_89") and 4 < len(term) < 100:
            terms[term] = span.label
    return terms


def add_repeats(
    text: str, spans: list[Span], terms: dict[str, str], keep: LabelledTerms
) -> list[Span]:
    """Return `spans`, merged with the occurrences in `text` of `terms` from other texts."""
    text = fold_text(text)
    return merge_spans([*spans, *_drop_kept(text, list(_find_repeats(text, terms, spans)), keep)])


def _find_repeats(text: str, terms: dict[str, str], known_spans: list[Span]) -> Iterator[Span]:
    """Yield new occurrences of `terms` in `text`, except inside a number or a clinical term."""
    known_starts = {span.end: span.start for span in known_spans}
    for span in LabelledTerms(terms).find_spans(text) if terms else ():
        start, end = span.start, span.end
        if known_starts.get(end, end) <= start:
            continue
        boundary_pairs = (text[max(0, start - 1) : start + 1], text[end - 1 : end + 1])
        if any(len(pair) == 2 and pair.isascii() and pair.isalnum() for pair in boundary_pairs):
            continue
        if end - start > 2 or not is_in_clinical_term(text, start, end):
            yield span


def merge_spans(spans: list[Span]) -> list[Span]:
    """Return the union of each group of overlapping `spans`, with its longest member's label."""
    merged: list[Span] = []
    max_length = 0
    for span in sorted(spans, key=lambda span: (span.start, -span.end)):
        length = span.end - span.start
        if merged and span.start < merged[-1].end:
            last = merged.pop()
            outranks = last.label == "address" and span.label in ("hospital", "employer")
            label = span.label if length > max_length or outranks else last.label
            if {last.label, span.label} == {"date", "age_over_89"}:
                # A date of birth that was only shifted would still reveal the age.
                label = "age_over_89"
            score = max(last.confidence or RULE_SCORE, span.confidence or RULE_SCORE)
            span = Span(last.start, max(last.end, span.end), label, score)
            length = max(length, max_length)
        merged.append(span)
        max_length = length
    return merged


def _drop_kept(text: str, spans: list[Span], keep: LabelledTerms) -> list[Span]:
    """Return those of `spans` that do not lie inside an occurrence of a term of `keep`."""
    kept_spans = list(keep.find_spans(text))
    if not kept_spans:
        return spans
    ends = [0] * len(text)
    for kept in kept_spans:
        ends[kept.start] = max(ends[kept.start], kept.end)
    max_ends = list(accumulate(ends, max))
    return [span for span in spans if max_ends[span.start] < span.end]
