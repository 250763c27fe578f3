"""The queue of uncertain identifiers. The lead's answers correct texts, and feed the term lists."""

from collections.abc import Collection, Iterable
from pathlib import Path

from ehrtool.annotate.align import select_free_spans, sort_spans
from ehrtool.annotate.review.preparation import deidentify_record, hash_name_list, load_name_list
from ehrtool.annotate.review.resolution import resolve_task
from ehrtool.annotate.review.rows import (
    LEAD,
    Annotation,
    AnnotationStatus,
    Queue,
    Spans,
    Task,
    parse_spans,
    serialize_spans,
)
from ehrtool.annotate.review.state import StateTransaction
from ehrtool.annotate.review.stored_records import read_stored_records
from ehrtool.corpora import Schema
from ehrtool.deid import PLACEHOLDERS, Deidentifier, find_identifiers, is_plausible_name
from ehrtool.io import decode_text, ignore_in_git, replace_file
from ehrtool.models import TermList
from ehrtool.record import Record, Span
from ehrtool.workspace import Workspace

IDENTIFIER_SCHEMA = Schema(tuple(PLACEHOLDERS))
# A listed term applies to every text, where a single character would match far too often.
_MIN_TERM_CHARACTERS = 2
# Kinds whose values recur. A date or number that is harmless here may identify someone elsewhere.
_WORD_KINDS = ("name", "address", "hospital", "employer")


def report_identifier(transaction: StateTransaction, task: Task) -> None:
    """Put `task` in the queue with the notes of the annotators who saw an identifier in it."""
    reports = transaction.list_annotations("task_id = ? AND status = 'exposed'", task.id)
    notes = [[report.user, report.note] for report in reports]
    if entries := transaction.list_annotations("task_id = ? AND queue = 'identifiers'", task.id):
        context = entries[0].context | {"notes": notes}
        transaction.update_row(entries[0], status=AnnotationStatus.DRAFT, context=context)
    else:
        context = {"asked": serialize_spans(task.identifiers), "notes": notes}
        transaction.insert_row(
            Annotation(0, task.id, Queue.IDENTIFIERS, LEAD, task.identifiers, context=context)
        )


def apply_answer(
    transaction: StateTransaction, answer: Annotation, record: Record, workspace: Workspace
) -> None:
    """Replace the spans of the lead's `answer` in the text of the stored `record`.

    Newly confirmed names join `names.txt`, and are replaced in every prepared task, except where
    `answer` rejects them. Rejected words that cannot be names join `keep.txt`. A changed answer
    removes a term from the list that it joined.
    """
    task, context = transaction.get_task(answer.task_id), answer.context
    asked, earlier = parse_spans(context["asked"]), parse_spans(context.get("added", ()))
    confirmed = _collect_terms(record, answer.spans)
    added = [
        s for s in answer.spans if s.label == "name" and (s in earlier or s not in task.identifiers)
    ]
    dropped = tuple(s for s in (*asked, *task.identifiers) if select_free_spans([s], answer.spans))
    kept = {term for term in _collect_terms(record, dropped) - confirmed if not _may_be_name(term)}
    names = _collect_terms(record, added)
    occurrences = next(TermList(dict.fromkeys(names, "name")).tag([record.text]))
    repeats = select_free_spans(occurrences, answer.spans + dropped)
    # A name that the user listed stays listed, whatever it means in this record.
    withdrawn = _collect_terms(record, earlier) - confirmed
    _update_term_list(workspace.deid / "names.txt", names, withdrawn)
    _update_term_list(workspace.deid / "keep.txt", kept, confirmed)
    # The reports are answered, and their notes may quote the identifier.
    for report in transaction.list_annotations("task_id = ? AND status = 'exposed'", task.id):
        transaction.update_row(report, status=AnnotationStatus.DRAFT, note="")
    context = context | {"notes": [], "added": serialize_spans([*added, *repeats])}
    transaction.update_row(answer, spans=sort_spans(answer.spans + repeats), context=context)
    _replace_text(transaction, task, record, answer.spans, Deidentifier(workspace))
    apply_name_list(transaction, workspace, excluded_id=task.id)
    _drop_answered_suggestions(transaction, kept, workspace)


def apply_name_list(
    transaction: StateTransaction, workspace: Workspace, excluded_id: int = 0
) -> None:
    """Replace the terms of `names.txt` in prepared tasks but `excluded_id`, if it has changed."""
    if (digest := hash_name_list(workspace)) == transaction.get_setting("name_list"):
        return
    transaction.set_setting("name_list", digest)
    names, deidentifier = load_name_list(workspace), Deidentifier(workspace)
    texts = dict(transaction.execute("SELECT id, text FROM tasks WHERE text NOT NULL"))
    matches = zip(texts, names.tag(texts.values()), strict=True)
    tasks = [transaction.get_task(i) for i, spans in matches if spans and i != excluded_id]
    for task, record in zip(tasks, read_stored_records(workspace, tasks), strict=True):
        if added := select_free_spans(next(names.tag([record.text])), task.identifiers):
            _replace_text(
                transaction, task, record, sort_spans(task.identifiers + added), deidentifier
            )
            clause = "task_id = ? AND queue = 'identifiers'"
            for entry in transaction.list_annotations(clause, task.id):
                spans = sort_spans(entry.spans + select_free_spans(added, entry.spans))
                suggestions = select_free_spans(entry.suggestions, spans)
                transaction.update_row(entry, spans=spans, suggestions=suggestions)


def _replace_text(
    transaction: StateTransaction,
    task: Task,
    record: Record,
    identifiers: Spans,
    deidentifier: Deidentifier,
) -> None:
    """Give `task` the text of `record` without `identifiers`, and move all spans onto it."""
    old = Task(**vars(task))
    transaction.update_row(task, **deidentify_record(record, identifiers, deidentifier))

    def move_spans(spans: Spans) -> Spans:
        return task.map_to_shown(old.map_to_stored(spans))

    if (task.text, task.edits) != (old.text, old.edits):
        predicted = task.predicted and move_spans(task.predicted)
        transaction.update_row(task, prior=move_spans(task.prior), predicted=predicted)
        transaction.execute(
            "DELETE FROM annotations WHERE task_id = ? AND queue = 'errors' AND status != 'done'",
            task.id,
        )
        # In order of time, which decides between rulings.
        clause = "task_id = ? AND queue != 'identifiers' ORDER BY time"
        for row in transaction.list_annotations(clause, task.id):
            spans, suggestions = move_spans(row.spans), move_spans(row.suggestions)
            context = row.context and {"differences": [], "notes": []}
            note = _mask_terms(row.note, map(record.mention, identifiers))
            transaction.update_row(
                row, spans=spans, suggestions=suggestions, context=context, note=note
            )
            transaction.invalidate_annotation(row)
    resolve_task(transaction, task)


def _drop_answered_suggestions(
    transaction: StateTransaction, rejected: Collection[str], workspace: Workspace
) -> None:
    """Remove the `rejected` terms from the open entries, and the entries that then ask nothing."""
    entries = transaction.list_annotations(
        "queue = 'identifiers' AND status = 'draft' AND writer = ''"
    )
    tasks = [transaction.get_task(entry.task_id) for entry in entries]
    for entry, task, record in zip(
        entries, tasks, read_stored_records(workspace, tasks), strict=True
    ):
        suggestions = tuple(s for s in entry.suggestions if record.mention(s) not in rejected)
        if suggestions or entry.context["notes"] or entry.spans != task.identifiers:
            transaction.update_row(entry, suggestions=suggestions)
        else:
            transaction.delete_row(entry)


def _may_be_name(term: str) -> bool:
    """Return whether `term` in `keep.txt` could stop a person's name from being replaced."""
    # After a cue, the detector also accepts given names, nicknames and traditional spellings.
    labels = (span.label for span in find_identifiers(f"姓名：{term}"))
    return is_plausible_name(term) or "name" in labels


def _mask_terms(note: str, terms: Iterable[str]) -> str:
    for term in sorted(set(terms), key=len, reverse=True):
        note = note.replace(term, "***")
    return note


def _collect_terms(record: Record, spans: Iterable[Span]) -> set[str]:
    terms = (record.mention(span) for span in spans if span.label in _WORD_KINDS)
    # A separator inside a term would split it when the list is read.
    words = (term for term in terms if term.replace(" ", "").replace("·", "").isalpha())
    return {term for term in words if len(term) >= _MIN_TERM_CHARACTERS}


def _update_term_list(path: Path, added: set[str], removed: Collection[str]) -> None:
    lines = decode_text(path.read_bytes(), str(path)).splitlines() if path.exists() else []
    kept = [line for line in lines if line.strip() not in removed]
    if (updated := kept + sorted(added - set(map(str.strip, kept)))) != lines:
        ignore_in_git(path.parent)
        with replace_file(path) as temporary_path:
            temporary_path.write_text("".join(f"{line}\n" for line in updated), "utf-8")
