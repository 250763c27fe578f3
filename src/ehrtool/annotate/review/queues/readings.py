"""Several readings of one text, in the form that the page shows side by side."""

from collections.abc import Mapping
from typing import Any

from ehrtool.annotate.align import sort_spans
from ehrtool.annotate.quality.agreement import SharedRecord
from ehrtool.annotate.review.rows import Spans, Task, serialize_spans
from ehrtool.text import hash_text


def describe_readings(
    task: Task, spans_by_user: Mapping[str, Spans]
) -> tuple[Spans, Spans, dict[str, Any]]:
    """Return the agreed spans of `task`, the spans to suggest, and the `Annotation.context`.

    The context has `differences`. Each has a `start`, an `end`, `readings` with their `users` and
    `spans`, and a `key` that it shares with the same disagreement about the same mention elsewhere.
    """
    users, text = list(spans_by_user), task.text or ""
    shared = SharedRecord(task.origin, text, dict(enumerate(spans_by_user.values())))
    differences = []
    for start, end, readings in shared.group_readings():
        shapes = sorted([(s.start - start, s.end - start, s.label) for s in r] for r in readings)
        alternatives = [
            {"users": [users[index] for index in indices], "spans": serialize_spans(spans)}
            for spans, indices in readings.items()
        ]
        key = hash_text(repr([text[start:end], shapes]))
        differences.append({"start": start, "end": end, "key": key, "readings": alternatives})
    agreed = sort_spans(shared.votes.keys() - shared.disputed_spans)
    return agreed, sort_spans(shared.select_suggestions()), {"differences": differences}
