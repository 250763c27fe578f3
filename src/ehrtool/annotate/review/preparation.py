"""De-identifying tasks shortly before they are needed, so that a large corpus opens at once."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import Any

from ehrtool.annotate.align import select_free_spans
from ehrtool.annotate.review.resolution import resolve_task
from ehrtool.annotate.review.rows import LEAD, Annotation, Queue, Spans, Task, serialize_spans
from ehrtool.annotate.review.state import ReviewState, StateTransaction
from ehrtool.annotate.review.stored_records import read_stored_records
from ehrtool.deid import Deidentifier, read_terms
from ehrtool.models import TermList
from ehrtool.record import Record
from ehrtool.text import hash_text
from ehrtool.workspace import Workspace

# A name in one record is replaced in up to this many of the patient's others.
_MAX_PATIENT_RECORDS = 256
# Most candidates score near zero, and would bury the others.
_MIN_CANDIDATE_SCORE = 0.1
_UNPREPARED_IDS = """SELECT id FROM tasks INDEXED BY unprepared_tasks
    WHERE text IS NULL AND status = 'open' AND is_blind = ? ORDER BY priority LIMIT ?"""


@dataclass(frozen=True)
class Preparation:
    """New `Task` fields and uncertain identifiers by task id, under the name list `name_list`."""

    fields: dict[int, dict[str, Any]]
    candidates: dict[int, Spans]
    name_list: str


def list_unprepared_ids(transaction: StateTransaction, is_blind: bool, count: int) -> list[int]:
    """Return the ids of the next `count` open tasks with `is_blind` that are not prepared."""
    return [row[0] for row in transaction.execute(_UNPREPARED_IDS, is_blind, count)]


def prepare_tasks(state: ReviewState, task_ids: Sequence[int]) -> Preparation:
    """Return the preparation of the tasks `task_ids`, and of their patients' other tasks."""
    tasks: dict[int, Task] = {}
    with state.transaction() as transaction:
        for task_id in (task_id for task_id in task_ids if task_id not in tasks):
            clause = "id = ?1 OR patient = (SELECT patient FROM tasks WHERE id = ?1) "
            clause += "ORDER BY id != ?1, text NOT NULL LIMIT ?2"
            tasks |= {
                t.id: t for t in transaction.list_tasks(clause, task_id, _MAX_PATIENT_RECORDS)
            }
    workspace = state.workspace
    preparation = Preparation({}, {}, hash_name_list(workspace))
    deidentifier, names = Deidentifier(workspace), load_name_list(workspace)
    pairs = zip(tasks.values(), read_stored_records(workspace, list(tasks.values())), strict=True)
    for _, group in groupby(pairs, lambda pair: pair[0].patient):
        members = list(group)
        detections = deidentifier.replace_identifiers(
            (
                record,
                list(next(names.tag([record])))
                if task.is_deidentified
                else deidentifier.detector(record.text),
            )
            for task, record in members
        )
        for (task, _), (record, spans, _) in zip(members, detections, strict=True):
            fields = deidentify_record(record, tuple(spans), deidentifier)
            prior = record.spans if task.stored is None else ()
            preparation.fields[task.id] = fields | {"prior": prior}
            candidates = _find_uncertain_identifiers(record.text, deidentifier)
            preparation.candidates[task.id] = select_free_spans(candidates, spans)
    return preparation


def store_preparation(state: ReviewState, preparation: Preparation) -> None:
    """Store `preparation`, unless the name list has changed since it was computed."""
    with state.transaction(write=True) as transaction:
        if preparation.name_list != hash_name_list(state.workspace):
            return
        for task_id, fields in preparation.fields.items():
            for task in transaction.list_tasks("id = ? AND text IS NULL", task_id):
                transaction.update_row(task, **fields)
                transaction.update_row(task, prior=task.map_to_shown(task.prior))
                resolve_task(transaction, task)
                if candidates := preparation.candidates[task_id]:
                    entry = Annotation(
                        0, task_id, Queue.IDENTIFIERS, LEAD, task.identifiers, candidates
                    )
                    entry.context = {"asked": serialize_spans(candidates), "notes": []}
                    transaction.insert_row(entry)


def deidentify_record(
    record: Record, identifiers: Spans, deidentifier: Deidentifier
) -> dict[str, Any]:
    """Return the `Task` fields for the stored `record` with `identifiers` replaced."""
    edits = deidentifier.create_edits(record, list(identifiers))
    lengths = [[edit.start, edit.end, len(edit.text)] for edit in edits]
    return {"identifiers": identifiers, "edits": lengths, "text": record.edited(edits).text}


def load_name_list(workspace: Workspace) -> TermList:
    """Return a tagger of the terms in `workspace`'s names.txt."""
    path = workspace.deid / "names.txt"
    return TermList(dict.fromkeys(read_terms(path) if path.exists() else (), "name"))


def hash_name_list(workspace: Workspace) -> str:
    """Return a hash that changes with `workspace`'s names.txt."""
    path = workspace.deid / "names.txt"
    return hash_text(path.read_bytes().hex() if path.exists() else "")


def _find_uncertain_identifiers(text: str, deidentifier: Deidentifier) -> Spans:
    """Return the candidates in `text` that were not replaced, and are worth the lead's time."""
    candidates = deidentifier.detector.find_candidates(text)
    return tuple(span for span in candidates if (span.confidence or 0) >= _MIN_CANDIDATE_SCORE)
