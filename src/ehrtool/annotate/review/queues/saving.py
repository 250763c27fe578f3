"""Saving one edit of an annotation, with optimistic concurrency control."""

from dataclasses import dataclass

from ehrtool.annotate.align import sort_spans
from ehrtool.annotate.imports.validation import LabelUsage, Violation, find_violations
from ehrtool.annotate.review.rows import Annotation, AnnotationStatus, Queue, Spans
from ehrtool.annotate.review.state import StateTransaction
from ehrtool.corpora import Schema, Severity
from ehrtool.errors import EhrtoolError, UsageError
from ehrtool.record import Record


class ConflictError(EhrtoolError):
    """An annotation has changed since the page loaded it."""


class MissingAnnotationError(EhrtoolError):
    """An annotation does not exist, or is another user's."""


@dataclass(frozen=True)
class AnnotationEdit:
    """The new content of an annotation, which the page `writer` loaded at `revision`.

    A page numbers its edits with `sequence`, so a repeated or late request changes nothing.
    """

    revision: int
    writer: str
    sequence: int
    status: AnnotationStatus
    spans: Spans
    suggestions: Spans = ()
    note: str = ""


def get_own_annotation(transaction: StateTransaction, user: str, annotation_id: int) -> Annotation:
    """Return `user`'s annotation `annotation_id`, or raise `MissingAnnotationError`."""
    if rows := transaction.list_annotations("id = ? AND user = ?", annotation_id, user):
        return rows[0]
    raise MissingAnnotationError(f"{user} has no annotation {annotation_id}.")


def apply_edit(
    transaction: StateTransaction,
    annotation: Annotation,
    edit: AnnotationEdit,
    text: str,
    schema: Schema,
) -> bool:
    """Validate `edit` of `annotation`, and store it. Return False if it is a repeated request.

    Args:
        text, schema: What its spans must fit.
    """
    if edit.writer == annotation.writer:
        if edit.sequence <= annotation.sequence:
            return False
    elif edit.revision != annotation.revision:
        raise ConflictError(
            f"the annotation is at revision {annotation.revision}, got {edit.revision}."
        )
    if (end := max((span.end for span in edit.spans + edit.suggestions), default=0)) > len(text):
        raise UsageError(f"a span ends at {end}, past the text's {len(text)} characters.")
    if edit.status is AnnotationStatus.DONE:
        if edit.suggestions:
            raise UsageError(f"{len(edit.suggestions)} suggestions are not confirmed or rejected.")
        for _, problem in find_violations(text, edit.spans, schema):
            if problem.severity is Severity.ERROR:
                raise UsageError(f"{problem.cause}.")
    is_flag = edit.status in (AnnotationStatus.FLAGGED, AnnotationStatus.EXPOSED)
    if is_flag and annotation.queue != Queue.ANNOTATE:
        raise UsageError(f"a record cannot be flagged in the {annotation.queue} queue.")
    changes = {"spans": sort_spans(edit.spans), "suggestions": sort_spans(edit.suggestions)}
    fields = {name: value for name, value in vars(edit).items() if name != "revision"}
    transaction.update_row(annotation, **fields | changes)
    return True


def check_spans(text: str, spans: Spans, schema: Schema) -> list[Violation]:
    """Return the rules that `text`'s `spans` violate under `schema`, and inconsistent labels."""
    usage = LabelUsage([Record("this record", text, spans)])
    return [*find_violations(text, spans, schema), *usage.find_inconsistencies(text, spans)]
