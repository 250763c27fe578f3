"""Which task an annotator gets next, and with which suggestions."""

import time
from math import ceil

from ehrtool.annotate.review.learning.terms import TermSuggester
from ehrtool.annotate.review.preparation import list_unprepared_ids
from ehrtool.annotate.review.resolution import resolve_task
from ehrtool.annotate.review.rows import Annotation, Queue, Task, TaskStatus
from ehrtool.annotate.review.state import StateTransaction
from ehrtool.annotate.review.synchronization import BLIND_FRACTION

# Once no other task is left, one that was opened and left this long is handed out again.
_ABANDONED_SECONDS = 3600
_IS_NEW_TO_USER = """NOT EXISTS (
    SELECT 1 FROM annotations WHERE task_id = tasks.id AND queue = 'annotate' AND user = ?)"""
_ABANDONED = f"""status IN ('started', 'single') AND {_IS_NEW_TO_USER} AND (
    SELECT max(time) FROM annotations WHERE task_id = tasks.id AND status = 'draft') < ? LIMIT 1"""


def assign_task(
    transaction: StateTransaction, user: str, overlap: float, terms: TermSuggester
) -> Annotation | None:
    """Return a new annotation for `user`, or None if no task that is due has been prepared.

    Second copies come first. Of the other tasks, `BLIND_FRACTION` are blind while any blind one is
    left, and the fraction `overlap` need a second annotator.
    """
    started_count = transaction.get_setting("started_count", 0)
    clause = f"is_available AND is_blind = ? AND {_IS_NEW_TO_USER} ORDER BY priority LIMIT 1"
    candidates = [task for flag in (0, 1) for task in transaction.list_tasks(clause, flag, user)]
    # The first record is not blind, so that a new user sees suggestions at once.
    is_blind_due = started_count > 0 and _is_due(started_count - 1, BLIND_FRACTION)
    candidates.sort(
        key=lambda task: (task.status == TaskStatus.OPEN, task.is_blind != is_blind_due)
    )
    if not candidates:
        return None
    if (task := candidates[0]).status == TaskStatus.OPEN:
        if task.is_blind != is_blind_due and list_unprepared_ids(transaction, is_blind_due, 1):
            return None
        transaction.set_setting("started_count", started_count + 1)
        transaction.update_row(task, copy_count=1 + _is_due(started_count, overlap))
    return _create_annotation(transaction, task, user, terms)


def assign_abandoned_task(
    transaction: StateTransaction, user: str, terms: TermSuggester
) -> Annotation | None:
    """Return a new annotation for `user` of a task that another annotator left, if there is one."""
    tasks = transaction.list_tasks(_ABANDONED, user, time.time() - _ABANDONED_SECONDS)
    return _create_annotation(transaction, tasks[0], user, terms) if tasks else None


def _is_due(index: int, fraction: float) -> bool:
    """Return True for `fraction` of all indices, evenly spaced from 0."""
    return ceil(round((index + 1) * fraction, 6)) > ceil(round(index * fraction, 6))


def _create_annotation(
    transaction: StateTransaction, task: Task, user: str, terms: TermSuggester
) -> Annotation:
    annotation = Annotation(0, task.id, Queue.ANNOTATE, user)
    if not task.is_blind:
        annotation.suggestions = terms.add_terms(
            task.text or "", task.prior or task.predicted or ()
        )
        annotation.is_assisted = bool(annotation.suggestions) or task.predicted is not None
    transaction.insert_row(annotation)
    resolve_task(transaction, task)
    return annotation
