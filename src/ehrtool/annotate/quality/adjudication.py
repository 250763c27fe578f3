"""Annotators' disagreements, as an HTML report and as a review batch."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from ehrtool.annotate.quality.agreement import Agreement, SharedRecord
from ehrtool.annotate.yedda.batches import AnnotationBatch, AnnotationTask
from ehrtool.annotate.yedda.manifest import MANIFEST_FILE
from ehrtool.corpora import Schema
from ehrtool.deid import Deidentifier
from ehrtool.io import create_template_environment, ignore_in_git, replace_file
from ehrtool.record import Provenance, Record, Span, flatten_spans
from ehrtool.text import hash_text
from ehrtool.workspace import Workspace

type _Segments = list[tuple[str, str]]
"""Consecutive pieces of text, each with its label, which is empty outside entities."""

_REPORT_FILE = "agreement.html"
_CONTEXT_CHARACTERS = 20


def write_adjudication(
    agreement: Agreement, workspace: Workspace, out: Path | None = None, keep_text: bool = False
) -> tuple[Path, list[Path]]:
    """Write `agreement`'s report and a batch of its disputes. Return the report and batch files.

    The batch's directory is named by a hash of the disputes, so a rerun keeps the work in it.

    Args:
        out: The output directory; by default a new one in `workspace`.
        keep_text: Do not de-identify the text.
    """
    deidentifier = None if keep_text else Deidentifier(workspace)
    disputed = [shared for shared in agreement.records if shared.disputed_spans]
    disputes = [_prepare_dispute(shared, deidentifier) for shared in disputed]
    identity = [keep_text, [(shared.origin, shared.spans) for shared in disputed]]
    digest = hash_text(repr(identity))[:8]
    directory = out or workspace.annotate / f"agreement-{digest}"
    batch_directory = directory / f"disputes-{digest}"
    files = sorted(batch_directory.glob("*.txt"))
    if disputes and not (batch_directory / MANIFEST_FILE).exists():
        files = _create_batch(disputes).write_files(batch_directory, workspace)
    rows = [list(_list_alternatives(record.text, shared)) for record, shared in disputes]
    template = create_template_environment("ehrtool.annotate").get_template(_REPORT_FILE)
    page = template.render(summary=agreement.to_dict(), names=agreement.display_names, rows=rows)
    report_path = ignore_in_git(directory, f"/{_REPORT_FILE}") / _REPORT_FILE
    with replace_file(report_path) as temporary_path:
        temporary_path.write_text(page, "utf-8", "replace")
    return report_path, files


def _prepare_dispute(
    shared: SharedRecord, deidentifier: Deidentifier | None
) -> tuple[Record, SharedRecord]:
    """Return the record to display, and `shared` with its spans moved onto that record's text."""
    text, entry = shared.text, shared.entry
    provenance = Provenance(deidentified=bool(entry and entry.deidentified))
    record = Record("", text, tuple(shared.votes), entry.split if entry else None, provenance)
    if not deidentifier:
        return record, shared
    edits = deidentifier.compute_edits(record)
    moved = {i: replace(record, spans=s).edited(edits).spans for i, s in shared.spans.items()}
    return deidentifier.record(record), replace(shared, spans=moved)


def _create_batch(disputes: Sequence[tuple[Record, SharedRecord]]) -> AnnotationBatch:
    manifests = [m for m in dict.fromkeys(shared.manifest for _, shared in disputes) if m]
    labels = [label for manifest in manifests for label in manifest.schema.labels]
    labels += sorted({span.label for record, _ in disputes for span in record.spans})
    schema = Schema(tuple(dict.fromkeys(labels)), any(m.schema.nested for m in manifests))
    tasks = [_create_task(record, shared) for record, shared in disputes]
    return AnnotationBatch(tasks, schema, manifests[0].corpus if manifests else "", is_review=True)


def _create_task(record: Record, shared: SharedRecord) -> AnnotationTask:
    """Agreed spans are gold. Of overlapping disputed spans, the most voted is suggested."""
    votes, disputed, entry = shared.votes, shared.disputed_spans, shared.entry
    suggestions = shared.select_suggestions()
    agreed = replace(record, spans=tuple(votes.keys() - disputed))
    position, is_assisted = (entry.position, entry.assisted) if entry else (None, False)
    return AnnotationTask(
        agreed, shared.origin, suggestions, position=position, is_assisted=is_assisted
    )


def _list_alternatives(
    text: str, shared: SharedRecord
) -> Iterator[list[tuple[list[int], _Segments]]]:
    """Yield each disputed range's annotations with their annotator indices, most common first."""
    for start, end, readings in shared.group_readings():
        yield [(ids, _segment_text(text, spans, start, end)) for spans, ids in readings.items()]


def _segment_text(text: str, spans: Sequence[Span], start: int, end: int) -> _Segments:
    segments, cursor = [], max(start - _CONTEXT_CHARACTERS, 0)
    for span in flatten_spans(spans):
        labels = " + ".join(s.label for s in spans if span.start <= s.start < span.end)
        segments += [(text[cursor : span.start], ""), (text[span.start : span.end], labels)]
        cursor = span.end
    return [*segments, (text[cursor : end + _CONTEXT_CHARACTERS], "")]
