"""Further training of the bundled tagger on a workspace's corrected notes."""

import json
import lzma
import random
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from ehrtool.deid.detection import Detector
from ehrtool.deid.lexicon import DATA_DIRECTORY, fold_text
from ehrtool.deid.surrogates import PLACEHOLDERS
from ehrtool.deid.tagger.batches import (
    REHEARSAL_FILE,
    UNKNOWN_KIND,
    Example,
    Segments,
    create_example,
    iter_batches,
)
from ehrtool.deid.tagger.network import KINDS, TAGGER_FILE, Tagger, load_bundled_tagger
from ehrtool.errors import DataError
from ehrtool.io import ignore_in_git, replace_file
from ehrtool.models import CompactNetwork, CompactSettings
from ehrtool.progress import SILENT, Progress
from ehrtool.record import Kind, Record, Span, flatten_spans, parse_source
from ehrtool.workspace import Workspace

_KINDS_BY_LABEL = {
    label: kind for kind, placeholder in PLACEHOLDERS.items() for label in (kind, placeholder[1:-1])
}
_BATCH_CHARACTERS = 1024
_EPOCH_COUNT, _MIN_STEPS, _MAX_STEPS = 20, 60, 10_000
_LEARNING_RATE = 1e-3
_SWAP_RATE = 0.3


@dataclass(frozen=True)
class TaggerTraining:
    """The result of `train_tagger`. Each pair of counts is before and after training.

    Attributes:
        path: The new tagger's file.
        record_count: The notes that were trained on.
        missed_counts: Their identifiers that are not wholly detected.
        false_counts: The detections in them that overlap no identifier.
    """

    path: Path
    record_count: int
    missed_counts: tuple[int, int]
    false_counts: tuple[int, int]


def train_tagger(
    records: Iterable[Record], workspace: Workspace | None = None, progress: Progress = SILENT
) -> TaggerTraining:
    """Train the bundled tagger further, and save it as the workspace's, replacing any earlier one.

    Args:
        records: Notes whose spans are their identifiers, labelled with the kinds. A kind that no
            note has is left as the bundled tagger finds it.
        workspace: Every `Deidentifier` of it then uses the tagger. Default: the current one.
        progress: Receives the steps, and the number of records that are not gold.
    """
    notes = _select_notes(records, progress)
    bundled, rng = load_bundled_tagger(), random.Random(0)
    absent_kinds = PLACEHOLDERS.keys() - {span.label for note in notes for span in note.spans}
    segmented = [_split_segments(note, absent_kinds) for note in notes]
    batches = iter_batches(
        _iter_examples(segmented, rng), bundled.vocabulary, _BATCH_CHARACTERS, rng
    )
    # Half of each batch is rehearsal.
    step_count = 2 * _EPOCH_COUNT * sum(len(note.text) for note in notes) // _BATCH_CHARACTERS
    settings = CompactSettings(min(max(step_count, _MIN_STEPS), _MAX_STEPS), _LEARNING_RATE)
    network = CompactNetwork(bundled.weights)
    network.fit_batches(batches.__next__, settings, progress)
    content = Tagger(bundled.vocabulary, network.export_weights()).to_bytes()
    path = ignore_in_git((workspace or Workspace()).deid) / TAGGER_FILE
    with replace_file(path) as temporary_path:
        temporary_path.write_bytes(content)
    detectors = Detector(), Detector(tagger_file=(content, path))
    before, after = (_count_errors(notes, detector, absent_kinds) for detector in detectors)
    return TaggerTraining(path, len(notes), (before[0], after[0]), (before[1], after[1]))


def _select_notes(records: Iterable[Record], progress: Progress) -> list[Record]:
    """Return the gold `records`, with disjoint spans that are labelled with kinds."""
    notes, skipped_count = [], 0
    for record in records:
        if record.provenance.kind is not Kind.GOLD:
            skipped_count += 1
            continue
        for span in (span for span in record.spans if span.label not in _KINDS_BY_LABEL):
            path, line = parse_source(record.provenance.source)
            raise DataError(
                f"the label {span.label} is no kind of identifier.",
                path=path or None,
                line=line,
                hint=f"Use only these labels: {', '.join(PLACEHOLDERS)}.",
            )
        spans = (replace(s, label=_KINDS_BY_LABEL[s.label]) for s in flatten_spans(record.spans))
        notes.append(replace(record, spans=tuple(spans)))
    if not any(note.spans for note in notes):
        hint = "Mark each identifier as a span, labelled with its kind, such as name."
        raise DataError("no gold record has an identifier.", hint=hint)
    if skipped_count:
        progress.note(f"Records skipped, as they are not gold: {skipped_count:,}.")
    return notes


def _split_segments(note: Record, absent_kinds: set[str]) -> Segments:
    """Return `note` in segments, with the detections of `absent_kinds` as identifiers too."""
    spans = list(note.spans)
    for span in Detector()(note.text) if absent_kinds else ():
        if span.label in absent_kinds and not _overlaps_any(span, note.spans):
            spans.append(span)
    text, offset, segments = fold_text(note.text), 0, []
    for span in sorted(spans):
        kind = span.label if span.label in KINDS else UNKNOWN_KIND
        segments += [(text[offset : span.start], ""), (text[span.start : span.end], kind)]
        offset = span.end
    return [*segments, (text[offset:], "")]


def _iter_examples(notes: list[Segments], rng: random.Random) -> Iterator[Example]:
    """Yield `notes` with some identifiers swapped, and as many characters of rehearsal."""
    rehearsal = json.loads(lzma.decompress((DATA_DIRECTORY / REHEARSAL_FILE).read_bytes()))
    mentions = defaultdict(list)
    for text, kind in (segment for note in notes for segment in note if segment[1] in KINDS):
        mentions[kind].append(text)
    rehearsal_deficit = 0
    while True:
        for note in rng.sample(notes, len(notes)):
            example = create_example(
                [
                    (rng.choice(mentions[k]) if k in KINDS and rng.random() < _SWAP_RATE else t, k)
                    for t, k in note
                ]
            )
            yield example
            rehearsal_deficit += len(example.text)
            while rehearsal_deficit > 0:
                yield (example := Example(*rng.choice(rehearsal)))
                rehearsal_deficit -= len(example.text)


def _count_errors(
    notes: Sequence[Record], detector: Detector, absent_kinds: set[str]
) -> tuple[int, int]:
    """Return the numbers of missed identifiers and of false detections in `notes`."""
    missed_count = false_count = 0
    for note in notes:
        spans = detector(note.text)
        covered = {i for span in spans for i in range(span.start, span.end)}
        missed_count += sum(not covered.issuperset(range(s.start, s.end)) for s in note.spans)
        false_count += sum(
            s.label not in absent_kinds and not _overlaps_any(s, note.spans) for s in spans
        )
    return missed_count, false_count


def _overlaps_any(span: Span, others: Iterable[Span]) -> bool:
    return any(other.start < span.end and span.start < other.end for other in others)
