"""Records from files, directories, archives and stored corpora, in any format."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from itertools import chain, groupby, starmap
from pathlib import Path, PurePath
from typing import Any

from ehrtool.corpora.corpus import Corpus
from ehrtool.corpora.formats import get_format
from ehrtool.corpora.formats.base import RawRecord
from ehrtool.corpora.formats.diagnostics import collect_diagnostics, open_sources
from ehrtool.corpora.formats.native import is_read_for_deid
from ehrtool.corpora.formats.placeholders import find_placeholder_files
from ehrtool.corpora.publications import CCKS_FILES, CCKS_NAME, infer_splits
from ehrtool.corpora.store import Store
from ehrtool.errors import DataError, UsageError
from ehrtool.io import (
    MAX_RECORD_CHARACTERS,
    RECORD_TOO_LONG,
    Columns,
    Source,
    create_not_found_error,
    list_sources,
    may_be_record_text,
    path_exists,
    resolve_encoding,
)
from ehrtool.progress import SILENT, Progress
from ehrtool.record import Kind, Provenance, Record, Split
from ehrtool.text import hash_text

Paths = str | Path | Iterable[str | Path]
_FORMATS_WITH_KEYS = (
    "table",
    "native",
    "ccks",
    "cmeee",
    "mentions",
    "doccano",
    "label-studio",
    "hf",
    "parquet",
)


@dataclass(frozen=True)
class RecordFile:
    """A file that is being read. `format` is the name of one of `FORMATS`."""

    name: str
    format: str
    records: Iterator[Record]


def read_files(
    paths: Paths | Corpus,
    *,
    keep_blank: bool = False,
    ignore_spans: bool = False,
    strict_tags: bool = False,
    any_length: bool = False,
    columns: Columns | None = None,
    encoding: str | None = None,
    whole_files: bool = False,
    select_sources: Callable[[list[Source]], list[Source]] = list,
    progress: Progress = SILENT,
) -> Iterator[RecordFile]:
    """Yield each file under `paths`. Consume its records before requesting the next.

    Args:
        any_length: Accept records longer than `MAX_RECORD_CHARACTERS`.
        select_sources: Filters the files. For the other parameters, see `read_records`.
    """
    if isinstance(paths, Corpus):
        if columns:
            hint = f"Omit `{'column' if columns.text else 'patient_column'}=`."
            raise UsageError(f"{paths.ref} is a corpus, which has no columns.", hint=hint)
        records = (_apply_read_options(record, keep_blank, ignore_spans) for record in paths)
        yield RecordFile(paths.ref, "native", records)
        return
    with ExitStack() as stack:
        paths = [paths] if isinstance(paths, str | Path) else paths
        tables_only = bool(columns and columns.text)
        encoding = encoding and resolve_encoding(encoding)
        text_file_count = 0
        sources = select_sources(list_sources(paths, stack, progress, tables_only, whole_files))
        # Predictions, which are read with `strict_tags`, may well be empty throughout.
        is_gold = not (ignore_spans or strict_tags)
        placeholders = find_placeholder_files(sources, progress) if is_gold else set()

        def open_source(listed: Source) -> tuple[str, Iterator[Record]]:
            nonlocal text_file_count
            # A copy, so that each file's buffered lines are freed once it has been read.
            source = replace(listed, keep_blank=keep_blank)
            source.with_spans = not ignore_spans and source.name not in placeholders
            source.strict_tags, source.columns = strict_tags, columns
            source.encoding, source.whole_files = encoding, whole_files
            if source.paired_text:
                source.paired_text.encoding = encoding
            format = get_format(source)
            text_file_count += format.name == "text" and bool(source.relative_name)
            if columns and format.name not in _FORMATS_WITH_KEYS:
                message = f"the {format.name} format has no column or key for `patient_column=`."
                raise UsageError(message, path=source.name, hint="For a table, give `column=` too.")
            return format.name, convert_rows(source, format.read(source), any_length)

        yield from starmap(RecordFile, open_sources(sources, open_source))
        if text_file_count > 1 and not is_read_for_deid(keep_blank, not ignore_spans):
            progress.note(
                f"Each line of {text_file_count:,} text files was read as a record. "
                "If each file is one note, pass `whole_files=True`."
            )


def _apply_read_options(record: Record, keep_blank: bool, ignore_spans: bool) -> Record:
    """Return a stored `record` as it would be read from its export."""
    if ignore_spans:
        provenance = replace(record.provenance, kind=Kind.UNANNOTATED)
        return replace(record, spans=(), uncertain=(), provenance=provenance)
    if is_read_for_deid(keep_blank, with_spans=True):
        return replace(record, provenance=replace(record.provenance, deidentified=False))
    return record


def read_records(
    paths: Paths | Corpus,
    *,
    keep_blank: bool = False,
    ignore_spans: bool = False,
    strict_tags: bool = False,
    columns: Columns | None = None,
    encoding: str | None = None,
    whole_files: bool = False,
    progress: Progress = SILENT,
) -> Iterator[Record]:
    """Yield the records under `paths`, in order. Line-based formats are streamed.

    Args:
        paths: Files, directories or archives; `-` for stdin; or a corpus, read as its export.
        keep_blank: A blank line of plain text is a record too, for line-by-line output.
        ignore_spans: Records are unannotated, and their spans are not validated.
        strict_tags: Tags that violate their scheme make no entity. Use it for predictions.
        columns: The files are tables, and these are the columns to read.
        encoding: The encoding of text files that are not in UTF-8, such as big5. Default: GB18030.
        whole_files: Each plain text file is one record, as a Word document always is.
    """
    files = read_files(
        paths,
        keep_blank=keep_blank,
        ignore_spans=ignore_spans,
        strict_tags=strict_tags,
        columns=columns,
        encoding=encoding,
        whole_files=whole_files,
        progress=progress,
    )
    for file in files:
        yield from file.records


def read_corpus(
    name: str,
    paths: Paths,
    progress: Progress = SILENT,
    columns: Columns | None = None,
    **options: Any,
) -> list[Record]:
    """Return the records under `paths` for the corpus `name`, in the splits that file names imply.

    For CCKS2019, only its entity task's files are read. The rest is as in `read_records`.
    """

    def select_official(sources: list[Source]) -> list[Source]:
        official = [source for source in sources if PurePath(source.name).name in CCKS_FILES]
        if name != CCKS_NAME or not official:
            return sources
        if missing := CCKS_FILES - {PurePath(source.name).name for source in official}:
            progress.note(f"These official files are missing: {', '.join(sorted(missing))}")
        elif others := [source.name for source in sources if source not in official]:
            progress.note(f"Skipped files outside CCKS2019's entity task: {', '.join(others)}")
        return sources if missing else official

    files = read_files(
        paths, columns=columns, select_sources=select_official, progress=progress, **options
    )
    names, records = _read_with_inferred_splits(files)
    if not records:
        raise DataError("the file has no records.", path=names[0])
    return records


def _read_with_inferred_splits(files: Iterable[RecordFile]) -> tuple[list[str], list[Record]]:
    """Return the names of `files`, and their records in the splits that those names imply."""
    contents = [(file.name, list(file.records)) for file in files]
    names = [name for name, _ in contents]
    splits = infer_splits(names)
    return names, [
        replace(record, split=splits[name]) if name in splits and not record.split else record
        for name, records in contents
        for record in records
    ]


def find_source(
    store: Store, source: str | Path | Corpus, progress: Progress = SILENT
) -> Corpus | Path:
    """Return the corpus of `store` that `source` names or, if there is none, the path."""
    if not isinstance(source, str):
        return source
    is_path = source == "-" or path_exists(source)
    if source != "-" and source in store:
        if is_path:
            progress.note(f"Reading the corpus {source}. For the path, write ./{source}")
        return store.load(source)
    if is_path:
        return Path(source)
    if may_be_record_text(source) or any(character in source for character in "./\\"):
        raise create_not_found_error(source, "file, directory or corpus")
    try:
        return store.load(source)
    except DataError as error:
        raise DataError(f"{source} is no path, and {error.message}", hint=error.hint) from None


def get_default_split(source: Corpus | Path) -> Split | None:
    """Return the split to score `source` on: a corpus's test, else its dev; otherwise None."""
    splits = filter(source.split, (Split.TEST, Split.DEV)) if isinstance(source, Corpus) else ()
    return next(iter(splits), None)


def load_source(
    store: Store,
    source: str | Path | Corpus,
    progress: Progress = SILENT,
    columns: Columns | None = None,
    **options: Any,
) -> Sequence[Record]:
    """Return the records of `source`, a corpus of `store` or a path. See `read_records`."""
    source = find_source(store, source, progress)
    return tuple(read_records(source, columns=columns, progress=progress, **options))


def load_sources(
    store: Store, names: Sequence[str], progress: Progress = SILENT, **options: Any
) -> list[Record]:
    """Return the records of `names`, which are corpora of `store` and paths.

    Consecutive paths are read together, so that brat pairs and split names are recognized.
    `options` are as in `read_records`.
    """
    records: list[Record] = []
    for _, group in groupby((find_source(store, name, progress) for name in names), type):
        sources = list(group)
        records += chain(*(source for source in sources if isinstance(source, Corpus)))
        paths = [source for source in sources if isinstance(source, Path)]
        records += _read_with_inferred_splits(read_files(paths, progress=progress, **options))[1]
    return records


def convert_rows(
    source: Source, rows: Iterator[RawRecord], any_length: bool = False
) -> Iterator[Record]:
    """Yield a validated `Record` for each of the `rows` of `source`. See `read_files`."""
    # Generated ids appear in exports, so they reveal neither the text nor the file's name.
    id_prefix = hash_text(PurePath(source.name).name)[:6]
    for number, row in enumerate(collect_diagnostics(source, rows), 1):
        length = max(len(row.text), sum(map(len, row.metadata.values())))
        if length > MAX_RECORD_CHARACTERS and not any_length:
            source.report_error(row.line, RECORD_TOO_LONG)
            continue
        try:
            "".join([f"{row.text}{row.id}{row.patient}", *chain(*row.metadata.items())]).encode()
        except UnicodeEncodeError:
            message = r"the record has a lone surrogate (\ud800 to \udfff)."
            source.report_error(row.line, message, "Fix or delete it.")
            continue
        spans = row.spans if source.with_spans else None
        fields = {"kind": Kind.UNANNOTATED if spans is None else Kind.GOLD, **row.provenance}
        provenance = Provenance(source=f"{source.name}:{row.line}", **fields)
        id, spans = row.id or f"{id_prefix}-{number}", tuple(spans or ())
        yield Record(
            id, row.text, spans, row.split, provenance, row.patient, row.uncertain, row.metadata
        )
