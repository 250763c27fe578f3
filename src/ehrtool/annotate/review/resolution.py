"""A task's status and gold, which follow from its annotations."""

from dataclasses import replace

from ehrtool.annotate.imports.merging import find_hold_reason
from ehrtool.annotate.review.queues.readings import describe_readings
from ehrtool.annotate.review.rows import (
    LEAD,
    Annotation,
    AnnotationStatus,
    Queue,
    Task,
    TaskStatus,
)
from ehrtool.annotate.review.state import StateTransaction
from ehrtool.record import Split

FLAGS = AnnotationStatus.FLAGGED, AnnotationStatus.EXPOSED
# Ahead of every unstarted task, so that a second copy soon follows the first.
_STARTED_PRIORITY = -1


def resolve_task(transaction: StateTransaction, task: Task) -> None:
    """Update `task`'s status, gold and availability, and its entry in the dispute queue.

    The lead's latest ruling supersedes the annotators' copies.
    """
    rows = transaction.list_annotations("task_id = ? ORDER BY id", task.id)
    copies = [a for a in rows if a.queue == Queue.ANNOTATE and a.status != AnnotationStatus.SKIPPED]
    answers = [copy.spans for copy in copies if copy.status == AnnotationStatus.DONE]
    reviews = [a for a in rows if a.queue in (Queue.DISPUTES, Queue.ERRORS)]
    rulings = [a for a in reviews if a.status == AnnotationStatus.DONE]
    gold = None
    if any(copy.status == AnnotationStatus.EXPOSED for copy in copies):
        status = TaskStatus.FLAGGED
    elif rulings:
        status, gold = TaskStatus.FINISHED, max(rulings, key=lambda ruling: ruling.time).spans
    elif any(copy.status in FLAGS for copy in copies):
        status = TaskStatus.FLAGGED
    elif answers and (reason := find_hold_reason(answers, len(answers) < task.copy_count)):
        status = TaskStatus(reason)
    elif answers:
        status, gold = TaskStatus.FINISHED, answers[0]
    else:
        status = get_initial_status(task, is_started=bool(copies))
    needs_copy = status in (TaskStatus.OPEN, TaskStatus.STARTED, TaskStatus.SINGLE)
    if gold != task.gold:
        # The label errors were found in other spans.
        statement = (
            "DELETE FROM annotations WHERE task_id = ? AND queue = 'errors' AND NOT revision"
        )
        transaction.execute(statement, task.id)
    transaction.update_row(
        task,
        status=status,
        gold=gold,
        is_committed=gold is not None
        and replace(task, gold=gold).map_gold_to_stored() == task.stored,
        is_available=needs_copy and task.text is not None and len(copies) < task.copy_count,
        priority=_STARTED_PRIORITY if copies else task.priority,
    )
    if not rulings:
        dispute = next((a for a in reviews if a.queue == Queue.DISPUTES), None)
        _update_dispute(transaction, task, copies, dispute)


def get_initial_status(task: Task, is_started: bool = False) -> TaskStatus:
    """Return the status of `task` while no annotator has finished it."""
    if task.stored is not None:
        return TaskStatus.STORED
    if task.split != Split.TRAIN:
        return TaskStatus.EXCLUDED
    return TaskStatus.STARTED if is_started else TaskStatus.OPEN


def _update_dispute(
    transaction: StateTransaction, task: Task, copies: list[Annotation], dispute: Annotation | None
) -> None:
    flagged = [copy for copy in copies if copy.status == AnnotationStatus.FLAGGED]
    if not (flagged or task.status == TaskStatus.DISPUTED):
        if dispute:
            transaction.delete_row(dispute)
        return
    compared = [copy for copy in copies if copy.status == AnnotationStatus.DONE] + flagged
    agreed, suggestions, context = describe_readings(task, {c.user: c.spans for c in compared})
    context["notes"] = [[copy.user, copy.note] for copy in flagged]
    if not dispute:
        transaction.insert_row(
            Annotation(0, task.id, Queue.DISPUTES, LEAD, agreed, suggestions, context=context)
        )
    elif dispute.context != context:
        status = AnnotationStatus.DRAFT
        transaction.update_row(
            dispute, spans=agreed, suggestions=suggestions, context=context, status=status
        )
