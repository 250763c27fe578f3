"""Alignment of two versions of a text, and projection of spans from one to the other."""

from collections.abc import Iterable, Iterator
from difflib import SequenceMatcher

from ehrtool.record import Edit, Record, Span, flatten_spans

_WINDOW_CHARACTERS = 500


def remove_whitespace(text: str) -> str:
    """Return `text` without whitespace, which YEDDA's exports drop and annotators may move."""
    return "".join(text.split())


def count_common_prefix(text: str, other: str) -> int:
    """Return the length of the longest prefix that `text` and `other` share."""
    mismatches = (index for index, (a, b) in enumerate(zip(text, other, strict=False)) if a != b)
    return next(mismatches, min(len(text), len(other)))


def project_spans(spans: Iterable[Span], source: str, target: str) -> tuple[Span, ...]:
    """Return the `spans` of the text `source`, projected onto the text `target`.

    A span that reaches into a changed range covers all of its replacement.
    """
    record = Record("", source, tuple(spans))
    if source == target or not record.spans:
        return record.spans
    if remove_whitespace(source) != remove_whitespace(target):
        return record.edited(_find_edits(source, target)).spans
    offsets = ([i for i, c in enumerate(text) if not c.isspace()] for text in (source, target))
    mapped = dict(zip(*offsets, strict=True))
    trimmed = filter(None, (trim_span(source, span) for span in record.spans))
    return sort_spans(Span(mapped[s.start], mapped[s.end - 1] + 1, s.label) for s in trimmed)


def project_and_trim(spans: Iterable[Span], source: str, target: str) -> tuple[Span, ...]:
    """Return the `spans` of `source` on `target`, without accidentally selected edge spaces."""
    return sort_spans(
        filter(None, (trim_span(target, s) for s in project_spans(spans, source, target)))
    )


def sort_spans(spans: Iterable[Span]) -> tuple[Span, ...]:
    """Return the distinct `spans`, sorted."""
    return tuple(sorted(set(spans)))


def select_free_spans(candidates: Iterable[Span], occupied: Iterable[Span]) -> tuple[Span, ...]:
    """Return the `candidates` that overlap neither a span of `occupied` nor each other."""
    offsets = {offset for span in occupied for offset in range(span.start, span.end)}
    return flatten_spans([s for s in candidates if offsets.isdisjoint(range(s.start, s.end))])


def trim_span(text: str, span: Span, characters: str = "") -> Span | None:
    """Return `span` of `text` without whitespace and `characters` at its edges; None if empty."""
    start, end = span.start, span.end
    while start < end and (text[start].isspace() or text[start] in characters):
        start += 1
    while start < end and (text[end - 1].isspace() or text[end - 1] in characters):
        end -= 1
    return Span(start, end, span.label) if start < end else None


def group_overlapping_spans(spans: Iterable[Span]) -> list[tuple[int, int, list[Span]]]:
    """Return the start, end and members of each connected group of overlapping `spans`."""
    groups: list[tuple[int, int, list[Span]]] = []
    for span in sorted(spans):
        if groups and span.start < groups[-1][1]:
            start, end, members = groups[-1]
            members.append(span)
            groups[-1] = start, max(end, span.end), members
        else:
            groups.append((span.start, span.end, [span]))
    return groups


def _find_edits(source: str, target: str) -> Iterator[Edit]:
    """Yield the edits from `source` to `target`, by windows, as difflib takes quadratic time."""
    source_offset = target_offset = count_common_prefix(source, target)
    suffix_length = count_common_prefix(source[source_offset:][::-1], target[target_offset:][::-1])
    source, target = source[: len(source) - suffix_length], target[: len(target) - suffix_length]
    while (remaining := max(len(source) - source_offset, len(target) - target_offset)) > 0:
        before = source[source_offset : source_offset + _WINDOW_CHARACTERS]
        after = target[target_offset : target_offset + _WINDOW_CHARACTERS]
        if common := count_common_prefix(before, after):
            source_offset, target_offset = source_offset + common, target_offset + common
            continue
        opcodes = SequenceMatcher(None, before, after, autojunk=False).get_opcodes()
        matches = [(b - a, i, b) for i, (tag, a, b, _, _) in enumerate(opcodes) if tag == "equal"]
        if matches and remaining > _WINDOW_CHARACTERS:
            # A match near the window's end may be spurious, as its true counterpart lies beyond.
            reliable = [index for _, index, end in matches if end < _WINDOW_CHARACTERS / 2]
            opcodes = opcodes[: max([max(matches)[1], *reliable]) + 1]
        for tag, start, end, left, right in opcodes:
            if tag != "equal":
                yield Edit(source_offset + start, source_offset + end, after[left:right])
        source_offset += opcodes[-1][2]
        target_offset += opcodes[-1][4]
