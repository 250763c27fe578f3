"""Erase patients and records from every version of every corpus that has them."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from pathlib import PurePath

from ehrtool.annotate import erase_review_tasks
from ehrtool.corpora import Store, StoredRow, StoredVersion, Transaction
from ehrtool.erasure.artifacts import (
    Artifact,
    find_batch_artifacts,
    find_deid_artifacts,
    find_model_artifacts,
)
from ehrtool.erasure.selection import Selection
from ehrtool.errors import DataError, UsageError
from ehrtool.progress import SILENT, Progress
from ehrtool.record import Split, parse_source
from ehrtool.workspace import Workspace


@dataclass(frozen=True)
class Erasure:
    """What `erase_records` erased or, in a `dry_run`, would erase.

    Attributes:
        erased: The ids of the erased records, by version (NAME@2).
        kept: Likewise, the records that have an erased text under another patient's key, or the
            patient's key in an unrelated corpus.
        artifacts: What was made from the erased records, and still exists.
        compacted: Whether the store's file was rebuilt afterwards.
        reviews: How many records were erased from the state of each corpus's review.
    """

    erased: dict[str, list[str]]
    kept: dict[str, list[str]]
    artifacts: list[Artifact]
    dry_run: bool
    compacted: bool = False
    reviews: dict[str, int] = field(default_factory=dict)

    def to_dict(self) -> dict[str, object]:
        """Return the attributes as JSON values."""
        return asdict(self)


def erase_records(
    corpus: str,
    *,
    patients: str | Sequence[str] = (),
    records: str | Sequence[str] = (),
    dry_run: bool = False,
    workspace: Workspace | None = None,
    progress: Progress = SILENT,
) -> Erasure:
    """Erase records, their copies and their derived records from the store, and return the report.

    Args:
        corpus: The corpus that `patients` and `records` refer to, or one of its versions.
        patients: Patient keys, or their pseudonyms.
        records: Record ids. An id that was reused means its newest record.
        dry_run: Only report; change nothing.
    """
    keys, ids = ([v] if isinstance(v, str) else list(v) for v in (patients, records))
    if not (keys or ids):
        raise UsageError("there is nothing to erase.", hint="Give `patients=KEY` or `records=ID`.")
    store = Store(workspace)
    with store.transaction(store.path.exists() and not dry_run, progress) as transaction:
        latest = transaction.list_history(corpus)[-1]
        versions, rows = transaction.list_stored_versions(), transaction.read_stored_rows()
        selection = Selection(rows, versions, store.workspace)
        # Keys and ids may be identifiers, so an error gives their position.
        for position, key in enumerate(keys, 1):
            if not selection.add_patient(key, latest.name):
                raise _create_unknown_error(corpus, "patient key", position, len(keys))
        named_rows = _find_named_rows(rows, versions, latest.name, latest.number)
        for position, record_id in enumerate(ids, 1):
            if record_id not in named_rows:
                raise _create_unknown_error(corpus, "record id", position, len(ids))
        selection.add_rows(named_rows[record_id] for record_id in ids)

        selected = list(selection.selected.values())
        dev_rows = (row for row in selected if row.record.split is Split.DEV)
        dev_refs = _group_ids_by_version(dev_rows, versions, transaction)
        remaining = [row for row in rows if row.row_id not in selection.selected]
        other_texts = {row.record.text for row in remaining}
        pseudonyms = {form for key in keys for form in selection.list_key_forms(key)}
        kept_rows = selection.list_kept_rows()
        erasure = Erasure(
            _group_ids_by_version(selected, versions, transaction),
            _group_ids_by_version(kept_rows, versions, transaction),
            [
                *find_model_artifacts(selection.texts, other_texts, dev_refs, store.workspace),
                *find_batch_artifacts(selection.origins, pseudonyms, store.workspace),
                *find_deid_artifacts(selection.texts, store.workspace),
            ],
            dry_run,
            # Before the store, in which a repeated command must still find the records.
            reviews=erase_review_tasks(
                selection.origins,
                pseudonyms,
                [row.record for row in kept_rows],
                store.workspace,
                dry_run,
            ),
        )
        if dry_run:
            return erasure
        transaction.erase_rows(selected)
        # A file that held only these records may be named after the patient.
        transaction.redact_notes(_collect_file_names(selected) - _collect_file_names(remaining))
    return replace(erasure, compacted=store.compact_file(progress))


def _collect_file_names(rows: Iterable[StoredRow]) -> set[str]:
    files = {parse_source(row.record.provenance.source)[0] for row in rows}
    return {PurePath(file).name for file in files}


def _create_unknown_error(corpus: str, kind: str, position: int, count: int) -> DataError:
    message = f"no version of {corpus} has {kind} {position} of {count}; nothing was erased."
    return DataError(message, hint=f"`ehrtool corpus export {corpus}` shows its ids and keys.")


def _find_named_rows(
    rows: Iterable[StoredRow], versions: Mapping[int, StoredVersion], name: str, number: int
) -> dict[str, StoredRow]:
    """Return the row that each id last named, in the versions of `name` up to `number`."""
    ranks = {
        ancestor: version.number
        for version in versions.values()
        if version.name == name and version.number <= number and not version.is_removed
        for ancestor in version.ancestry
    }
    visible = (row for row in rows if row.version_id in ranks)
    return {row.record.id: row for row in sorted(visible, key=lambda row: ranks[row.version_id])}


def _group_ids_by_version(
    rows: Iterable[StoredRow], versions: Mapping[int, StoredVersion], transaction: Transaction
) -> dict[str, list[str]]:
    """Return the record ids of `rows` that each version has."""
    rows_by_id = {row.row_id: row for row in rows}
    writers = {row.version_id for row in rows_by_id.values()}
    groups = defaultdict[str, list[str]](list)
    for version_id, version in versions.items():
        if version.ancestry & writers:
            ref = version.ref + " (removed)" * version.is_removed
            for row_id in filter(rows_by_id.__contains__, transaction.list_live_rows(version_id)):
                groups[ref].append(rows_by_id[row_id].record.id)
    return dict(groups)
