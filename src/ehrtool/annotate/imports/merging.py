"""Merging annotators' copies into one finished annotation for each record."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

from ehrtool.annotate.align import project_and_trim, sort_spans
from ehrtool.annotate.imports import completion_status
from ehrtool.annotate.imports.completion_status import HoldReason, is_edited
from ehrtool.annotate.imports.options import ImportOptions
from ehrtool.annotate.yedda.batches import hash_origin
from ehrtool.annotate.yedda.reading import AnnotationFile, RecordCopy
from ehrtool.deid import Deidentifier
from ehrtool.record import Span

type RecordKey = tuple[str, int]
"""The `origin` and `repeat` of a `ManifestEntry`."""


@dataclass
class MergeResult:
    """The outcome of `merge_copies`.

    Attributes:
        finished: One copy for each finished record.
        repeats: Each copy that repeats a finished copy of its own file, with that copy.
        merged_count: Copies that agreed with another annotator's.
        superseded_count: Copies that a review replaced.
    """

    finished: dict[RecordKey, RecordCopy] = field(default_factory=dict)
    repeats: list[tuple[RecordCopy, RecordCopy]] = field(default_factory=list)
    held: dict[RecordCopy, HoldReason] = field(default_factory=dict)
    merged_count: int = 0
    superseded_count: int = 0


def compute_record_key(copy: RecordCopy, deidentifier: Deidentifier) -> RecordKey:
    """Return the key that all copies of `copy`'s record share, de-identified or not."""
    entry = copy.entry
    return (entry.origin, entry.repeat) if entry else (hash_origin(copy.text, deidentifier), 0)


def merge_copies(
    files: Sequence[AnnotationFile], deidentifier: Deidentifier, options: ImportOptions
) -> MergeResult:
    """Return one copy for each record of `files` whose copies are all finished and agree."""
    result, unfinished = MergeResult(), dict[RecordCopy, HoldReason]()
    groups: defaultdict[RecordKey, list[RecordCopy]] = defaultdict(list)
    for file in files:
        unreached = completion_status.find_unreached_copies(file)
        for copy in file.copies:
            groups[compute_record_key(copy, deidentifier)].append(copy)
            if completion_status.is_unconfirmed(copy):
                if not options.accept_suggestions:
                    unfinished[copy] = HoldReason.UNCONFIRMED
            elif copy in unreached and not options.accept_unmarked:
                unfinished[copy] = HoldReason.UNMARKED
    for key, group in groups.items():
        # An unfinished review supersedes nothing.
        top = max(map(_get_precedence, [c for c in group if c not in unfinished] or group))
        copies = [copy for copy in group if _get_precedence(copy) == top]
        result.superseded_count += sum("" < _get_precedence(copy) < top for copy in group)
        current = [copy for copy in group if _get_precedence(copy) >= top]
        result.held |= {copy: unfinished[copy] for copy in current if copy in unfinished}
        finished = [copy for copy in copies if not copy.is_rejected and copy not in unfinished]
        if not finished:
            continue
        first, file_count = finished[0], len({copy.file for copy in finished})
        expected_count = max(len({c.file for c in copies}), *map(_count_expected_copies, finished))
        answers = {project_and_trim(c.marks, c.text, first.text) for c in finished}
        is_missing_copy = file_count < expected_count and not options.accept_single
        if reason := find_hold_reason(answers, is_missing_copy):
            result.held |= dict.fromkeys(finished, reason)
        else:
            first.spans = sort_spans(first.marks)
            result.finished[key] = first
            result.repeats += [(copy, first) for copy in finished[1:] if copy.file is first.file]
            result.merged_count += file_count - 1
    return result


def find_hold_reason(
    answers: Iterable[tuple[Span, ...]], is_missing_copy: bool
) -> HoldReason | None:
    """Return why a record is not gold yet, given the sorted spans of each finished copy."""
    if len(set(answers)) > 1:
        return HoldReason.DISPUTED
    return HoldReason.SINGLE if is_missing_copy else None


def _get_precedence(copy: RecordCopy) -> str:
    """Return a sort key: an unmodified file, then an annotator's, then reviews by export time."""
    if copy.file.is_unmodified:
        return ""
    manifest = copy.manifest
    return f"review {manifest.time}" if manifest and manifest.review else "annotation"


def _count_expected_copies(copy: RecordCopy) -> int:
    return copy.entry.copies if copy.entry and (is_edited(copy) or not copy.entry.complete) else 1
