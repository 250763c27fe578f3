"""Writing a batch: text files that YEDDA opens, its label configuration, and the manifest."""

import json
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from itertools import batched, groupby
from pathlib import Path
from string import ascii_lowercase, digits

from ehrtool.annotate.align import remove_whitespace, select_free_spans
from ehrtool.annotate.yedda import manifest, markup
from ehrtool.annotate.yedda.guidelines import GUIDELINES_FILE, render_guidelines
from ehrtool.annotate.yedda.manifest import MANIFEST_FILE, BatchManifest, ManifestEntry
from ehrtool.annotate.yedda.placeholders import PLACEHOLDERS
from ehrtool.corpora import Corpus, Schema
from ehrtool.deid import Deidentifier
from ehrtool.errors import DataError, UsageError
from ehrtool.io import UNFINISHED_MARKER, fill_directory, ignore_in_git, list_entries
from ehrtool.progress import SILENT, Progress, track_progress
from ehrtool.record import Kind, Record, Span, flatten_spans
from ehrtool.text import hash_text
from ehrtool.workspace import Workspace

DEFAULT_SHARED_FRACTION = 0.1
CONFIG_FILE = "ehrtool.config"
BATCH_SUFFIX = re.compile(r"-\d{3,}\.txt$")
# YEDDA saves and recolours the whole file at every key press.
_LINES_PER_FILE = 50
# YEDDA reserves q for removing a mark, and y for confirming one.
_SHORTCUT_KEYS = [key for key in ascii_lowercase + digits if key not in "qy"]
_MAX_STEM_CHARACTERS = 60


@dataclass(frozen=True)
class AnnotationTask:
    """One record to annotate.

    Attributes:
        record: The text that the annotator sees, with the spans that are already gold.
        origin: `hash_origin` of the text as stored.
        is_complete: Whether the record is finished gold.
        position: The record's index in its corpus.
        is_assisted: Whether a model selected the record, or could suggest spans for it.
        is_blind: Whether it is in the random sample without suggestions, which has its own files.
    """

    record: Record
    origin: str
    suggestions: Sequence[Span] = ()
    is_complete: bool = False
    position: int | None = None
    is_assisted: bool = False
    is_blind: bool = False

    def escape_text(self) -> str:
        """Return the text with placeholders, as its line shows it."""
        marks = (*self.record.spans, *self.select_suggestions())
        return PLACEHOLDERS.escape_text(self.record.text, marks)

    def select_suggestions(self) -> tuple[Span, ...]:
        """Return the suggestions that overlap neither a gold span nor each other."""
        return select_free_spans(self.suggestions, self.record.spans)


@dataclass(frozen=True)
class AnnotationBatch:
    """Tasks to export together, one on each line.

    Attributes:
        corpus_ref: The source corpus, as NAME@VERSION.
        is_review: Whether the batch revises earlier annotation.
        shared_count: How many tasks every annotator receives; by default a tenth.
    """

    tasks: Sequence[AnnotationTask]
    schema: Schema
    corpus_ref: str
    is_review: bool = False
    annotator_count: int = 1
    shared_count: int | None = None

    def write_files(
        self, directory: Path, workspace: Workspace, progress: Progress = SILENT
    ) -> list[Path]:
        """Write the batch to `directory`, record it in `workspace`, and return its text files."""
        labels_by_key, files = _assign_keys(self.schema), dict(self._plan_files(directory))
        copy_counts = Counter(index for indices in files.values() for index in indices)
        entries = list(self._create_entries(copy_counts, Deidentifier(workspace)))
        lines = list(self._render_lines(progress))
        examples = (
            (task.record.mention(span), span.label)
            for task in self.tasks
            for span in (*task.record.spans, *task.suggestions)
        )
        guidelines = render_guidelines(
            labels_by_key, examples, self.schema.nested, workspace, progress
        )

        contents = {path: "".join(lines[i] for i in indices) for path, indices in files.items()}
        digests = {path.name: hash_text(content) for path, content in contents.items()}
        digests[GUIDELINES_FILE] = hash_text(guidelines)
        line_indices = {path.name: indices for path, indices in files.items()}
        time = datetime.now(UTC).isoformat(timespec="microseconds")
        manifest_json = BatchManifest(
            time, self.corpus_ref, self.schema, self.is_review, entries, line_indices, digests
        ).to_json()
        for parent in {path.parent for path in files}:
            contents[parent / MANIFEST_FILE] = manifest_json
            contents[parent / GUIDELINES_FILE] = guidelines
            # ASCII, as YEDDA reads it in the system's encoding.
            contents[parent / CONFIG_FILE] = json.dumps(labels_by_key)
        with fill_directory(directory, clear=True) as staging:
            check_batch_directory(directory)
            ignore_in_git(staging)
            for path, content in {Path(MANIFEST_FILE): manifest_json, **contents}.items():
                (staging / path).parent.mkdir(exist_ok=True)
                (staging / path).write_bytes(content.encode())
        # Last, or `only_new` would skip the records of a batch that was never written.
        manifest.save_manifest(manifest_json, workspace)
        return [directory / path for path in files]

    def _render_lines(self, progress: Progress) -> Iterator[str]:
        hidden_count = non_gbk_count = 0
        for task in self.tasks:
            text, marks = task.escape_text(), flatten_spans(task.record.spans)
            hidden_count += len(task.record.spans) - len(marks)
            non_gbk_count += text.encode("gbk", "ignore").decode("gbk") != text
            yield markup.render_markup(text, marks, task.select_suggestions()) + "\n"
        if hidden_count:
            progress.note(
                f"{hidden_count} nested or crossing spans are not shown, as YEDDA cannot edit "
                "them. Importing restores them."
            )
        if non_gbk_count:
            progress.note(
                f"{non_gbk_count} records have characters that GBK lacks. On Windows, start YEDDA "
                "with python -X utf8 YEDDA.py, or saving may fail."
            )

    def _assign_tasks(self) -> list[list[int]]:
        """Return each annotator's task indices. Shared tasks are evenly spaced in the batch."""
        total, annotators, shared = len(self.tasks), self.annotator_count, self.shared_count
        if shared and annotators < 2:
            raise UsageError("`shared=` needs `annotators=2` or more.")
        default = max(1, round(DEFAULT_SHARED_FRACTION * total))
        shared = min(default if shared is None else shared, total)
        if not shared and annotators > total:
            raise UsageError(f"{total} records cannot be divided among {annotators} annotators.")
        common = {step * total // shared for step in range(shared)}
        others = [index for index in range(total) if index not in common]
        return [sorted([*common, *others[first::annotators]]) for first in range(annotators)]

    def _plan_files(self, directory: Path) -> Iterator[tuple[Path, list[int]]]:
        """Yield each text file's path relative to `directory`, with its task indices."""
        stem = re.sub(r"[^\w-]", "_", directory.resolve().name)[:_MAX_STEM_CHARACTERS]
        for number, indices in enumerate(self._assign_tasks(), 1):
            prefix = f"annotator-{number}/{stem}-a{number}" if self.annotator_count > 1 else stem
            runs = groupby(indices, lambda index: self.tasks[index].is_blind)
            parts = (part for _, run in runs for part in batched(run, _LINES_PER_FILE))
            for part_number, part in enumerate(parts, 1):
                yield Path(f"{prefix}-{part_number:03}.txt"), list(part)

    def _create_entries(
        self, copy_counts: Counter[int], deidentifier: Deidentifier
    ) -> Iterator[ManifestEntry]:
        repeats = Counter[str]()
        for index, task in enumerate(self.tasks):
            record, suggestions = task.record, task.select_suggestions()
            yield ManifestEntry(
                key=manifest.hash_line(escaped_text := task.escape_text()),
                exact=hash_text(escaped_text),
                origin=task.origin,
                repeat=repeats[task.origin],
                position=task.position,
                split=record.split,
                patient=record.patient and deidentifier.pseudonym(record.patient),
                deidentified=record.provenance.deidentified,
                complete=task.is_complete and not suggestions,
                copies=copy_counts[index],
                spans=record.spans,
                suggestions=suggestions,
                own_stand_ins=PLACEHOLDERS.find_literals(record.text),
                assisted=task.is_assisted,
            )
            repeats[task.origin] += 1


def hash_origin(text: str, deidentifier: Deidentifier) -> str:
    """Return a hash of `text` that ignores whitespace, keyed by `deidentifier`'s secret."""
    return deidentifier.pseudonym(remove_whitespace(text))


def create_tasks(
    corpus: Corpus,
    records: Sequence[Record],
    deidentifier: Deidentifier,
    keep_text: bool,
    progress: Progress = SILENT,
) -> Iterator[AnnotationTask]:
    """Yield a task for each of `corpus`'s `records`, de-identified unless `keep_text` is set.

    Spans that are not gold become suggestions.
    """
    positions = {record.id: position for position, record in enumerate(corpus)}
    exported: Iterable[Record] = records if keep_text else deidentifier.records(records)
    exported = track_progress(exported, "preparing", progress, len(records))
    for stored, record in zip(records, exported, strict=True):
        origin, position = hash_origin(stored.text, deidentifier), positions[record.id]
        if record.provenance.kind is Kind.GOLD:
            yield AnnotationTask(record, origin, (), not record.uncertain, position)
        else:
            blank = replace(record, spans=())
            yield AnnotationTask(blank, origin, record.spans, False, position, record.is_derived)


def check_batch_directory(directory: Path) -> None:
    """Raise `UsageError` unless `directory` is missing, is empty, or has an unmodified batch."""
    hint = "Name a new directory for the batch."
    if directory.exists() and not directory.is_dir():
        raise UsageError("this is a file.", path=directory, hint=hint)
    manifest_path = directory / MANIFEST_FILE
    digests = BatchManifest.load_file(manifest_path).digests if manifest_path.is_file() else {}
    # An interrupted export may have left files without a manifest; no one annotates those.
    is_unfinished = (directory / UNFINISHED_MARKER).exists()
    generated = {".gitignore", *((MANIFEST_FILE, CONFIG_FILE) if digests or is_unfinished else ())}
    generated |= {GUIDELINES_FILE} if is_unfinished else set()
    for path in (path for entry in list_entries(directory) for path in (entry, *entry.rglob("*"))):
        is_generated = path.name in generated or (is_unfinished and BATCH_SUFFIX.search(path.name))
        if path.is_file() and not is_generated and not _has_digest(path, digests.get(path.name)):
            raise UsageError(f"the work in {path.name} would be lost.", path=directory, hint=hint)


def _has_digest(path: Path, digest: str | None) -> bool:
    return digest is not None and digest == hash_text(path.read_text("utf-8", "replace"))


def _assign_keys(schema: Schema) -> dict[str, str]:
    """Return the label of each of YEDDA's shortcut keys."""
    for label in schema.labels:
        if not label.strip() or not re.fullmatch(markup.LABEL_PATTERN, label):
            message = f"YEDDA cannot use the label {label}: it has # [ ] * or over 60 characters."
            hint = "Rename it with: ehrtool corpus build NAME --add CORPUS --map OLD=NEW"
            raise DataError(message, hint=hint)
    if (label_count := len(schema.labels)) > len(_SHORTCUT_KEYS):
        raise DataError(f"YEDDA has keys for {len(_SHORTCUT_KEYS)} labels, got {label_count}.")
    return dict(zip(_SHORTCUT_KEYS, schema.labels, strict=False))
