"""The figures of the lead's page."""

from collections import defaultdict
from typing import Any

from ehrtool.annotate.quality.agreement import SharedRecord, compare_annotators
from ehrtool.annotate.review.committing import CORRECTED_TEXTS, READY_TASKS
from ehrtool.annotate.review.learning.jobs import TRAINING_TASKS
from ehrtool.annotate.review.queues.disputes import list_recurring_disputes
from ehrtool.annotate.review.rows import CORPUS_USER, LEAD, Queue, Spans, TaskStatus
from ehrtool.annotate.review.state import StateTransaction

_MAX_AGREEMENT_RECORDS = 1000
_LABEL_COUNTS = """SELECT json_extract(value, '$[2]'), count(*)
    FROM tasks, json_each(coalesce(gold, stored))
    WHERE status IN ('finished', 'stored') GROUP BY 1"""
_ANSWERS = f"queue = 'annotate' AND status = 'done' AND user != '{CORPUS_USER}'"
_SHARED_ANSWERS = f"""{_ANSWERS} AND task_id IN (SELECT task_id FROM annotations WHERE {_ANSWERS}
    GROUP BY task_id HAVING count(*) > 1 ORDER BY max(id) DESC LIMIT {_MAX_AGREEMENT_RECORDS})"""


def count_queues(transaction: StateTransaction, user: str) -> dict[str, int]:
    """Return how many records `user` has `done`, and how many wait in each queue open to them."""
    done_count = transaction.count_rows("annotations", f"{_ANSWERS} AND user = ?", user)
    counts = {"done": done_count}
    for queue in Queue if user == LEAD else ():
        if queue is not Queue.ANNOTATE:
            counts[queue] = transaction.count_rows(
                "annotations", "queue = ? AND status = 'draft'", queue
            )
    return counts


def summarize_review(transaction: StateTransaction) -> dict[str, Any]:
    """Return progress, agreement, label counts, the learning curve, and what awaits a commit."""
    statuses = dict(transaction.execute("SELECT status, count(*) FROM tasks GROUP BY status"))
    annotators = {name: dict[str, int]() for name in transaction.get_setting("annotators", [])}
    query = "SELECT user, status, count(*) FROM annotations WHERE queue = 'annotate' GROUP BY 1, 2"
    for user, status, count in transaction.execute(query):
        annotators.setdefault(user, {})[status] = count
    annotators.pop(CORPUS_USER, None)
    version = transaction.get_setting("version")
    return {
        "corpus": f"{version['name']}@{version['version']}",
        "statuses": {status: statuses.get(status, 0) for status in TaskStatus},
        "ready": transaction.count_rows("tasks", READY_TASKS),
        "corrected": transaction.count_rows("tasks", CORRECTED_TEXTS),
        "training": transaction.count_rows("tasks", TRAINING_TASKS),
        "has_test_split": bool(version["splits"]["test"]),
        "has_searched": transaction.get_setting("has_searched", False),
        "annotators": [{"name": name, **counts} for name, counts in annotators.items()],
        "agreement": _measure_agreement(transaction, list(annotators)),
        "labels": transaction.execute(_LABEL_COUNTS),
        "curve": transaction.get_setting("curve", []),
        "recurring": list_recurring_disputes(transaction),
    }


def _measure_agreement(transaction: StateTransaction, names: list[str]) -> dict[str, Any] | None:
    """Return `Agreement.to_dict` for the latest shared records, or None if there are none."""
    answers = defaultdict[int, dict[int, Spans]](dict)
    for answer in transaction.list_annotations(_SHARED_ANSWERS):
        answers[answer.task_id][names.index(answer.user)] = answer.spans
    tasks = map(transaction.get_task, answers)
    records = [SharedRecord(task.origin, task.text or "", answers[task.id]) for task in tasks]
    return compare_annotators(names, records).to_dict() if records else None
