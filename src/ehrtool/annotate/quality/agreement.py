"""Inter-annotator agreement, as F1 and Cohen's kappa on the records that each pair shares."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import chain, combinations
from pathlib import Path
from statistics import fmean
from typing import Any

from ehrtool.annotate.align import group_overlapping_spans, project_and_trim
from ehrtool.annotate.imports.completion_status import find_skipped_copies
from ehrtool.annotate.imports.matching import BatchMatcher
from ehrtool.annotate.imports.merging import RecordKey, compute_record_key
from ehrtool.annotate.yedda.manifest import BatchManifest, ManifestEntry
from ehrtool.annotate.yedda.reading import (
    AnnotationFile,
    RecordCopy,
    read_annotation_files,
    remove_suffixes,
)
from ehrtool.corpora import Problem, Severity, Store
from ehrtool.deid import Deidentifier
from ehrtool.errors import DataError, UsageError
from ehrtool.io import pause_garbage_collection
from ehrtool.progress import SILENT, Progress
from ehrtool.record import Span
from ehrtool.scoring import Counts, Scores, compute_kappa, score

type _Matrix = list[list[float | None]]


@dataclass(frozen=True)
class SharedRecord:
    """A record that several annotated. `spans`, by annotator index, are on `text`.

    `manifest` and `entry` are those of its first copy, if that is from a batch.
    """

    origin: str
    text: str = field(repr=False)
    spans: dict[int, tuple[Span, ...]]
    manifest: BatchManifest | None = None
    entry: ManifestEntry | None = None

    @property
    def votes(self) -> Counter[Span]:
        """How many annotators marked each span."""
        return Counter(chain(*self.spans.values()))

    @property
    def disputed_spans(self) -> set[Span]:
        return {span for span, count in self.votes.items() if count < len(self.spans)}

    def select_suggestions(self) -> list[Span]:
        """Return the disputed spans to suggest: of overlapping ones, the most voted."""
        votes, suggestions = self.votes, list[Span]()
        for span in sorted(self.disputed_spans, key=lambda s: (-votes[s], s.start - s.end, s)):
            if all(span.end <= other.start or other.end <= span.start for other in suggestions):
                suggestions.append(span)
        return suggestions

    def group_readings(self) -> Iterator[tuple[int, int, dict[tuple[Span, ...], list[int]]]]:
        """Yield each disputed range, and the annotators of each reading, most common first."""
        for start, end, members in group_overlapping_spans(self.disputed_spans):
            readings: dict[tuple[Span, ...], list[int]] = {}
            for index, spans in self.spans.items():
                readings.setdefault(tuple(s for s in spans if s in members), []).append(index)
            yield start, end, dict(sorted(readings.items(), key=lambda item: -len(item[1])))


@dataclass(frozen=True)
class Agreement:
    """The agreement of several annotators.

    Attributes:
        annotators: Each annotator's path.
        typed, boundary: The scores of each pair of annotator indices, with and without labels.
        problems: The errors of the lines that were left out.
    """

    annotators: list[str]
    records: list[SharedRecord]
    typed: dict[tuple[int, int], Scores]
    boundary: dict[tuple[int, int], Scores]
    problems: list[Problem]

    @property
    def display_names(self) -> list[str]:
        """Each annotator's file name without suffixes or, if those collide, whole path."""
        names = [remove_suffixes(Path(annotator).name) for annotator in self.annotators]
        return names if len(set(names)) == len(names) else self.annotators

    def to_dict(self) -> dict[str, Any]:
        """Return F1 for each pair and pooled over all pairs, overall and for each label.

        F1 runs from 0 to 1, and is None where no entity was marked. A label's `boundary_f1` is how
        often another annotator marked the same range as one of its spans. `kappa` is Cohen's, over
        characters; its overall value is the mean over pairs.
        """
        matched, compared = Counter[str](), Counter[str]()
        for record in self.records:
            ranges = [{(span.start, span.end) for span in spans} for spans in record.spans.values()]
            for span in chain(*record.spans.values()):
                matched[span.label] += sum((span.start, span.end) in other for other in ranges) - 1
                compared[span.label] += len(ranges) - 1
        labels: dict[str, dict[str, object]] = {}
        for label in sorted(compared):
            counts = {pair: s.labels[label] for pair, s in self.typed.items() if label in s.labels}
            labels[label] = {
                "f1": _compute_f1(counts.values()),
                "typed": self._build_matrix(counts),
            }
            labels[label]["boundary_f1"] = matched[label] / compared[label]
        scores = {"typed": self.typed, "boundary": self.boundary}
        kappa = {pair: self._compute_pair_kappa(*pair) for pair in self.typed}
        defined = [value for value in kappa.values() if value is not None]
        return {
            "annotators": self.annotators,
            **{name: self._build_matrix(pairs) for name, pairs in scores.items()},
            "kappa": self._fill_matrix(kappa),
            "overall": {name: _compute_f1(pairs.values()) for name, pairs in scores.items()}
            | {"kappa": fmean(defined) if defined else None},
            "labels": labels,
            "records": len(self.records),
            "disputed": sum(bool(record.disputed_spans) for record in self.records),
            "problems": [problem.to_dict() for problem in self.problems],
        }

    def _compute_pair_kappa(self, a: int, b: int) -> float | None:
        shared = (record for record in self.records if a in record.spans and b in record.spans)
        return compute_kappa((r.text, r.spans[a], r.spans[b]) for r in shared)

    def _build_matrix(self, counts: Mapping[tuple[int, int], Counts]) -> _Matrix:
        return self._fill_matrix({pair: _compute_f1([value]) for pair, value in counts.items()})

    def _fill_matrix(self, values: Mapping[tuple[int, int], float | None]) -> _Matrix:
        indices = range(len(self.annotators))
        return [
            [1.0 if a == b else values.get((min(a, b), max(a, b))) for b in indices]
            for a in indices
        ]


@pause_garbage_collection()
def measure_agreement(
    paths: Sequence[Path], store: Store, progress: Progress = SILENT
) -> Agreement:
    """Return the agreement of the annotators of `paths`, matched to `store`'s batches.

    Each path is one annotator's file or directory. A single path is a directory of those.
    """
    annotators = _read_annotators(paths, progress)
    all_files = [file for _, files in annotators for file in files]
    matcher = BatchMatcher(all_files, store, Deidentifier(store.workspace), repair=True)
    groups: defaultdict[tuple[RecordKey, int], dict[int, RecordCopy]] = defaultdict(dict)
    problems, left_out = [], Counter[str]()
    for index, (_, files) in enumerate(annotators):
        repeats: Counter[RecordKey] = Counter()
        for file in files:
            for copy in file.copies:
                matcher.restore_text(copy)
            skipped = set(find_skipped_copies(file))
            if lines := [copy.line for copy in skipped if not copy.entry]:
                progress.note(
                    f"{file.name}: {len(lines)} lines from line {min(lines)} on look skipped. "
                    "They count as having no entities, as in YEDDA's own figures."
                )
            for copy in file.copies:
                problems += [p for p in copy.problems if p.severity is Severity.ERROR]
                if copy in skipped and copy.entry:
                    left_out["lines that were not reached"] += 1
                elif not copy.is_rejected:
                    left_out["unconfirmed suggestions"] += len(copy.suggestions)
                    repeats[key := compute_record_key(copy, matcher.deidentifier)] += 1
                    groups[key, repeats[key]][index] = copy
    records = [_align_copies(key, copies) for (key, _), copies in groups.items() if len(copies) > 1]
    left_out["records that only one annotator has"] = len(groups) - len(records)
    if reasons := ", ".join(f"{count} {reason}" for reason, count in left_out.items() if count):
        progress.note(f"Not counted: {reasons}.")
    if problems and not records:
        raise DataError(str(problems[0]))
    if not records:
        hint = "Export a batch with `annotators=2`, and wait for its .ann files."
        raise DataError("no record was annotated by two of these annotators.", hint=hint)
    return compare_annotators([name for name, _ in annotators], records, problems)


def compare_annotators(
    annotators: list[str], records: list[SharedRecord], problems: Sequence[Problem] = ()
) -> Agreement:
    """Return the agreement of each pair of `annotators` on `records`, with `problems` attached."""
    typed, boundary = {}, {}
    for a, b in combinations(range(len(annotators)), 2):
        shared = [record.spans for record in records if a in record.spans and b in record.spans]
        a_spans, b_spans = [spans[a] for spans in shared], [spans[b] for spans in shared]
        typed[a, b] = score(a_spans, b_spans)
        boundary[a, b] = score(map(_remove_labels, a_spans), map(_remove_labels, b_spans))
    return Agreement(annotators, records, typed, boundary, list(problems))


def _read_annotators(
    paths: Sequence[Path], progress: Progress
) -> list[tuple[str, list[AnnotationFile]]]:
    annotators = [
        (str(p), read_annotation_files([p], repair=True, progress=progress)) for p in paths
    ]
    if len(annotators) == 1:
        by_child: dict[str, list[AnnotationFile]] = {}
        for file in annotators[0][1]:
            child = paths[0].joinpath(*Path(file.name).relative_to(paths[0]).parts[:1])
            by_child.setdefault(str(child), []).append(file)
        annotators = list(by_child.items())
    if len(annotators) < 2:
        raise UsageError("agreement needs two annotators.", hint="Give a path for each.")
    return annotators


def _align_copies(key: RecordKey, copies: dict[int, RecordCopy]) -> SharedRecord:
    first = next(iter(copies.values()))
    spans = {index: project_and_trim(c.spans, c.text, first.text) for index, c in copies.items()}
    return SharedRecord(key[0], first.text, spans, first.manifest, first.entry)


def _remove_labels(spans: Iterable[Span]) -> list[Span]:
    return [Span(span.start, span.end, "entity") for span in spans]


def _compute_f1(pair_counts: Collection[Counts]) -> float | None:
    """Return the F1 of the pooled `pair_counts`, or None if they have no entity."""
    total = sum(counts.gold + counts.predicted for counts in pair_counts)
    return 2 * sum(counts.correct for counts in pair_counts) / total if total else None
