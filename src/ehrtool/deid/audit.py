"""The counts and the audit file of one run. Neither holds an identifier's value."""

import json
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from operator import itemgetter
from pathlib import Path
from typing import IO, Any

from ehrtool.errors import UsageError
from ehrtool.io import replace_file
from ehrtool.progress import Progress
from ehrtool.record import Record, Span

_AUDIT_VERSION = 1

type _Text = tuple[dict[str, int], Sequence[Span], Sequence[Span]]
"""The column of a text, if it is a cell, its identifiers and its candidates."""


@dataclass
class Audit:
    """Counts identifiers, and writes their locations to `file`, if there is one."""

    file: IO[str] | None = None
    record_count: int = 0
    deleted_span_count: int = 0
    candidate_count: int = 0
    kind_counts: Counter[str] = field(default_factory=Counter)
    changed_key_counts: Counter[str] = field(default_factory=Counter)

    def add_record(
        self, record: Record, spans: Sequence[Span], candidates: Sequence[Span], output: Record
    ) -> None:
        """Count `record`, whose text has the identifiers `spans`, and which became `output`."""
        self.changed_key_counts.update(
            k for k, v in record.metadata.items() if output.metadata[k] != v
        )
        self.deleted_span_count += len(record.spans) - len(output.spans)
        self._add_locations([({}, spans, candidates)])

    def add_row(
        self, spans_by_cell: Sequence[Sequence[Span]], candidates_by_cell: Sequence[Sequence[Span]]
    ) -> None:
        """Count a row, given the identifiers and the candidates of each of its cells."""
        cells = enumerate(zip(spans_by_cell, candidates_by_cell, strict=True), 1)
        self._add_locations([({"column": column}, *cell) for column, cell in cells])

    def _add_locations(self, texts: list[_Text]) -> None:
        self.record_count += 1
        found = [_locate_span(span, column) for column, spans, _ in texts for span in spans]
        self.kind_counts.update(location["kind"] for location in found)
        candidates = [
            _locate_span(span, column) | {"score": span.reported_confidence}
            for column, spans, text_candidates in texts
            for span in _select_uncovered(text_candidates, spans)
        ]
        self.candidate_count += len(candidates)
        if self.file and (found or candidates):
            entry = {"version": _AUDIT_VERSION, "record": self.record_count, "found": found}
            ranked = sorted(candidates, key=itemgetter("score"), reverse=True)
            print(json.dumps(entry | ({"candidates": ranked} if ranked else {})), file=self.file)


def _locate_span(span: Span, column: dict[str, int]) -> dict[str, Any]:
    return {"kind": span.label, **column, "start": span.start, "end": span.end}


def _select_uncovered(candidates: Sequence[Span], spans: Sequence[Span]) -> list[Span]:
    """Return the `candidates` that have a character outside `spans`."""
    covered = {i for span in spans for i in range(span.start, span.end)} if candidates else set()
    return [span for span in candidates if not covered.issuperset(range(span.start, span.end))]


@contextmanager
def open_audit(path: Path | None, progress: Progress) -> Iterator[Audit]:
    """Yield an `Audit` that writes to the new file `path`, then report its counts to `progress`."""
    if path and path.exists():
        raise UsageError("the file exists already.", path=path, hint="Give `audit=` a new file.")
    audit = Audit()
    with ExitStack() as stack:
        if path:
            temporary_path = stack.enter_context(replace_file(path))
            audit.file = stack.enter_context(temporary_path.open("w", encoding="utf-8"))
        yield audit
    kinds = ", ".join(f"{kind} {count:,}" for kind, count in audit.kind_counts.most_common())
    progress.note(
        f"Records: {audit.record_count:,}. Identifiers replaced: {kinds or 'none found'}."
    )
    if audit.changed_key_counts:
        keys = ", ".join(f"{key} {count:,}" for key, count in audit.changed_key_counts.items())
        progress.note(f"Metadata values that had identifiers: {keys}.")
    if count := audit.deleted_span_count:
        progress.note(f"Spans deleted with the identifier around them: {count:,}.")
    if count := audit.candidate_count:
        progress.note(f"Candidates that the audit lists, and strict mode replaces: {count:,}.")
    progress.note("Some identifiers may remain. Have a person read the text before publishing it.")
