"""De-identification of files, line for line or record for record."""

import json
from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain, groupby, repeat, tee
from pathlib import Path

from ehrtool.cluster import run_on_cluster
from ehrtool.corpora import Corpus, RecordFile, read_files, to_native
from ehrtool.deid.audit import Audit, open_audit
from ehrtool.deid.batching import batch_by_length
from ehrtool.deid.deidentifier import Deidentifier
from ehrtool.deid.detection import Detector
from ehrtool.deid.notes import (
    Passage,
    deidentify_note,
    split_into_blocks,
    split_spans_by_line,
)
from ehrtool.deid.recognizers.headings import pair_with_context
from ehrtool.deid.tables.delimited import CSV_SUFFIXES, deidentify_csv, index_csv
from ehrtool.deid.tables.rows import RowDeidentifier
from ehrtool.io import Columns, Source, list_sources, resolve_encoding
from ehrtool.progress import SILENT, Progress, track_progress
from ehrtool.record import Record, Span

type _Item = tuple[tuple[int, str], Record, Passage]
"""A file's index and format, a record or a block of it, and the passage to detect in."""
type _Result = tuple[str, Record, list[Span], Record]
"""A file's format, a record, its identifiers, and the de-identified record."""


@dataclass(frozen=True)
class FileOptions:
    """How files are read and de-identified.

    Attributes:
        columns: The columns of text, ids and patients, if the files are tables.
        encoding: As in `read_records`.
        whole_files: As in `read_records`.
        independent_lines: Each line of plain text has its own surrogates and date shift.
        audit: A new file. It gets a line of JSON for each record that had identifiers or
            candidates: the record's number in the output, and their kinds and input offsets.
        scheduler: The address of a dask cluster to run detection on.
    """

    columns: Columns | None = None
    encoding: str | None = None
    whole_files: bool = False
    independent_lines: bool = False
    audit: Path | None = None
    scheduler: str | None = None


def deidentify_files(
    path: Path | Corpus,
    deidentifier: Deidentifier,
    options: FileOptions | None = None,
    progress: Progress = SILENT,
) -> Iterator[str]:
    """Yield the de-identified lines of plain text, rows of CSV, or records as native JSON.

    Args:
        path: A file, a directory or a corpus. With text columns, a table gives records.
        deidentifier: Detects and replaces the identifiers.
        options: How the files are read.
        progress: Receives progress, and the counts by kind.
    """
    options = options or FileOptions()
    has_text_columns = bool(options.columns and options.columns.text)
    encoding = options.encoding and resolve_encoding(options.encoding)
    with open_audit(options.audit, progress) as audit, ExitStack() as stack:
        tables: list[Source] = []

        def separate_tables(sources: list[Source]) -> list[Source]:
            if not has_text_columns:
                tables.extend(s for s in sources if s.suffix in CSV_SUFFIXES)
            return [s for s in sources if has_text_columns or s.suffix not in CSV_SUFFIXES]

        files = read_files(
            path,
            keep_blank=True,
            any_length=True,
            columns=options.columns,
            encoding=encoding,
            whole_files=options.whole_files,
            select_sources=separate_tables,
            progress=progress,
        )
        yield from deidentify_record_files(files, deidentifier, options, audit, progress)
        if tables:
            # An archive is closed once `read_files` ends, so its members are listed again.
            if isinstance(path, Path) and path.suffix.lower() == ".zip":
                tables = [
                    s for s in list_sources([path], stack, SILENT) if s.suffix in CSV_SUFFIXES
                ]
            rows = RowDeidentifier(deidentifier, options.columns, audit)
            for table in tables:
                index_csv(replace(table, encoding=encoding), rows)
            rows.finish_indexing()
            for table in tables:
                yield from deidentify_csv(replace(table, encoding=encoding), rows)


def deidentify_record_files(
    files: Iterable[RecordFile],
    deidentifier: Deidentifier,
    options: FileOptions,
    audit: Audit,
    progress: Progress,
    rows: RowDeidentifier | None = None,
) -> Iterator[str]:
    """Yield a line for each record of `files`. `rows` shares identifiers with the run's tables."""
    items: Iterator[_Item] = (
        ((index, file.format), record, passage)
        for index, file in enumerate(files)
        for record, passage in _iter_passages(file, options.independent_lines)
    )
    candidates: Iterator[list[Span]] = repeat([])
    if audit.file:
        items, audited_items = tee(items)
        candidates = _iter_candidates(audited_items, deidentifier.detector, options)
    results = _deidentify_records(items, deidentifier, options, progress, rows)
    for format, record, spans, output in track_progress(results, "de-identifying", progress):
        audit.add_record(record, spans, next(candidates), output)
        yield output.text if format == "text" else _serialize_record(output, deidentifier)


def _iter_candidates(
    items: Iterable[_Item], detector: Detector, options: FileOptions
) -> Iterator[list[Span]]:
    """Yield the candidates of each record of `items`, or of each line of a note."""
    for (_, format), record, passage in items:
        spans = passage.clip_spans(detector.find_candidates(passage.full_text))
        if format == "text" and not options.independent_lines:
            yield from (line_spans for _, line_spans in split_spans_by_line(record.text, spans))
        else:
            yield spans


def _deidentify_records(
    items: Iterable[_Item],
    deidentifier: Deidentifier,
    options: FileOptions,
    progress: Progress,
    rows: RowDeidentifier | None,
) -> Iterator[_Result]:
    """Workers only detect. The secret and each patient's identifiers stay in this process."""
    items, detector_items = tee(items)
    passages = (passage for _, _, passage in detector_items)
    batches = batch_by_length(passages, lambda passage: len(passage.text))
    results: Iterator[list[list[Span]]]
    if options.scheduler is None:
        results = (_detect_in_passages(deidentifier.detector, batch) for batch in batches)
    else:
        task = partial(_run_detection_task, deidentifier.detector)
        pairs_by_batch = run_on_cluster(options.scheduler, task, batches, progress=progress)
        results = (spans for _, spans in pairs_by_batch)
    detections = chain.from_iterable(results)
    for (_, format), group in groupby(zip(items, detections, strict=True), lambda pair: pair[0][0]):
        pairs = (
            (record, rows.share_identifiers(record.text, spans) if rows else spans)
            for (_, record, _), spans in group
        )
        if format == "text" and not options.independent_lines:
            outputs = deidentify_note(((r.text, spans) for r, spans in pairs), deidentifier)
        else:
            outputs = deidentifier.replace_identifiers(pairs)
        yield from ((format, *output) for output in outputs)


def _iter_passages(file: RecordFile, independent_lines: bool) -> Iterator[tuple[Record, Passage]]:
    """Yield each record of `file`, or each block of a note, with the passage to detect in."""
    if file.format != "text":
        return ((r, Passage("" if r.provenance.deidentified else r.text)) for r in file.records)
    lines = (record.text for record in file.records)
    if independent_lines:
        passages = (
            Passage(line, context and f"{context}\n") for context, line in pair_with_context(lines)
        )
        return ((Record("line", passage.text), passage) for passage in passages)
    return ((Record("block", passage.text), passage) for passage in split_into_blocks(lines))


def _run_detection_task(
    detector: Detector, _scratch: Path, passages: list[Passage], _report: object
) -> list[list[Span]]:
    return _detect_in_passages(detector, passages)


def _detect_in_passages(detector: Detector, passages: list[Passage]) -> list[list[Span]]:
    results = detector.find_in_batch([passage.full_text for passage in passages])
    return [passage.clip_spans(spans) for passage, spans in zip(passages, results, strict=True)]


def _serialize_record(record: Record, deidentifier: Deidentifier) -> str:
    patient = record.patient and deidentifier.pseudonym(record.patient)
    record = replace(record, id=deidentifier.sanitize_id(record.id), patient=patient)
    return json.dumps(to_native(record), ensure_ascii=False)
