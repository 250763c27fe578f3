"""The labels that a review offers, and their guidelines."""

import re
from collections.abc import Sequence

from ehrtool.annotate.review.state import StateTransaction
from ehrtool.annotate.yedda.guidelines import read_label_definitions
from ehrtool.annotate.yedda.markup import parse_markup
from ehrtool.corpora import CCKS2019, Schema
from ehrtool.errors import UsageError
from ehrtool.progress import Progress
from ehrtool.workspace import Workspace

_MAX_LABEL_CHARACTERS = 60
_USED_LABELS = """SELECT DISTINCT json_extract(value, '$[2]') FROM annotations, json_each(spans)
    WHERE queue != 'identifiers'"""


def choose_schema(
    transaction: StateTransaction, stored: Schema, requested: Sequence[str], progress: Progress
) -> Schema:
    """Return the schema `stored`, with the labels `requested` or else those of the last call.

    A label keeps its position, and so its key and colour. One that is in use is never dropped.
    """
    for label in requested:
        if label != label.strip() or not 0 < len(label) <= _MAX_LABEL_CHARACTERS:
            cause = f"1 to {_MAX_LABEL_CHARACTERS} characters, and no space at an edge"
            raise UsageError(f"a label must have {cause}, got {label!r}.")
    earlier = transaction.get_setting("labels", [])
    used = (label for (label,) in transaction.execute(_USED_LABELS))
    offered = dict.fromkeys([*stored.labels, *(requested or earlier), *used])
    if not offered:
        progress.note("The corpus has no labels, so CCKS2019's are offered. Name yours: `label=`.")
    if not offered or offered.keys() == set(CCKS2019.labels):
        offered = dict.fromkeys(CCKS2019.labels)
    labels = tuple(dict.fromkeys([*filter(offered.__contains__, earlier), *offered]))
    transaction.set_setting("labels", labels)
    return Schema(labels, stored.nested)


def list_guidelines(
    transaction: StateTransaction, schema: Schema, workspace: Workspace
) -> dict[str, str]:
    """Return the guideline of each label of `schema`: the lead's, or that of GUIDELINES.md."""
    guidelines = {
        label: "\n".join(filter(None, map(_remove_markup, cells)))
        for label, cells in read_label_definitions(workspace).items()
    }
    guidelines |= transaction.get_setting("guidelines", {})
    return {label: guidelines.get(label, "") for label in schema.labels}


def set_guideline(transaction: StateTransaction, label: str, text: str) -> None:
    """Store `text` as the guideline of `label`."""
    transaction.set_setting("guidelines", transaction.get_setting("guidelines", {}) | {label: text})


def _remove_markup(cell: str) -> str:
    """Return `cell` without backticks, and with each of YEDDA's marks in lenticular brackets."""
    parsed = parse_markup(re.sub("`", "", cell))
    text = parsed.text
    for span in sorted(parsed.spans, reverse=True):
        text = f"{text[: span.start]}【{text[span.start : span.end]}】{text[span.end :]}"
    return text
