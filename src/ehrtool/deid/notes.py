"""A plain-text file as one document, processed in blocks of lines so that memory is bounded."""

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import accumulate, islice
from typing import NamedTuple

from ehrtool.deid.batching import batch_by_length
from ehrtool.deid.deidentifier import Deidentifier
from ehrtool.deid.detection import clip_spans, collect_repeatable_terms
from ehrtool.deid.lexicon import LabelledTerms, fold_text
from ehrtool.deid.recognizers.dates import find_months
from ehrtool.deid.recognizers.headings import pair_with_context
from ehrtool.record import Edit, Record, Span, flatten_spans
from ehrtool.text import hash_text

# A block holds a usual note whole.
BLOCK_CHARACTERS = 4000
_OVERLAP_CHARACTERS = 40
_MAX_OCCURRENCES_PER_DETECTION = 3
_MAX_REMEMBERED_TERMS = 10_000


class Passage(NamedTuple):
    """A `text`, and the context that detection reads `before` and `after` it."""

    text: str
    before: str = ""
    after: str = ""

    @property
    def full_text(self) -> str:
        return self.text and self.before + self.text + self.after

    def clip_spans(self, spans: list[Span]) -> list[Span]:
        """Return the parts of `spans`, of `full_text`, that are in `text`."""
        return clip_spans(spans, len(self.before), len(self.before) + len(self.text))


def split_into_blocks(lines: Iterable[str]) -> Iterator[Passage]:
    """Yield `lines` joined into blocks, each with its table's header and its adjacent lines."""
    block: list[str] = []
    before, length = "", 0
    for context, line in pair_with_context(lines):
        # A block ends at the end of a sentence if it can, as no identifier wraps there.
        if length > BLOCK_CHARACTERS * (1 if block and block[-1][-1:] in "。" else 2):
            yield Passage("\n".join(block), before, f"\n{line[:_OVERLAP_CHARACTERS]}")
            before = f"{context or block[-1][-_OVERLAP_CHARACTERS:]}\n"
            block, length = [], 0
        block.append(line)
        length += len(line) + 1
    if block:
        yield Passage("\n".join(block), before)


def deidentify_note(
    blocks: Iterable[tuple[str, list[Span]]], deidentifier: Deidentifier
) -> Iterator[tuple[Record, list[Span], Record]]:
    """Yield each line of a note, its identifiers, and the de-identified line.

    Args:
        blocks: The text of each block from `split_into_blocks`, with its identifiers.
        deidentifier: Replaces the identifiers.
    """
    terms: dict[str, str] = {}
    surrogates: dict[str, str] = {}
    scope, has_dates = None, False
    for index, batch in enumerate(batch_by_length(blocks, lambda block: len(block[0]))):
        text = "\n".join(text for text, _ in batch)
        offsets = accumulate((len(text) + 1 for text, _ in batch), initial=0)
        detected = [
            Span(offset + span.start, offset + span.end, span.label)
            for (_, spans), offset in zip(batch, offsets, strict=False)
            for span in spans
        ]
        if index == 0:
            terms |= collect_repeatable_terms(*batch[0])
            # Batches share a key and a date shift in the way that a patient's records do.
            scope = hash_text(text) if len(batch) > 1 or len(text) >= BLOCK_CHARACTERS else None
        terms |= collect_repeatable_terms(text, _drop_common_words(text, detected))
        has_dates |= any(span.label == "date" for span in detected)
        replaced = spans = deidentifier.add_terms(text, detected, terms)
        if index and has_dates and not deidentifier.mask:
            replaced = list(flatten_spans([*spans, *find_months(fold_text(text))]))
        record = Record("note", text, patient=scope)
        yield from _split_lines(
            record, spans, deidentifier.create_edits(record, replaced, surrogates)
        )
        terms, surrogates = _drop_oldest(terms), _drop_oldest(surrogates)


def _drop_common_words(text: str, spans: list[Span]) -> list[Span]:
    """Return `spans` without the names that are mostly not detected where they occur in `text`.

    In a long file, one false name such as the 程顺利 of 过程顺利 would otherwise spread.
    """
    folded = fold_text(text)
    detection_counts = Counter(folded[s.start : s.end] for s in spans if s.label == "name")
    matches = LabelledTerms(dict.fromkeys(detection_counts, "name")).find_spans(folded)
    counts = Counter(folded[s.start : s.end] for s in matches)
    words = {
        name
        for name, count in detection_counts.items()
        if counts[name] > count * _MAX_OCCURRENCES_PER_DETECTION
    }
    return [span for span in spans if folded[span.start : span.end] not in words]


def _drop_oldest(items: dict[str, str]) -> dict[str, str]:
    return dict(islice(items.items(), max(0, len(items) - _MAX_REMEMBERED_TERMS), None))


def _split_lines(
    block: Record, spans: list[Span], edits: list[Edit]
) -> Iterator[tuple[Record, list[Span], Record]]:
    """Yield the result for each line. A wrapped identifier's surrogate goes on its first line."""
    edits = [replace(e, text=e.text + "\n" * block.text.count("\n", e.start, e.end)) for e in edits]
    output_lines = block.edited(edits).text.split("\n")
    lines = split_spans_by_line(block.text, spans)
    for (line, line_spans), output in zip(lines, output_lines, strict=True):
        yield Record("line", line), line_spans, Record("line", output)


def split_spans_by_line(text: str, spans: list[Span]) -> Iterator[tuple[str, list[Span]]]:
    """Yield each line of `text`, with its parts of the sorted, disjoint `spans`."""
    start = index = 0
    for line in text.split("\n"):
        end, line_spans = start + len(line), []
        while index < len(spans) and (span := spans[index]).start <= end:
            if max(span.start, start) < min(span.end, end):
                line_spans.append(
                    replace(span, start=max(span.start - start, 0), end=min(span.end, end) - start)
                )
            if span.end > end + 1:
                break
            index += 1
        yield line, line_spans
        start = end + 1
