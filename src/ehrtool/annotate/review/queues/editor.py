"""What the editor loads and saves, in any queue."""

from dataclasses import replace
from typing import Any

from ehrtool.annotate.review.learning.pool_loop import PoolLoop
from ehrtool.annotate.review.learning.terms import TermSuggester
from ehrtool.annotate.review.queues import assignment, disputes, identifiers, saving
from ehrtool.annotate.review.resolution import resolve_task
from ehrtool.annotate.review.rows import Annotation, AnnotationStatus, Queue, serialize_spans
from ehrtool.annotate.review.state import ReviewState, StateTransaction
from ehrtool.annotate.review.stored_records import read_stored_records
from ehrtool.annotate.review.summary import count_queues
from ehrtool.corpora import Schema
from ehrtool.record import Record
from ehrtool.text import hash_text

# How many tasks a request prepares itself, if annotators have emptied the pool.
_ON_DEMAND_TASKS = 2
_OWN = "queue = ? AND user = ?"


class Editor:
    """Serves the annotations of `state`. A user reaches only their own.

    `overlap` and `terms` are as in `assign_task`. Each method returns JSON values for the page.
    """

    def __init__(
        self,
        state: ReviewState,
        schema: Schema,
        overlap: float,
        terms: TermSuggester,
        pool: PoolLoop,
    ) -> None:
        self._state, self._schema, self._overlap = state, schema, overlap
        self._terms, self._pool = terms, pool

    def open_next(self, user: str, queue: Queue, after_id: int = 0) -> dict[str, Any] | None:
        """Return `user`'s next unfinished annotation in `queue`, or None if none is left.

        The search starts after the annotation `after_id`, and wraps around.
        """
        self._pool.is_scan_requested |= queue is Queue.IDENTIFIERS
        has_prepared = True
        while True:
            with self._state.transaction(write=True) as transaction:
                clause = f"{_OWN} AND status = 'draft' ORDER BY id <= ?, id LIMIT 1"
                annotation = next(
                    iter(transaction.list_annotations(clause, queue, user, after_id)), None
                )
                if not annotation and queue is Queue.ANNOTATE:
                    annotation = assignment.assign_task(
                        transaction, user, self._overlap, self._terms
                    )
                    if not (annotation or has_prepared):
                        annotation = assignment.assign_abandoned_task(
                            transaction, user, self._terms
                        )
                if annotation:
                    return self._describe_annotation(transaction, annotation)
            if queue is not Queue.ANNOTATE or not has_prepared:
                return None
            has_prepared = self._pool.prepare_now(_ON_DEMAND_TASKS)

    def open_annotation(self, user: str, annotation_id: int) -> dict[str, Any]:
        """Return `user`'s annotation `annotation_id`."""
        with self._state.transaction() as transaction:
            annotation = saving.get_own_annotation(transaction, user, annotation_id)
            return self._describe_annotation(transaction, annotation)

    def save_edit(
        self, user: str, annotation_id: int, edit: saving.AnnotationEdit
    ) -> dict[str, Any]:
        """Store `edit` of `user`'s annotation on disk, and return its `revision` and `problems`."""
        with self._state.transaction(write=True) as transaction:
            annotation = saving.get_own_annotation(transaction, user, annotation_id)
            record, schema = self._load_text(transaction, annotation)
            if edit.status is AnnotationStatus.SKIPPED and _is_answer_required(annotation):
                edit = replace(edit, status=AnnotationStatus.DRAFT)
            was_draft = annotation.status == AnnotationStatus.DRAFT
            is_new = saving.apply_edit(transaction, annotation, edit, record.text, schema)
            if is_new and not (was_draft and edit.status is AnnotationStatus.DRAFT):
                task = transaction.get_task(annotation.task_id)
                resolve_task(transaction, task)
                if edit.status is AnnotationStatus.EXPOSED:
                    identifiers.report_identifier(transaction, task)
                elif edit.status is AnnotationStatus.DONE and annotation.queue == Queue.IDENTIFIERS:
                    identifiers.apply_answer(transaction, annotation, record, self._state.workspace)
        problems = _list_problems(annotation, record.text, schema)
        return {"revision": annotation.revision, "problems": problems}

    def _load_text(
        self, transaction: StateTransaction, annotation: Annotation
    ) -> tuple[Record, Schema]:
        """Only the identifier queue, whose entries are all the lead's, has the stored text."""
        task = transaction.get_task(annotation.task_id)
        if annotation.queue == Queue.IDENTIFIERS:
            return read_stored_records(self._state.workspace, [task])[
                0
            ], identifiers.IDENTIFIER_SCHEMA
        return Record("", task.text or ""), self._schema

    def _describe_annotation(
        self, transaction: StateTransaction, annotation: Annotation
    ) -> dict[str, Any]:
        record, schema = self._load_text(transaction, annotation)
        own, context = (annotation.queue, annotation.user, annotation.id), annotation.context or {}
        previous_id, next_id = (
            transaction.execute(
                f"SELECT {f}(id) FROM annotations WHERE {_OWN} AND id {operator} ?", *own
            )[0][0]
            for f, operator in (("max", "<"), ("min", ">"))
        )
        is_dispute = annotation.queue == Queue.DISPUTES
        recurrences = disputes.count_open_differences(transaction) if is_dispute else {}
        rulings = "task_id = ? AND queue IN ('disputes', 'errors') AND status = 'done'"
        has_ruling = transaction.count_rows("annotations", rulings, annotation.task_id) > 0
        return {
            **{
                key: getattr(annotation, key)
                for key in ("id", "queue", "status", "note", "revision")
            },
            "text": record.text,
            "text_hash": hash_text(record.text),
            "spans": serialize_spans(annotation.spans),
            "suggestions": serialize_spans(annotation.suggestions),
            "problems": _list_problems(annotation, record.text, schema),
            "differences": [
                difference | {"count": recurrences.get(difference["key"], 0)}
                for difference in context.get("differences", ())
            ],
            "notes": context.get("notes", []),
            "is_blind": bool(transaction.get_task(annotation.task_id).is_blind),
            "is_superseded": has_ruling and annotation.queue == Queue.ANNOTATE,
            "number": transaction.count_rows("annotations", f"{_OWN} AND id <= ?", *own),
            "previous_id": previous_id,
            "next_id": next_id,
            "counts": count_queues(transaction, annotation.user),
        }


def _is_answer_required(annotation: Annotation) -> bool:
    """Return whether the record of `annotation` is held until the lead submits it."""
    is_report = annotation.queue == Queue.IDENTIFIERS and bool(annotation.context["notes"])
    return is_report or annotation.queue == Queue.DISPUTES


def _list_problems(annotation: Annotation, text: str, schema: Schema) -> list[dict[str, Any]]:
    if annotation.queue == Queue.IDENTIFIERS:
        return []
    return [
        {"span": serialize_spans([span])[0], "kind": problem.kind, "severity": problem.severity}
        for span, problem in saving.check_spans(text, annotation.spans, schema)
    ]
