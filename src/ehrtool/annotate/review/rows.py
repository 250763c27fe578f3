"""The rows of a review's state."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from enum import StrEnum
from typing import Any

from ehrtool.annotate.align import sort_spans
from ehrtool.record import Edit, Record, Span

type Spans = tuple[Span, ...]

LEAD = "lead"
CORPUS_USER = "(corpus)"
"""The author of the gold that a corpus version has. No annotator can have this name."""


class Queue(StrEnum):
    ANNOTATE = "annotate"
    DISPUTES = "disputes"
    ERRORS = "errors"
    IDENTIFIERS = "identifiers"


class TaskStatus(StrEnum):
    """`STORED` is gold that this review has not changed; `EXCLUDED` is unannotated dev or test."""

    OPEN = "open"
    STARTED = "started"
    SINGLE = "single"
    DISPUTED = "disputed"
    FLAGGED = "flagged"
    FINISHED = "finished"
    STORED = "stored"
    EXCLUDED = "excluded"


class AnnotationStatus(StrEnum):
    """`FLAGGED` asks the lead about the spans, and `EXPOSED` reports an identifier in the text."""

    DRAFT = "draft"
    DONE = "done"
    SKIPPED = "skipped"
    FLAGGED = "flagged"
    EXPOSED = "exposed"


@dataclass
class Task:
    """One record of the corpus. It holds de-identified text only.

    Attributes:
        digest, origin: `hash_text` and `hash_origin` of the stored text.
        patient: The patient's pseudonym.
        row_id: The record's row in the store.
        is_deidentified: Whether the stored text is marked as de-identified.
        stored: The record's spans on the stored text, if they are complete gold.
        priority: Lower values are handed out first.
        is_blind: Whether it is in the random sample without suggestions.
        is_available: Whether it is prepared, and needs another annotator.
        copy_count: How many annotators it needs.
        identifiers: The replaced ranges of the stored text.
        edits: The start, end and replacement length of each edit from the stored text to `text`.
        text: What annotators see, once the task is prepared. The remaining spans are on it.
        prior: The record's pseudo-labels or partial gold.
        predicted: The current model's spans.
        gold: The result of this review.
    """

    id: int
    record_id: str
    digest: str
    origin: str
    patient: str | None
    row_id: int
    split: str
    is_deidentified: bool
    stored: Spans | None
    status: str
    priority: int
    is_blind: bool = False
    is_available: bool = False
    is_committed: bool = False
    copy_count: int = 1
    identifiers: Spans = ()
    edits: list[list[int]] = field(default_factory=list)
    text: str | None = field(default=None, repr=False)
    prior: Spans = ()
    predicted: Spans | None = None
    gold: Spans | None = None

    def list_blank_edits(self) -> list[Edit]:
        """Return `edits` with spaces as their text, which suffices to move spans."""
        return [Edit(start, end, " " * length) for start, end, length in self.edits]

    def map_to_shown(self, spans: Iterable[Span]) -> Spans:
        """Return `spans` of the stored text, moved onto `text`."""
        return _move_spans(spans, self.list_blank_edits())

    def map_to_stored(self, spans: Iterable[Span]) -> Spans:
        """Return `spans` of `text`, moved onto the stored text."""
        inverse, shift = [], 0
        for start, end, length in self.edits:
            inverse.append(Edit(start + shift, start + shift + length, " " * (end - start)))
            shift += length - (end - start)
        return _move_spans(spans, inverse)

    def map_gold_to_stored(self) -> Spans | None:
        """Return `gold` on the stored text, or None if there is none.

        A replacement may clip or hide a stored span. Unless it was changed, it stays as it is.
        """
        if self.gold is None or not self.edits:
            return self.gold
        kept = [s for s in self.stored or () if set(self.map_to_shown([s])) <= set(self.gold)]
        changed = set(self.gold).difference(self.map_to_shown(kept))
        return sort_spans([*kept, *self.map_to_stored(changed)])


@dataclass
class Annotation:
    """One user's work on a task, in one queue.

    Attributes:
        spans, suggestions: The confirmed and the unconfirmed spans. In the identifier queue they
            are on the stored text, and otherwise on the task's.
        context: What the lead is asked about, as JSON.
        is_assisted: Whether a model selected the task, or anything was suggested.
        revision: Incremented by every change.
        writer, sequence: The page that made the last change, and its number for that change.
        time: When it last changed, in seconds since the epoch.
    """

    id: int
    task_id: int
    queue: str
    user: str
    spans: Spans = ()
    suggestions: Spans = ()
    status: str = AnnotationStatus.DRAFT
    note: str = ""
    context: Any = None
    is_assisted: bool = False
    revision: int = 0
    writer: str = ""
    sequence: int = 0
    time: float = 0.0


def serialize_spans(spans: Iterable[Span]) -> list[list[Any]]:
    """Return the start, end and label of each of `spans`."""
    return [[span.start, span.end, span.label] for span in spans]


def parse_spans(triples: Iterable[Any]) -> Spans:
    """Return the inverse of `serialize_spans`."""
    return tuple(Span(*triple) for triple in triples)


def _move_spans(spans: Iterable[Span], edits: list[Edit]) -> Spans:
    """Only lengths determine where a span moves, so a blank text stands in for the real one."""
    spans = tuple(spans)
    length = max([0, *(span.end for span in spans), *(edit.end for edit in edits)])
    return Record("", " " * length, spans).edited(edits).spans
