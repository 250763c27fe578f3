"""Published test files, whose annotations are withheld: no record has an entity."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import PurePath

from ehrtool.corpora.formats.base import RawRecord
from ehrtool.io import Source
from ehrtool.progress import Progress

# A file with a single record may be one note of a directory, with no entities.
_MIN_RECORD_COUNT = 2
# White space and a BOM, in UTF-8 or UTF-16.
_BLANK_BYTES = b" \t\r\n\0\xef\xbb\xbf\xfe\xff"
_MAX_BLANK_FILE_BYTES = 1024


def clear_placeholder_spans(source: Source, records: Iterator[RawRecord]) -> Iterator[RawRecord]:
    """Yield the `records` of `source`; as unannotated, if none of them has a span."""
    # Predictions, which are read with `strict_tags`, may well be empty throughout.
    if source.with_spans and not source.strict_tags:
        empty_records: list[RawRecord] = []
        for record in records:
            if record.spans:
                yield from (*empty_records, record)
                break
            empty_records.append(record)
        else:
            count = sum(record.spans is not None for record in empty_records)
            if count >= _MIN_RECORD_COUNT and not (source.errors or source.omissions):
                source.emit_note(
                    f"none of its {count:,} records has an entity, so they count as unannotated. "
                    'If they are annotated, give them as JSON Lines with "spans": [].'
                )
                empty_records = [_remove_annotation(record) for record in empty_records]
            yield from empty_records
    yield from records


def find_placeholder_files(sources: Sequence[Source], progress: Progress) -> set[str]:
    """Return the names of the brat files of `sources` whose directory has only empty ones.

    brat needs an `.ann` file beside each text, so a collection starts with empty ones.
    """
    directories: defaultdict[PurePath, list[Source]] = defaultdict(list)
    for source in sources:
        if source.suffix == ".ann" and source.paired_text:
            directories[PurePath(source.name).parent].append(source)
    placeholders: list[str] = []
    gold_names: list[str] = []
    for files in directories.values():
        names = [source.name for source in files if _is_blank(source)]
        (placeholders if len(names) == len(files) >= _MIN_RECORD_COUNT else gold_names).extend(
            names
        )
    if placeholders:
        progress.note(
            f"{len(placeholders):,} .ann files, such as {placeholders[0]}, are in a directory with "
            "only empty ones, so their records count as unannotated. "
            'If they are annotated, give them as JSON Lines with "spans": [].'
        )
    if gold_names:
        progress.note(
            f"{len(gold_names):,} empty .ann files, such as {gold_names[0]}, count as annotated "
            "records with no entity. Move those that are not annotated yet to another directory."
        )
    return set(placeholders)


def _is_blank(source: Source) -> bool:
    with source.open() as stream:
        return not (stream.read(_MAX_BLANK_FILE_BYTES).strip(_BLANK_BYTES) or stream.read(1))


def _remove_annotation(record: RawRecord) -> RawRecord:
    provenance = {key: value for key, value in record.provenance.items() if key != "kind"}
    return replace(record, spans=None, provenance=provenance)
