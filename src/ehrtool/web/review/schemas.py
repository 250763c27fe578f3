"""The bodies of the review page's requests."""

from typing import Annotated, Any

from pydantic import AfterValidator, BaseModel, Field

from ehrtool.annotate import AnnotationEdit, AnnotationStatus
from ehrtool.record import Span

_MAX_NOTE_CHARACTERS = 2000
# SQLite's integers have 64 bits.
type Count = Annotated[int, Field(ge=0, lt=2**53)]
type _Note = Annotated[str, Field(max_length=_MAX_NOTE_CHARACTERS)]
type _Word = Annotated[str, Field(min_length=1, max_length=200)]


def _create_spans(triples: list[tuple[int, int, str]]) -> tuple[Span, ...]:
    return tuple(Span(*triple) for triple in triples)


def _check_spans(triples: list[tuple[int, int, str]]) -> list[tuple[int, int, str]]:
    _create_spans(triples)
    return triples


type _Triples = Annotated[list[tuple[Count, Count, _Word]], AfterValidator(_check_spans)]


class EditBody(BaseModel):
    """See `AnnotationEdit`. A span is a start, an end and a label."""

    revision: Count
    writer: _Word
    sequence: Count
    status: AnnotationStatus
    spans: _Triples
    suggestions: _Triples = []
    note: _Note = ""

    def to_edit(self) -> AnnotationEdit:
        """Return the edit that this describes."""
        spans = {key: _create_spans(getattr(self, key)) for key in ("spans", "suggestions")}
        fields: dict[str, Any] = dict(self) | spans
        return AnnotationEdit(**fields)


class NextBody(BaseModel):
    after_id: Count = 0


class RulingBody(BaseModel):
    """See `ReviewSession.settle_recurring_dispute`."""

    key: _Word
    reading: _Triples
    excluded_id: Count

    def to_spans(self) -> tuple[Span, ...]:
        """Return `reading` as spans."""
        return _create_spans(self.reading)


class GuidelineBody(BaseModel):
    label: _Word
    text: _Note


class CommitBody(BaseModel):
    accept_single: bool = False
    auto_split: bool = True
