"""Disputes that recur in several records, and one ruling for all of them."""

from collections import Counter
from dataclasses import replace
from typing import Any

from ehrtool.annotate.align import sort_spans
from ehrtool.annotate.review.resolution import resolve_task
from ehrtool.annotate.review.rows import AnnotationStatus, parse_spans
from ehrtool.annotate.review.state import StateTransaction
from ehrtool.record import Span

_OPEN_DISPUTES = "queue = 'disputes' AND status = 'draft'"
_MAX_LISTED_GROUPS = 8


def count_open_differences(transaction: StateTransaction) -> Counter[str]:
    """Return how often each key of `describe_readings` occurs, undecided, in the open disputes."""
    return Counter(
        difference["key"]
        for dispute in transaction.list_annotations(_OPEN_DISPUTES)
        for difference in dispute.context["differences"]
        if any(_overlaps_difference(span, difference) for span in dispute.suggestions)
    )


def list_recurring_disputes(transaction: StateTransaction) -> list[dict[str, Any]]:
    """Return the commonest open disagreements: a `mention`, `count` and dispute `id` each."""
    groups = []
    for key, count in count_open_differences(transaction).most_common(_MAX_LISTED_GROUPS):
        if count > 1:
            clause = f"{_OPEN_DISPUTES} AND instr(context, ?) LIMIT 1"
            [dispute] = transaction.list_annotations(clause, key)
            first = next(d for d in dispute.context["differences"] if d["key"] == key)
            mention = (transaction.get_task(dispute.task_id).text or "")[
                first["start"] : first["end"]
            ]
            groups.append({"mention": mention, "count": count, "id": dispute.id})
    return groups


def settle_recurring_dispute(
    transaction: StateTransaction, key: str, reading: tuple[Span, ...], excluded_id: int
) -> int:
    """Choose `reading` wherever the difference `key` is undecided, and return how often that is.

    Args:
        reading: Spans with offsets from the start of the difference.
        excluded_id: The dispute that the lead is editing, which the page changes itself.
    """
    count = 0
    clause = f"{_OPEN_DISPUTES} AND instr(context, ?) AND id != ?"
    for dispute in transaction.list_annotations(clause, key, excluded_id):
        spans, suggestions = list(dispute.spans), list(dispute.suggestions)
        for difference in dispute.context["differences"]:
            start, readings = difference["start"], difference["readings"]
            chosen = tuple(replace(s, start=s.start + start, end=s.end + start) for s in reading)
            is_offered = chosen in (parse_spans(other["spans"]) for other in readings)
            undecided = [span for span in suggestions if _overlaps_difference(span, difference)]
            if difference["key"] == key and is_offered and undecided:
                disputed = {span for other in readings for span in parse_spans(other["spans"])}
                spans = [*(span for span in spans if span not in disputed), *chosen]
                suggestions = [span for span in suggestions if span not in undecided]
                count += 1
        is_settled = dispute.suggestions and not (suggestions or dispute.context["notes"])
        status = AnnotationStatus.DONE if is_settled else dispute.status
        transaction.update_row(
            dispute, spans=sort_spans(spans), suggestions=tuple(suggestions), status=status
        )
        resolve_task(transaction, transaction.get_task(dispute.task_id))
    return count


def _overlaps_difference(span: Span, difference: dict[str, Any]) -> bool:
    return bool(span.start < difference["end"] and difference["start"] < span.end)
