"""Erasing records from the state of every review."""

from collections.abc import Collection

from ehrtool.annotate.review.state import list_review_states
from ehrtool.record import Record
from ehrtool.text import hash_text
from ehrtool.workspace import Workspace


def erase_review_tasks(
    origins: Collection[str],
    patients: Collection[str],
    kept: Collection[Record],
    workspace: Workspace,
    dry_run: bool,
) -> dict[str, int]:
    """Delete tasks and their annotations, unless `dry_run`, and return their count by corpus.

    Args:
        origins, patients: The `hash_origin` of each erased text, and the patients' pseudonyms.
        kept: Records that match those, but are not erased.
    """
    kept_keys = {(record.id, hash_text(record.text)) for record in kept}
    counts = {}
    for state in list_review_states(workspace):
        with state.keep_open(), state.transaction(write=not dry_run) as transaction:
            rows = transaction.execute("SELECT id, origin, patient, record_id, digest FROM tasks")
            task_ids = [
                task_id
                for task_id, origin, patient, record_id, digest in rows
                if (origin in origins or patient in patients)
                and (record_id, digest) not in kept_keys
            ]
            for task_id in () if dry_run else task_ids:
                transaction.execute("DELETE FROM tasks WHERE id = ?", task_id)
        if task_ids:
            counts[state.name] = len(task_ids)
            if not dry_run:
                state.compact_file()
    return counts
