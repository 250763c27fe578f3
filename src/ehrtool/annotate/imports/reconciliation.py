"""Classifying each finished copy as a new record, a correction, a duplicate or a leak."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import replace

from ehrtool.annotate.align import project_spans
from ehrtool.annotate.imports.completion_status import is_edited
from ehrtool.annotate.imports.matching import BatchMatcher
from ehrtool.annotate.imports.merging import RecordKey
from ehrtool.annotate.imports.options import ImportOptions
from ehrtool.annotate.yedda.batches import hash_origin
from ehrtool.annotate.yedda.reading import RecordCopy
from ehrtool.corpora import ASSISTED_SUFFIX, Refusal, mark_assisted, unify_patient_keys
from ehrtool.record import Kind, Provenance, Record, Split

REVIEW_OPERATION = "review"
_OPERATION = "import-yedda"
_ID_CHARACTERS = 12


class Reconciler:
    """Compares finished copies with the `stored` records of the target corpus.

    Attributes:
        accepted: Records to add. The store treats one with a stored text as a correction.
        refusals: Duplicates and leaks.
        protected: Copies of dev or test records that may not enter this corpus.
    """

    def __init__(self, stored: Iterable[Record], matcher: BatchMatcher, options: ImportOptions):
        self._matcher, self._deidentifier, self._options = matcher, matcher.deidentifier, options
        self._by_id = {record.id: record for record in stored}
        self._by_origin: defaultdict[str, list[Record]] = defaultdict(list)
        for record in self._by_id.values():
            self._by_origin[hash_origin(record.text, self._deidentifier)].append(record)
        self.accepted: list[Record] = []
        self.refusals: list[Refusal] = []
        self.protected: list[RecordCopy] = []

    def classify_copies(self, finished: dict[RecordKey, RecordCopy]) -> None:
        """Add each of the `finished` copies to `accepted`, `refusals` or `protected`."""
        records = [self._create_record(copy, *key) for key, copy in finished.items()]
        records = unify_patient_keys(records, self._by_id.values(), self._deidentifier.pseudonym)
        new: dict[RecordCopy, Record] = {}
        for ((origin, repeat), copy), record in zip(finished.items(), records, strict=True):
            stored = self._find_stored(record, repeat, origin) or self._find_stored(record, repeat)
            if stored:
                self._resolve_match(copy, record, stored)
            else:
                new[copy] = record
        keep_text = self._options.keep_text
        deidentified = new.values() if keep_text else self._deidentifier.records(new.values())
        for copy, record in zip(new, deidentified, strict=True):
            if record.text != copy.text and (stored := self._find_stored(record, 0)):
                self._resolve_match(copy, record, stored)
            elif split := self._choose_split(copy):
                self.accepted.append(replace(record, split=split))
            else:
                self.protected.append(copy)

    def _create_record(self, copy: RecordCopy, origin: str, repeat: int) -> Record:
        manifest, entry = copy.manifest, copy.entry
        source = self._matcher.find_source(manifest, entry) if manifest and entry else copy.record
        record_id = origin[:_ID_CHARACTERS] + (f"-{repeat}" if repeat else "")
        patient = entry.patient if entry else None
        # Ids and patient keys are often a hospital's own numbers.
        if source and (self._options.keep_text or source.provenance.deidentified):
            record_id, patient = source.id, source.patient
        elif source:
            patient = source.patient and self._deidentifier.pseudonym(source.patient)
        operation = f"{_OPERATION} {manifest.time}" if manifest else _OPERATION
        deidentified = self._matcher.is_deidentified(copy)
        provenance = Provenance(source=copy.source, operation=operation, deidentified=deidentified)
        uncertain = copy.record.uncertain if copy.record else ()
        metadata = source.metadata if source else {}
        if source and metadata and deidentified:
            metadata = self._deidentifier.record(source).metadata
        record = Record(
            record_id, copy.text, copy.spans, None, provenance, patient, uncertain, metadata
        )
        is_assisted = entry.assisted if entry else bool(copy.suggestions)
        return mark_assisted(record) if is_assisted else record

    def _find_stored(self, record: Record, repeat: int, origin: str = "") -> Record | None:
        """Return the stored record with `origin`, by default that of `record`'s own text."""
        origin = origin or hash_origin(record.text, self._deidentifier)
        if candidates := self._by_origin.get(origin):
            same_id = (candidate for candidate in candidates if candidate.id == record.id)
            return next(same_id, candidates[min(repeat, len(candidates) - 1)])
        # An id that derives from the original text survives changes in de-identification.
        return self._by_id.get(record.id) if record.id.startswith(origin[:_ID_CHARACTERS]) else None

    def _resolve_match(self, copy: RecordCopy, record: Record, stored: Record) -> None:
        """Keep the stored text: a de-identified version beside it would be a near duplicate."""
        spans = project_spans(record.spans, record.text, stored.text)
        is_leak = stored.split is Split.TEST and self._options.split is not Split.TEST
        is_correction = spans != stored.spans and _may_correct(copy, record, stored)
        if not is_leak and (is_correction or stored.provenance.kind is not Kind.GOLD):
            provenance = replace(record.provenance, deidentified=False)
            self.accepted.append(replace(stored, spans=spans, uncertain=(), provenance=provenance))
        else:
            detail = ", with other spans" if spans != stored.spans and is_edited(copy) else ""
            reason = f"copies a {stored.split} record{detail}"
            self.refusals.append(Refusal(record, reason, stored, leak=is_leak))

    def _choose_split(self, copy: RecordCopy) -> Split | None:
        """Return None for a dev or test record that would be trained on, or join another corpus."""
        requested = self._options.split
        original = copy.entry.split if copy.entry else copy.record and copy.record.split
        if original not in (Split.DEV, Split.TEST):
            return requested or Split.TRAIN
        if requested:
            return None if requested is Split.TRAIN else requested
        return None if self._by_id else original


def _may_correct(copy: RecordCopy, record: Record, stored: Record) -> bool:
    """Gold is replaced by an annotator's edit, or by a newer version of the file it came from."""
    operation, stored_operation = (
        r.provenance.operation.removesuffix(ASSISTED_SUFFIX) for r in (record, stored)
    )
    was_imported = stored_operation.startswith(_OPERATION)
    if not copy.entry:
        return was_imported
    if operation == stored_operation:
        return not copy.file.is_unmodified
    # An operation ends with its batch's export time, or with the time of a review's commit.
    name, _, stored_time = stored_operation.partition(" ")
    is_outdated = name in (_OPERATION, REVIEW_OPERATION) and stored_time > operation.split()[-1]
    return (is_edited(copy) or not copy.entry.complete) and not is_outdated
