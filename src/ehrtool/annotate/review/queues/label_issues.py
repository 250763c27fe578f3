"""The queue of likely label errors."""

from collections.abc import Mapping
from dataclasses import dataclass

from ehrtool.annotate.review.queues.readings import describe_readings
from ehrtool.annotate.review.rows import CORPUS_USER, LEAD, Annotation, Queue, Spans
from ehrtool.annotate.review.state import StateTransaction

MODEL_USER = "(model)"


@dataclass(frozen=True)
class Correction:
    """A record's `gold`, and what a model `proposed` instead; both on the stored text.

    `undisputed` and `suggested` are as in `partition_spans`.
    """

    gold: Spans
    proposed: Spans
    undisputed: Spans
    suggested: Spans


def queue_corrections(transaction: StateTransaction, corrections: Mapping[int, Correction]) -> None:
    """Replace the untouched entries of the queue with `corrections`, by task id, likeliest first.

    A task that is not prepared, whose gold has changed since, or that the lead has already
    reviewed, is left out.
    """
    transaction.execute("DELETE FROM annotations WHERE queue = 'errors' AND revision = 0")
    for task_id, correction in corrections.items():
        for task in transaction.list_tasks("id = ? AND text NOT NULL", task_id):
            current = task.stored if task.gold is None else task.map_gold_to_stored()
            clause = "task_id = ? AND queue = 'errors'"
            if current != correction.gold or transaction.count_rows("annotations", clause, task_id):
                continue
            gold, proposed, spans, suggestions = map(task.map_to_shown, vars(correction).values())
            *_, context = describe_readings(task, {CORPUS_USER: gold, MODEL_USER: proposed})
            transaction.insert_row(
                Annotation(
                    0,
                    task_id,
                    Queue.ERRORS,
                    LEAD,
                    spans,
                    suggestions,
                    context=context,
                    is_assisted=True,
                )
            )
