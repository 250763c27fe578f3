"""Keeping the tasks in step with the newest version of the corpus."""

from collections import Counter
from dataclasses import replace
from typing import Any

from ehrtool.annotate.blind_sample import get_default_blind_count, select_blind_records
from ehrtool.annotate.review.resolution import get_initial_status, resolve_task
from ehrtool.annotate.review.rows import CORPUS_USER, Annotation, AnnotationStatus, Queue, Task
from ehrtool.annotate.review.state import ReviewState, StateTransaction
from ehrtool.annotate.yedda.batches import hash_origin
from ehrtool.corpora import SPLIT_SHARES, Corpus, Store
from ehrtool.deid import Deidentifier
from ehrtool.io import pause_garbage_collection
from ehrtool.progress import Progress
from ehrtool.record import Kind, Record, Split
from ehrtool.text import hash_text

BLIND_FRACTION = 1 - (1 - SPLIT_SHARES[Split.TEST]) * (1 - SPLIT_SHARES[Split.DEV])
"""Test takes its share of the gold, and dev its share of the rest."""

UNRANKED_PRIORITY = 2**32
"""Or-ed into the random priority of a task that no model has ranked."""

# Grouping copies is slow, so a large corpus's blind sample comes from this many of its records.
_MAX_SAMPLED_RECORDS = 5000


@pause_garbage_collection()
def synchronize_tasks(state: ReviewState, progress: Progress) -> None:
    """Give each record of the corpus's newest version a task, and delete the other tasks."""
    store, deidentifier = Store(state.workspace), Deidentifier(state.workspace)
    with store.transaction() as snapshot:
        corpus, version = snapshot.load_corpus(state.name), snapshot.list_history(state.name)[-1]
        row_ids = snapshot.list_row_ids(state.name)
    left_out = Counter[str]()
    with state.transaction(write=True) as transaction:
        unmatched = {task.id: task for task in transaction.list_tasks("1")}
        # A text that the lead has corrected is stored as its task shows it.
        by_key = {
            (task.record_id, digest): task
            for task in unmatched.values()
            for digest in (task.digest, hash_text(task.text or ""))
        }
        new_rows = []
        for row_id, record in zip(row_ids, corpus, strict=True):
            if record.provenance.kind is Kind.SYNTHETIC or not record.text.strip():
                left_out["synthetic" if record.text.strip() else "blank"] += 1
            elif task := by_key.get((record.id, hash_text(record.text))):
                _update_task(transaction, unmatched.pop(task.id), row_id, record, deidentifier)
            else:
                new_rows.append((row_id, record))
        # A corpus that was removed and added again may have new ids.
        by_digest = {task.digest: task for task in unmatched.values()}
        for row_id, record in new_rows:
            if task := by_digest.pop(hash_text(record.text), None):
                _update_task(transaction, unmatched.pop(task.id), row_id, record, deidentifier)
            else:
                transaction.insert_row(_create_task(row_id, record, deidentifier))
        for task in unmatched.values():
            transaction.delete_row(task)
        _choose_blind_tasks(transaction, corpus, state)
        transaction.set_setting("version", version.to_dict())
        left_out["unannotated, and related to dev or test"] = transaction.count_rows(
            "tasks", "status = 'excluded'"
        )
    left_out["no longer in the corpus"] = len(unmatched)
    for reason, count in (+left_out).items():
        progress.note(f"Left out {count} records: {reason}.")


def is_synchronized(state: ReviewState) -> bool:
    """Return whether the tasks are those of the corpus's newest version."""
    version = Store(state.workspace).list_history(state.name)[-1]
    with state.transaction() as transaction:
        return bool(transaction.get_setting("version") == version.to_dict())


def _describe_record(row_id: int, record: Record, deidentifier: Deidentifier) -> dict[str, Any]:
    is_complete = record.provenance.kind is Kind.GOLD and not record.uncertain
    return {
        "record_id": record.id,
        "digest": hash_text(record.text),
        "patient": record.patient and deidentifier.pseudonym(record.patient),
        "row_id": row_id,
        "split": record.split,
        "is_deidentified": record.provenance.deidentified,
        "stored": record.spans if is_complete else None,
    }


def _create_task(row_id: int, record: Record, deidentifier: Deidentifier) -> Task:
    fields = _describe_record(row_id, record, deidentifier)
    priority = UNRANKED_PRIORITY | int(fields["digest"][:8], 16)
    origin = hash_origin(record.text, deidentifier)
    task = Task(0, origin=origin, status="", priority=priority, **fields)
    return replace(task, status=get_initial_status(task))


def _update_task(
    transaction: StateTransaction,
    task: Task,
    row_id: int,
    record: Record,
    deidentifier: Deidentifier,
) -> None:
    fields = _describe_record(row_id, record, deidentifier)
    if all(getattr(task, name) == value for name, value in fields.items()):
        return
    earlier = task.stored
    if fields["digest"] != task.digest:
        earlier = earlier and task.map_to_shown(earlier)
        fields |= {"origin": hash_origin(record.text, deidentifier), "edits": [], "identifiers": ()}
        transaction.execute(
            "DELETE FROM annotations WHERE task_id = ? AND queue = 'identifiers'", task.id
        )
    transaction.update_row(task, **fields)
    if task.stored is not None and task.stored not in (earlier, task.map_gold_to_stored()):
        _add_corpus_copy(transaction, task)
    resolve_task(transaction, task)


def _add_corpus_copy(transaction: StateTransaction, task: Task) -> None:
    """Another route has changed the record's gold. Where the review differs, the lead decides."""
    transaction.execute(
        "DELETE FROM annotations "
        "WHERE task_id = ? AND (queue IN ('disputes', 'errors') OR user = ?)",
        task.id,
        CORPUS_USER,
    )
    if transaction.count_rows("annotations", "task_id = ? AND queue = 'annotate'", task.id):
        copy = Annotation(
            0, task.id, Queue.ANNOTATE, CORPUS_USER, task.map_to_shown(task.stored or ())
        )
        transaction.insert_row(replace(copy, status=AnnotationStatus.DONE))


def _choose_blind_tasks(transaction: StateTransaction, corpus: Corpus, state: ReviewState) -> None:
    """Keep a random sample for dev and test until the corpus, or one with its labels, has them."""
    labels = transaction.get_setting("labels", [])
    if not get_default_blind_count(corpus, len(corpus), labels, state.workspace):
        transaction.execute("UPDATE tasks SET is_blind = 0 WHERE is_blind")
        return
    if transaction.count_rows("tasks", "status = 'open' AND is_blind"):
        return
    query = "SELECT record_id, id FROM tasks WHERE status = 'open' AND stored IS NULL "
    query += "ORDER BY coalesce(patient, digest) LIMIT ?"
    task_ids = dict(transaction.execute(query, _MAX_SAMPLED_RECORDS))
    missing_count = round(BLIND_FRACTION * transaction.count_rows("tasks", "stored IS NULL"))
    missing_count -= transaction.count_rows("tasks", "is_blind")
    count = max(0, min(missing_count, round(BLIND_FRACTION * len(task_ids))))
    sample = select_blind_records([record for record in corpus if record.id in task_ids], count)
    for index, record in enumerate(sample):
        statement = "UPDATE tasks SET is_blind = 1, priority = ? WHERE id = ?"
        transaction.execute(statement, UNRANKED_PRIORITY | index, task_ids[record.id])
