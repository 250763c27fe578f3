"""Recognizers, which all have the interface `Recognizer`.

`tagged` serves people, places and organisations. The others are rules for what has a format.
"""

from collections.abc import Callable, Iterable

from ehrtool.record import Span

type Recognizer = Callable[[str], Iterable[Span]]
"""Takes folded text. Each span's label is its kind, and its confidence a score from 0 to 1."""

RULE_SCORE = 1.0
REPLACEMENT_THRESHOLD = 0.5
"""A span with a lower score is a candidate, which only strict mode replaces."""
VETO_FACTOR = 0.25
"""Multiplies the score of a span that other evidence contradicts."""
