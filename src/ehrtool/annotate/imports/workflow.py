"""Importing annotators' files as a new version of a corpus."""

import shutil
import tempfile
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from difflib import get_close_matches
from functools import cache
from pathlib import Path
from typing import Any

from ehrtool.annotate.align import sort_spans
from ehrtool.annotate.imports import validation
from ehrtool.annotate.imports.completion_status import HoldReason
from ehrtool.annotate.imports.foreign_markup import reject_foreign_markup
from ehrtool.annotate.imports.matching import BatchMatcher
from ehrtool.annotate.imports.merging import merge_copies
from ehrtool.annotate.imports.options import ImportOptions
from ehrtool.annotate.imports.reconciliation import Reconciler
from ehrtool.annotate.yedda.reading import SUFFIX_PRIORITIES, RecordCopy, read_annotation_files
from ehrtool.corpora import (
    CCKS2019,
    CCKS_HELP,
    CCKS_NAME,
    Addition,
    Problem,
    Refusal,
    Schema,
    Store,
    add_records,
    check_corpus_name,
    find_parent_corpus,
)
from ehrtool.deid import Deidentifier
from ehrtool.errors import DataError
from ehrtool.io import pause_garbage_collection
from ehrtool.progress import SILENT, Progress, track_progress
from ehrtool.record import Provenance, Record, Split
from ehrtool.workspace import Workspace

_DEFAULT_CORPUS = f"{CCKS_NAME}+"
_DEFAULT_OPTIONS = ImportOptions()


@dataclass(frozen=True)
class ImportResult:
    """The outcome of every line.

    Attributes:
        addition: The new corpus version, with what was added, updated and refused.
        problems: Errors, warnings and repairs, and then why each held line is not gold yet.
        line_counts: The lines that were `rejected` for an error, `held`, `merged` with another
            annotator's, or `superseded` by a review.
    """

    addition: Addition
    problems: list[Problem]
    line_counts: dict[str, int]

    def to_dict(self) -> dict[str, object]:
        """Return the counts, and each problem's location and cause, without record text."""
        problems = [problem.to_dict() for problem in self.problems]
        return {**self.addition.to_dict(), **self.line_counts, "problems": problems}


@pause_garbage_collection()
def import_yedda(
    store: Store,
    paths: Sequence[str | Path] = (),
    into: str = _DEFAULT_CORPUS,
    options: ImportOptions = _DEFAULT_OPTIONS,
    progress: Progress = SILENT,
) -> ImportResult:
    """Validate, merge, de-identify and store annotators' files, and return each line's outcome.

    Args:
        paths: Files, directories or archives; by default the workspace's started batches.
        into: The corpus of `store` to add to. NAME+ starts from the corpus NAME.
    """
    _check_target_name(into, store)
    with store.transaction() as transaction:
        target = find_parent_corpus(transaction, into, None)
    stored = target.records if target else ()
    schema = target.schema if target else CCKS2019 if into == CCKS_NAME else Schema()
    sources = paths or [_find_batch_directory(store.workspace)]
    files = read_annotation_files(
        sources, repair=options.repair, progress=progress if paths else SILENT
    )
    with _open_deidentifier(store.workspace, options.dry_run) as deidentifier:
        matcher = BatchMatcher(files, store, deidentifier, options.repair)
        if not paths:
            started = {c.manifest for file in files if not file.is_unmodified for c in file.copies}
            files = [file for file in files if any(c.manifest in started for c in file.copies)]
            if not files:
                progress.note(f"No batch in {store.workspace.annotate} has been annotated yet.")
        copies = [copy for file in files for copy in file.copies]
        _rename_labels(copies, schema, options.renames, progress)
        reject_foreign_markup(copies)
        _validate_copies(copies, schema, stored, options, progress)
        for copy in copies:
            matcher.restore_text(copy)
        merged = merge_copies(files, deidentifier, options)
        reconciler = Reconciler(stored, matcher, options)
        reconciler.classify_copies(merged.finished)
    for repeat, first in merged.repeats:
        refusal = Refusal(_to_record(repeat), "repeats an earlier line", _to_record(first))
        reconciler.refusals.append(refusal)
    addition = add_annotated_records(
        store,
        into,
        reconciler.accepted,
        # A batch that creates a corpus was already screened and split in its source corpus.
        published=not stored and all(copy.entry for copy in merged.finished.values()),
        auto_split=options.split is None,
        refused=reconciler.refusals,
        dry_run=options.dry_run,
        note=f"import-yedda {', '.join(map(str, paths[:3]))}".strip(),
        progress=progress,
    )
    if options.split and (count := sum(r.split is not options.split for r in addition.updated)):
        progress.note(f"{count} records were in {into} already, and stay in their own split.")
    reasons = merged.held | dict.fromkeys(reconciler.protected, HoldReason.PROTECTED)
    held = [reasons[c].to_problem(c.source) for c in copies if c in reasons and not c.is_rejected]
    counts = {"rejected": sum(copy.is_rejected for copy in copies), "held": len(held)}
    counts |= {"merged": merged.merged_count, "superseded": merged.superseded_count}
    return ImportResult(addition, [p for copy in copies for p in copy.problems] + held, counts)


def add_annotated_records(
    store: Store, name: str, records: Iterable[Record], **keywords: Any
) -> Addition:
    """Write annotators' validated `records` to the corpus `name`, each in its own split.

    One with a stored text is a correction. `keywords` and the result are as in `add_records`.
    """
    return add_records(store, name, records, split=None, update=True, annotated=True, **keywords)


def _check_target_name(into: str, store: Store) -> None:
    """Reject a likely typo in NAME+, which would bypass the leak guard of NAME's test split."""
    check_corpus_name(into)
    if not into.endswith("+") or into in store or into[:-1] in store:
        return
    names = [version.name for version in store.list_latest_versions()]
    message = f"{into} starts from {into[:-1]}, which does not exist."
    message += f" This workspace has {', '.join(names)}." if names else ""
    if into == _DEFAULT_CORPUS:
        hint = f'Add to a corpus of your own with `into="NAME+"`.\n{CCKS_HELP}'
        raise DataError(message, hint=hint)
    if get_close_matches(into[:-1], names):
        raise DataError(message, hint="Correct the name, or omit its + to start an empty corpus.")


def _find_batch_directory(workspace: Workspace) -> Path:
    if not any(path.suffix.lower() in SUFFIX_PRIORITIES for path in workspace.annotate.rglob("*")):
        hint = "Name the annotators' files, or run: ehrtool export-yedda CORPUS annotate/batch1"
        raise DataError("there is no batch here.", path=workspace.annotate, hint=hint)
    return workspace.annotate


@contextmanager
def _open_deidentifier(workspace: Workspace, dry_run: bool) -> Iterator[Deidentifier]:
    """A dry run uses a temporary copy of the settings, as the secret is created on first use."""
    if not dry_run:
        yield Deidentifier(workspace)
        return
    with tempfile.TemporaryDirectory() as directory:
        temporary_workspace = Workspace(Path(directory))
        if workspace.deid.is_dir():
            shutil.copytree(workspace.deid, temporary_workspace.deid)
        yield Deidentifier(temporary_workspace)


def _rename_labels(
    copies: Sequence[RecordCopy], schema: Schema, renames: Mapping[str, str], progress: Progress
) -> None:
    """Apply `renames`, and `schema`'s aliases of labels that no batch offered, to `copies`."""
    used = {span.label for copy in copies for span in copy.marks}
    offered = {label for m in {c.manifest for c in copies} if m for label in m.schema.labels}
    if aliases := schema.find_aliases(used - renames.keys() - offered):
        progress.note("Labels mapped: " + ", ".join(f"{a} to {b}" for a, b in aliases.items()))
    names = {**aliases, **renames}
    for copy in copies if names else ():
        labels = {span: names.get(span.label, span.label) for span in copy.marks}
        renamed = {span: replace(span, label=label) for span, label in labels.items() if label}
        copy.positions = {renamed[span]: p for span, p in copy.positions.items() if span in renamed}
        copy.spans = sort_spans(renamed[span] for span in copy.spans if span in renamed)
        copy.suggestions = sort_spans(renamed[span] for span in copy.suggestions if span in renamed)


def _validate_copies(
    copies: Sequence[RecordCopy],
    schema: Schema,
    stored: Sequence[Record],
    options: ImportOptions,
    progress: Progress,
) -> None:
    """Repair `copies` if `options` say so, and add their violations to their problems."""
    non_test = [record for record in stored if record.split is not Split.TEST]
    extra_labels = tuple(options.labels)
    # Until a test split fixes a corpus's labels, files from outside a batch may add new ones.
    if schema != CCKS2019 and len(non_test) == len(stored):
        used = {span.label for copy in copies if not copy.manifest for span in copy.spans}
        typos = {label for label in used if validation.find_similar_labels(label, schema.labels)}
        extra_labels += tuple(sorted(used - typos))
    for copy in track_progress(copies, "checking", progress, len(copies)):
        if copy.is_rejected:
            continue
        allowed = _combine_schemas(schema, copy.manifest and copy.manifest.schema, extra_labels)
        spans = list(copy.marks if options.accept_suggestions else copy.spans)
        if options.repair:
            spans, repairs = validation.repair_spans(copy.text, spans, allowed)
            if repairs:
                _report_violations(copy, repairs)
                copy.spans = tuple(sorted(spans))
                copy.suggestions = () if options.accept_suggestions else copy.suggestions
        _report_violations(copy, validation.find_violations(copy.text, spans, allowed))
    valid = [copy for copy in copies if copy.spans and not copy.is_rejected]
    usage = validation.LabelUsage([*non_test, *map(_to_record, valid)])
    for copy in valid:
        _report_violations(copy, usage.find_inconsistencies(copy.text, copy.spans))


@cache
def _combine_schemas(corpus: Schema, batch: Schema | None, extra_labels: tuple[str, ...]) -> Schema:
    """Return the schema to validate with. If `corpus` and `batch` have no labels, any is valid."""
    labels = (*corpus.labels, *(batch.labels if batch else ()))
    if labels and set(labels) <= set(CCKS2019.labels):
        labels = CCKS2019.labels
    nested = batch.nested if batch and not corpus.labels else corpus.nested
    return Schema(tuple(dict.fromkeys(labels + extra_labels)) if labels else (), nested)


def _report_violations(copy: RecordCopy, violations: Iterable[validation.Violation]) -> None:
    for span, problem in violations:
        copy.add_problem(copy.positions.get(span) or copy.locate_offset(span.start), problem)


def _to_record(copy: RecordCopy) -> Record:
    return Record(copy.source, copy.text, copy.spans, provenance=Provenance(source=copy.source))
