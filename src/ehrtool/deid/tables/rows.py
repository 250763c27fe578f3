"""De-identification of rows, in two passes: index the identifier columns, then replace."""

import re
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache
from itertools import accumulate

from ehrtool.corpora import classify_patient_key
from ehrtool.deid.audit import Audit
from ehrtool.deid.deidentifier import Deidentifier
from ehrtool.deid.detection import collect_repeatable_terms, detect_in_context
from ehrtool.deid.lexicon import LabelledTerms, fold_text
from ehrtool.deid.metadata import VALUE_SEPARATOR, WHOLE_VALUE_KINDS, classify_key
from ehrtool.deid.tables.headers import Cell, assign_headings, normalize_heading
from ehrtool.deid.words import is_common_word
from ehrtool.errors import UsageError
from ehrtool.io import Columns
from ehrtool.record import Edit, Record, Span

# The columns that identify a patient, from the most reliable.
_NAMED_KEY, _PATIENT_KEY, _ID_CARD, _PATIENT_NAME, _VISIT_KEY = range(5)
_PATIENT_NAME_HEADING = re.compile(
    r"(?i)(?:患者|病人|患儿)?(?:姓名|名字)|患者|病人|(?:patient_?)?name|(?:hz|br)?xm"
)
_PROSE = re.compile(r"[一-鿿][，。；,;]|[一-鿿]{6}")
_NUMBER = re.compile(r"\s*-?\d+(?:\.\d+)?\s*")
# A dictionary word under these, such as 农民, is a category and no name.
_CATEGORY_HEADINGS = ("职业", "民族", "婚姻", "关系")
_SUMMARY_LABELS = ("合计", "总计", "小计")
_MAX_REMEMBERED_TERMS = 200_000

_classify_heading = lru_cache(4096)(classify_key)


class RowDeidentifier:
    """De-identifies the rows of all tables of one run.

    Call `index_row` on every row, then `finish_indexing`, and then `deidentify_rows`.

    Attributes:
        terms: The kind of each identifier seen so far, for the names of files and sheets.
    """

    def __init__(self, deidentifier: Deidentifier, columns: Columns | None, audit: Audit) -> None:
        self.deidentifier, self.audit = deidentifier, audit
        self.terms: dict[str, str] = {}
        columns = columns or Columns(())
        self._text_headings = {normalize_heading(h).lower() for h in columns.text_headers if h}
        self._id_heading = normalize_heading(columns.id or "id").lower()
        self._patient_heading = normalize_heading(columns.patient or "").lower()
        self._named_headings = {
            *self._text_headings,
            self._patient_heading,
            (columns.id and self._id_heading) or "",
        } - {""}
        self._missing_headings = set(self._named_headings)
        self._aliases: dict[tuple[int, str], tuple[int, str]] = {}
        self._terms_by_key: defaultdict[tuple[int, str], dict[str, str]] = defaultdict(dict)
        self._terms_by_patient: defaultdict[str | None, dict[str, str]] = defaultdict(dict)
        self._shared_terms = LabelledTerms({})

    def assign_headings(self, rows: Iterable[list[str]]) -> Iterator[list[Cell]]:
        """Yield the cells of each of the `rows` of one sheet, with their headings."""
        return assign_headings(rows, self._named_headings)

    def index_row(self, cells: Sequence[Cell]) -> None:
        """Store the values of the identifier columns among `cells`, and link the patient's keys."""
        keys = self._list_keys(cells)
        for key in keys[1:]:
            self._aliases.setdefault(key, keys[0])
        for cell in cells:
            self._missing_headings.discard(
                (cell.heading or (cell.value and normalize_heading(cell.value[:100]))).lower()
            )
            if self._get_kind(cell) in WHOLE_VALUE_KINDS and not self._is_id(cell):
                terms = collect_repeatable_terms(cell.value, self._detect_in_cell(cell))
                self.terms |= terms
                if keys:
                    self._terms_by_key[keys[0]] |= terms

    def finish_indexing(self) -> None:
        """Prepare the stored values for search. Raise `UsageError` if a named column is absent."""
        if self._missing_headings:
            names = " or ".join(map(repr, sorted(self._missing_headings)))
            raise UsageError(f"no column is headed {names}.", hint="Give the exact header.")
        while self._terms_by_key:
            key, terms = self._terms_by_key.popitem()
            self._terms_by_patient[self._resolve_patient(key)] |= terms
        # A name that is also a word, such as 高峰, is replaced only in its own patient's rows.
        self._shared_terms = LabelledTerms(
            {t: kind for t, kind in self.terms.items() if len(t) > 2 or not is_common_word(t)}
        )

    def share_identifiers(self, text: str, spans: list[Span]) -> list[Span]:
        """Return `spans` with the indexed values in `text`, and add their names to `terms`."""
        if len(self.terms) < _MAX_REMEMBERED_TERMS:
            self.terms |= collect_repeatable_terms(text, spans)
        folded = fold_text(text)
        terms = {folded[s.start : s.end]: s.label for s in self._shared_terms.find_spans(folded)}
        return self.deidentifier.add_terms(text, spans, terms)

    def deidentify_rows(self, rows: Iterable[list[str]]) -> Iterator[list[str]]:
        """Yield the `rows` of one sheet, de-identified."""
        patient = None
        for cells in self.assign_headings(rows):
            # Below a merged cell, the rows continue the previous patient's.
            is_continuation = any(cell.heading for cell in cells)
            patient = self.find_patient(cells) or (patient if is_continuation else None)
            yield [record.text for record in self.deidentify_row(cells, patient)]

    def find_patient(self, cells: Sequence[Cell]) -> str | None:
        """Return the key of the patient whom `cells` identify, or None."""
        keys = self._list_keys(cells)
        return self._resolve_patient(keys[0]) if keys else None

    def deidentify_row(
        self, cells: Sequence[Cell], patient: str | None, annotated: Record | None = None
    ) -> list[Record]:
        """Return a de-identified record for each of the `cells` of a row of `patient`.

        `annotated` is the record of the first cell, if that has entity spans to move.
        """
        text = VALUE_SEPARATOR.join(cell.value for cell in cells)
        offsets = [0, *accumulate(len(cell.value) + len(VALUE_SEPARATOR) for cell in cells)]
        spans = [
            Span(offset + span.start, offset + span.end, span.label)
            for cell, offset in zip(cells, offsets, strict=False)
            for span in self._detect_in_cell(cell)
        ]
        terms = collect_repeatable_terms(text, spans)
        if patient:
            self._terms_by_patient[patient] |= terms
            terms = self._terms_by_patient[patient]
        spans = self.share_identifiers(text, self.deidentifier.add_terms(text, spans, terms))
        spans = [
            s for s in spans if not self._is_preserved(cells[bisect_right(offsets, s.start) - 1])
        ]
        row = Record("row", text, annotated.spans if annotated else (), patient=patient)
        spans_by_cell: list[list[Span]] = [[] for _ in cells]
        edits_by_cell: list[list[Edit]] = [[] for _ in cells]
        for span in spans:
            offset = offsets[index := bisect_right(offsets, span.start) - 1]
            spans_by_cell[index].append(Span(span.start - offset, span.end - offset, span.label))
        for edit in self.deidentifier.create_edits(row, spans):
            offset = offsets[index := bisect_right(offsets, edit.start) - 1]
            edits_by_cell[index].append(Edit(edit.start - offset, edit.end - offset, edit.text))
        candidates_by_cell = [self._find_candidates(c) if self.audit.file else [] for c in cells]
        self.audit.add_row(spans_by_cell, candidates_by_cell)
        outputs = [self._edit_cell(*pair) for pair in zip(cells, edits_by_cell, strict=True)]
        if annotated:
            outputs[0] = annotated.edited(edits_by_cell[0])
            self.audit.deleted_span_count += len(annotated.spans) - len(outputs[0].spans)
        return outputs

    def _edit_cell(self, cell: Cell, edits: list[Edit]) -> Record:
        # Keys are hashed: surrogates of short keys would collide, and merge patients in a join.
        if self._rank_key(cell) in (_NAMED_KEY, _PATIENT_KEY, _VISIT_KEY):
            return Record("cell", self.deidentifier.pseudonym(cell.value.strip()))
        if self._is_id(cell):
            return Record("cell", self.deidentifier.sanitize_id(cell.value))
        return Record("cell", cell.value).edited(edits)

    def _detect_in_cell(self, cell: Cell) -> Sequence[Span]:
        if not cell.value.strip() or self._is_preserved(cell):
            return ()
        kind = self._get_kind(cell)
        if cell.heading in _CATEGORY_HEADINGS and is_common_word(cell.value):
            return ()
        if kind == "text" or (kind in ("", "other") and _PROSE.search(cell.value)):
            return detect_in_context(self.deidentifier.detector, "", cell.value)
        if (
            cell.heading is None
            and _classify_heading(normalize_heading(cell.value))
            and not re.search(r"[\d:：]", cell.value)
        ):
            return self.deidentifier.detector(cell.value)
        return self.deidentifier.metadata_detector.find_in_value(cell.heading or "", cell.value)

    def _find_candidates(self, cell: Cell) -> list[Span]:
        is_exempt = not cell.value.strip() or self._is_preserved(cell) or self._is_id(cell)
        return [] if is_exempt else self.deidentifier.detector.find_candidates(cell.value)

    def _get_kind(self, cell: Cell) -> str:
        heading = cell.heading or ""
        return (
            "text"
            if heading.lower() in self._text_headings or heading == "text"
            else _classify_heading(heading)
        )

    def _is_id(self, cell: Cell) -> bool:
        return (cell.heading or "").lower() == self._id_heading

    def _is_preserved(self, cell: Cell) -> bool:
        """Return whether `cell` is a measurement, a counter id or the label of a summary row."""
        if self._is_id(cell):
            return self.deidentifier.sanitize_id(cell.value) == cell.value
        is_measurement = self._get_kind(cell) == "clinical" and _NUMBER.fullmatch(cell.value)
        return bool(is_measurement) or cell.value in _SUMMARY_LABELS

    def _rank_key(self, cell: Cell) -> int | None:
        """Return how reliably `cell` identifies the patient, or None if it does not."""
        if not (cell.heading and cell.value.strip()) or cell.value in _SUMMARY_LABELS:
            return None
        if cell.heading.lower() == self._patient_heading:
            return _NAMED_KEY
        if role := classify_patient_key(cell.heading):
            rank = _PATIENT_KEY if role == "patient" else _VISIT_KEY
        elif self._get_kind(cell) == "id_card":
            rank = _ID_CARD
        elif _PATIENT_NAME_HEADING.fullmatch(cell.heading):
            rank = _PATIENT_NAME
        else:
            return None
        # A filler such as 不详 is no key.
        return rank if re.search(r"\d", cell.value) or self._detect_in_cell(cell) else None

    def _list_keys(self, cells: Sequence[Cell]) -> list[tuple[int, str]]:
        ranks = ((self._rank_key(cell), cell.value.strip()) for cell in cells)
        return sorted(
            ((rank, value) for rank, value in ranks if rank is not None), key=lambda key: key[0]
        )

    def _resolve_patient(self, key: tuple[int, str]) -> str:
        """Return the most reliable key that any table links `key` to."""
        while (alias := self._aliases.get(key, key))[0] < key[0]:
            key = alias
        return key[1]
