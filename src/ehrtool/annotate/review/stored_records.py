"""The store's records behind tasks. The state never holds their text, as it has identifiers."""

from collections.abc import Sequence
from dataclasses import replace

from ehrtool.annotate.review.rows import Task
from ehrtool.corpora import Store
from ehrtool.errors import DataError
from ehrtool.record import Kind, Record
from ehrtool.text import hash_text
from ehrtool.workspace import Workspace


def read_stored_records(workspace: Workspace, tasks: Sequence[Task]) -> list[Record]:
    """Return the stored record of each of `tasks`."""
    with Store(workspace).transaction() as transaction:
        try:
            records = transaction.read_rows(task.row_id for task in tasks)
        except TypeError:  # The row was deleted.
            records = []
    if [hash_text(record.text) for record in records] != [task.digest for task in tasks]:
        raise DataError("the corpus was removed or erased from while it was being read. Retry.")
    return records


def apply_gold(task: Task, record: Record) -> Record:
    """Return the stored `record` with the gold of its `task`, if this review has finished it."""
    if (spans := task.map_gold_to_stored()) is None:
        return record
    provenance = replace(record.provenance, kind=Kind.GOLD, teacher="")
    return replace(record, spans=spans, uncertain=(), provenance=provenance)
