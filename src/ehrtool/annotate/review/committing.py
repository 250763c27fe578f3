"""Writing a review's finished tasks as a version of the corpus."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

from ehrtool.annotate.imports.completion_status import HoldReason
from ehrtool.annotate.imports.reconciliation import REVIEW_OPERATION
from ehrtool.annotate.imports.validation import find_violations
from ehrtool.annotate.imports.workflow import add_annotated_records
from ehrtool.annotate.review.resolution import resolve_task
from ehrtool.annotate.review.rows import Task
from ehrtool.annotate.review.state import ReviewState
from ehrtool.annotate.review.stored_records import apply_gold, read_stored_records
from ehrtool.annotate.review.synchronization import is_synchronized, synchronize_tasks
from ehrtool.corpora import (
    Background,
    Schema,
    Severity,
    Store,
    get_timestamp,
    is_assisted,
    mark_assisted,
    screen_records,
)
from ehrtool.progress import SILENT, Progress
from ehrtool.record import Record, Split

READY_TASKS = "status = 'finished' AND NOT is_committed"
CORRECTED_TEXTS = "is_deidentified AND edits != '[]'"
_ASSISTED_TASKS = (
    "SELECT task_id FROM annotations WHERE is_assisted AND status IN ('done', 'flagged')"
)


class _NoteCollector(Progress):
    def __init__(self) -> None:
        self.notes: list[str] = []

    def note(self, message: str) -> None:
        self.notes.append(message)


def commit_review(
    state: ReviewState, schema: Schema, *, accept_single: bool = False, auto_split: bool = True
) -> dict[str, Any]:
    """Write the finished tasks that pass the validator and the leak guard, and return a report.

    The report has the newest `corpus` version, the counts of `updated` records, `corrected` texts
    and `splits`, the store's `notes`, and each `held` record with its `reason` and `cause`.

    Args:
        schema: The labels that the review offers.
        accept_single: Do not wait for second copies.
        auto_split: As in `AdditionOptions`.
    """
    store, collector = Store(state.workspace), _NoteCollector()
    corrected_count = _write_corrected_texts(state, store)
    with state.transaction(write=True) as transaction:
        for task in transaction.list_tasks("status = 'single'") if accept_single else ():
            transaction.update_row(task, copy_count=1)
            resolve_task(transaction, task)
        tasks = transaction.list_tasks(READY_TASKS)
        waiting = transaction.list_tasks("status IN ('single', 'disputed', 'flagged')")
        assisted_ids = {row[0] for row in transaction.execute(_ASSISTED_TASKS)}
    records, operation = {}, f"{REVIEW_OPERATION} {get_timestamp('microseconds')}"
    for task, stored in zip(tasks, read_stored_records(state.workspace, tasks), strict=True):
        record = apply_gold(task, stored)
        record = replace(record, provenance=replace(record.provenance, operation=operation))
        records[task.id] = mark_assisted(record) if task.id in assisted_ids else record
    held = {task.id: (task.status, "") for task in waiting}
    held |= _find_held_tasks(tasks, records, schema, store, state.name)
    accepted = {task_id: record for task_id, record in records.items() if task_id not in held}
    addition = add_annotated_records(
        store,
        state.name,
        accepted.values(),
        auto_split=auto_split,
        note=REVIEW_OPERATION,
        progress=collector,
    )
    # An annotator may have edited since, and these spans must not count as another route's.
    with state.transaction(write=True) as transaction:
        for task_id, record in accepted.items():
            for task in transaction.list_tasks("id = ?", task_id):
                transaction.update_row(task, stored=record.spans)
    if not is_synchronized(state):
        synchronize_tasks(state, SILENT)
    record_ids = {task.id: task.record_id for task in (*waiting, *tasks)}
    return {
        "corpus": addition.corpus.ref,
        "updated": len(addition.updated),
        "corrected": corrected_count,
        "splits": {
            split: sum(r.annotated for r in addition.corpus.split(split)) for split in Split
        },
        "notes": collector.notes,
        "held": [
            {"record": record_ids[task_id], "reason": reason, "cause": cause}
            for task_id, (reason, cause) in held.items()
        ],
    }


def _find_held_tasks(
    tasks: Sequence[Task], records: dict[int, Record], schema: Schema, store: Store, name: str
) -> Iterator[tuple[int, tuple[str, str]]]:
    """Yield the id, reason and cause of each of `tasks` whose new record may not be stored."""
    new_training = [records[t.id] for t in tasks if t.stored is None and t.split == Split.TRAIN]
    corpus = store.load(name).records if new_training else ()
    protected = [r for r in corpus if r.split is not Split.TRAIN and r.annotated]
    refusals = screen_records(new_training, protected, Background(corpus)) if protected else {}
    for task in tasks:
        record = records[task.id]
        violations = find_violations(record.text, record.spans, schema)
        if errors := [problem for _, problem in violations if problem.severity is Severity.ERROR]:
            yield task.id, ("rejected", errors[0].cause)
        elif task.split == Split.TEST or (task.split == Split.DEV and is_assisted(record)):
            yield task.id, (HoldReason.PROTECTED, "")
        elif (refusal := refusals.get(record.id)) and refusal.original.split is not Split.TRAIN:
            yield task.id, ("leak", f"{refusal.reason}: {refusal.original.id}")


def _write_corrected_texts(state: ReviewState, store: Store) -> int:
    """Store the texts that were marked as de-identified, and in which identifiers were found.

    Any other text is the user's own, and stays exactly as it was added.
    """
    if not is_synchronized(state):
        synchronize_tasks(state, SILENT)
    with state.transaction() as transaction:
        tasks = {task.row_id: task for task in transaction.list_tasks(CORRECTED_TEXTS)}
    if not tasks:
        return 0
    with store.transaction(write=True) as snapshot:
        corpus = snapshot.load_corpus(state.name)
        records = [
            _correct_text(record, tasks[row_id]) if row_id in tasks else record
            for row_id, record in zip(snapshot.list_row_ids(state.name), corpus, strict=True)
        ]
        snapshot.write(
            state.name, corpus, corpus.schema, records, f"{REVIEW_OPERATION}: identifiers"
        )
    synchronize_tasks(state, SILENT)
    return len(tasks)


def _correct_text(record: Record, task: Task) -> Record:
    return replace(record.edited(task.list_blank_edits()), text=task.text or "")
