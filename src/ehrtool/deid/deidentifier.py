"""De-identification of records: detection, then replacement."""

__lazy_modules__ = ["ehrtool.deid.detection", "ehrtool.deid.metadata", "ehrtool.deid.surrogates"]

import re
from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from itertools import chain, islice, pairwise

from ehrtool.deid.batching import batch_by_length
from ehrtool.deid.detection import Detector, add_repeats, collect_repeatable_terms
from ehrtool.deid.metadata import MetadataDetector, edit_metadata
from ehrtool.deid.surrogates import PLACEHOLDERS, generate_surrogates
from ehrtool.deid.term_lists import load_term_list
from ehrtool.io import WorkspaceSecret
from ehrtool.record import Edit, Kind, Record, Span
from ehrtool.workspace import Workspace

_LOOKAHEAD_RECORDS = 256
_MAX_REMEMBERED_PATIENTS = 5000
_MAX_TERMS_PER_PATIENT = 200
# Any other word could be a name in pinyin, and any longer number a record number or a date.
_COUNTER_ID = re.compile(
    r"(?i)(?:[a-z]|[0-9a-f]{6}(?=-)|note|rec(?:ord)?|doc|case|line|row|item|sample|train|dev|test)?"
    r"[-_]?\d{0,4}"
)


class Deidentifier:
    """Replaces identifiers with surrogates that are keyed by the workspace's secret.

    Args:
        workspace: Holds the secret, the term lists and any tagger. Default: the current workspace.
        mask: Write typed placeholders instead of surrogates.
        names: Names to replace wherever they occur, in addition to `deid/names.txt`.
        keep: Terms to preserve, in addition to `deid/keep.txt`.
        strict: Replace the candidates below the replacement threshold too.
        bounded_memory: For a service: remember the identifiers of recent patients only.
    """

    def __init__(
        self,
        workspace: Workspace | None = None,
        *,
        mask: bool = False,
        names: Iterable[str] = (),
        keep: Iterable[str] = (),
        strict: bool = False,
        bounded_memory: bool = False,
    ) -> None:
        workspace = workspace or Workspace()
        self._secret = WorkspaceSecret(workspace)
        self.mask, self._bounded_memory = mask, bounded_memory
        self._directory, self._strict = workspace.deid, strict
        self._names = load_term_list(workspace.deid / "names.txt", names, "name")
        self._keep = load_term_list(workspace.deid / "keep.txt", keep, "keep")
        self._terms_by_patient: defaultdict[str, dict[str, str]] = defaultdict(dict)

    def record(self, record: Record) -> Record:
        """Return `record` with text and metadata de-identified. For its keys, see `pseudonym`."""
        return next(self.records([record]))

    def records(self, records: Iterable[Record]) -> Iterator[Record]:
        """Yield `records` de-identified. A name in one is replaced in that patient's others too."""
        batches = batch_by_length(records, lambda record: len(record.text))
        detections = chain.from_iterable(map(self._detect_identifiers, batches))
        return (deidentified for _, _, deidentified in self.replace_identifiers(detections))

    def compute_edits(self, record: Record) -> list[Edit]:
        """Return the edits that de-identify the text of `record`, in order."""
        joined, identifiers = self._append_metadata(*self._detect_identifiers([record])[0])
        self._store_patient_terms(joined, identifiers)
        edits = self.create_edits(joined, self._add_patient_terms(joined, identifiers))
        return [edit for edit in edits if edit.end <= len(record.text)]

    @cached_property
    def detector(self) -> "Detector":
        """Finds identifiers with the workspace's term lists and tagger. It holds no secret."""
        return Detector.from_directory(self._directory, self._names, self._keep, self._strict)

    def replace_identifiers(
        self, detections: Iterable[tuple[Record, list[Span]]]
    ) -> Iterator[tuple[Record, list[Span], Record]]:
        """Yield each record, all identifiers of its text, and the de-identified record.

        Args:
            detections: Each record, with the spans that `detector` returned for its text.
        """
        stream = iter(detections)
        for first in stream:
            # With lookahead, a name detected in a later record is replaced in an earlier one.
            batch = [first, *islice(stream, _LOOKAHEAD_RECORDS if first[0].patient else 0)]
            joined_batch = [self._append_metadata(*detection) for detection in batch]
            for joined, detected in joined_batch:
                self._store_patient_terms(joined, detected)
            for (record, _), (joined, detected) in zip(batch, joined_batch, strict=True):
                identifiers = self._add_patient_terms(joined, detected)
                output = self._apply_edits(record, self.create_edits(joined, identifiers))
                yield record, [s for s in identifiers if s.end <= len(record.text)], output

    def label_identifiers(self, record: Record) -> Record:
        """Return `record`, its text unchanged, with its identifiers as its only spans."""
        spans = tuple(replace(span, confidence=None) for span in self.detector(record.text))
        return replace(record, spans=spans, provenance=replace(record.provenance, kind=Kind.GOLD))

    def pseudonym(self, value: str) -> str:
        """Return a keyed hash of `value`: an id, patient key or URL, which may be an identifier."""
        return self._secret.pseudonymize(value)

    def sanitize_id(self, value: str) -> str:
        """Return the id `value` if it is a plain counter such as `note-12`, else its pseudonym."""
        is_counter = _COUNTER_ID.fullmatch(value) and not any(self._names.find_spans(value))
        return value if is_counter else self.pseudonym(value)

    def add_terms(self, text: str, spans: list[Span], terms: dict[str, str]) -> list[Span]:
        """Return `spans`, and the occurrences in `text` of `terms`, which map to their kinds."""
        return add_repeats(text, spans, terms, self._keep) if terms else spans

    def _detect_identifiers(self, records: list[Record]) -> list[tuple[Record, list[Span]]]:
        if all(record.provenance.deidentified for record in records):
            return [(record, []) for record in records]
        texts = ["" if record.provenance.deidentified else record.text for record in records]
        return list(zip(records, self.detector.find_in_batch(texts), strict=True))

    @cached_property
    def metadata_detector(self) -> "MetadataDetector":
        """Finds the identifiers of a value by its key or heading."""
        return MetadataDetector(self.detector, self._keep)

    def _append_metadata(self, record: Record, spans: list[Span]) -> tuple[Record, list[Span]]:
        """Return `record` with its metadata after its text, and the identifiers of both."""
        if not record.metadata or record.provenance.deidentified:
            return record, spans
        return self.metadata_detector.append_metadata(record, spans)

    def _store_patient_terms(self, record: Record, spans: list[Span]) -> None:
        if record.patient:
            self._terms_by_patient[record.patient] |= collect_repeatable_terms(record.text, spans)
            if self._bounded_memory:
                self._evict_terms(record.patient)

    def _evict_terms(self, patient: str) -> None:
        """Keep the first terms of `patient`, and forget the least recently seen patient."""
        terms = self._terms_by_patient.pop(patient)
        self._terms_by_patient[patient] = dict(islice(terms.items(), _MAX_TERMS_PER_PATIENT))
        if len(self._terms_by_patient) > _MAX_REMEMBERED_PATIENTS:
            del self._terms_by_patient[next(iter(self._terms_by_patient))]

    def _add_patient_terms(self, record: Record, spans: list[Span]) -> list[Span]:
        """Return `spans`, and the occurrences of identifiers from the patient's other records."""
        if not record.patient or record.provenance.deidentified:
            return spans
        return add_repeats(record.text, spans, self._terms_by_patient[record.patient], self._keep)

    def _apply_edits(self, record: Record, edits: list[Edit]) -> Record:
        if record.provenance.deidentified:
            return record
        edited = record.edited(edit for edit in edits if edit.end <= len(record.text))
        metadata = edit_metadata(record, edits) if record.metadata else {}
        provenance = replace(record.provenance, deidentified=True)
        return replace(edited, provenance=provenance, metadata=metadata)

    def create_edits(
        self, record: Record, identifiers: list[Span], assigned: dict[str, str] | None = None
    ) -> list[Edit]:
        """Return the edits that replace `identifiers`. `assigned` is `generate_surrogates`'s."""
        if not identifiers:
            return []
        if self.mask:
            edits = [Edit(span.start, span.end, PLACEHOLDERS[span.label]) for span in identifiers]
        else:
            scope = ("patient", record.patient) if record.patient else ("text", record.text)
            edits = generate_surrogates(
                record, identifiers, self._secret.derive_key(*scope), assigned
            )
        return list(_split_at_boundaries(edits, record.spans)) if record.spans else edits


def _split_at_boundaries(edits: list[Edit], spans: Sequence[Span]) -> Iterator[Edit]:
    """Split `edits` at the boundaries of `spans`, so that no span grows over a neighbour.

    The part that the fewest spans cover gets the replacement text, and the others are deleted.
    """
    starts, ends = sorted(span.start for span in spans), sorted(span.end for span in spans)
    boundaries = sorted({*starts, *ends})
    for edit in edits:
        inner = boundaries[bisect_right(boundaries, edit.start) : bisect_left(boundaries, edit.end)]
        parts = list(pairwise([edit.start, *inner, edit.end]))
        target = min(parts, key=lambda p: bisect_right(starts, p[0]) - bisect_right(ends, p[0]))
        yield from (Edit(*part, edit.text if part == target else "") for part in parts)
