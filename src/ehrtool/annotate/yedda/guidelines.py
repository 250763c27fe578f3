"""The guidelines that a batch carries, for the labels that it offers."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from pathlib import Path

from ehrtool.io import create_template_environment, decode_text, escape_markdown
from ehrtool.progress import Progress
from ehrtool.workspace import Workspace

GUIDELINES_FILE = "GUIDELINES.md"
_TEMPLATE_FILE = "guidelines.md.jinja"
_MAX_EXAMPLES = 3
_CELL = r"(?:\\.|[^|\\\n])+"
_TABLE_ROW = re.compile(rf"(?m)^ *\| *[a-z0-9] *\|({_CELL})\|")


def render_guidelines(
    labels_by_key: Mapping[str, str],
    examples: Iterable[tuple[str, str]],
    may_nest: bool,
    workspace: Workspace,
    progress: Progress,
) -> str:
    """Return `workspace`'s guidelines if their table lists the same labels, or else new ones.

    Args:
        labels_by_key: The label of each shortcut key.
        examples: Pairs of a mention and its label. The most frequent are shown.
        may_nest: Whether entities may nest.
    """
    keys = {label: key for key, label in labels_by_key.items()}
    if content := _read_guidelines(path := workspace.annotate / GUIDELINES_FILE):
        if set(map(_parse_label, _TABLE_ROW.finditer(content))) == keys.keys():
            # The order of the labels, and so their keys, may differ between batches.
            return _TABLE_ROW.sub(lambda row: f"| {keys[_parse_label(row)]} |{row[1]}|", content)
        progress.note(f"{path} lists other labels, so the batch has new guidelines.")
    counts = defaultdict[str, Counter[str]](Counter)
    for mention, label in examples:
        if mention.isprintable():
            counts[label][escape_markdown(mention)] += 1
    rows = [
        (
            key,
            escape_markdown(label),
            [mention for mention, _ in counts[label].most_common(_MAX_EXAMPLES)],
        )
        for key, label in labels_by_key.items()
    ]
    environment = create_template_environment("ehrtool.annotate").overlay(autoescape=False)
    return environment.get_template(_TEMPLATE_FILE).render(rows=rows, may_nest=may_nest) + "\n"


def read_label_definitions(workspace: Workspace) -> dict[str, list[str]]:
    """Return the further cells of each label's row in `workspace`'s guidelines, if it has any."""
    lines = _read_guidelines(workspace.annotate / GUIDELINES_FILE).splitlines()
    return {
        _parse_label(row): [
            _unescape_cell(cell) for cell in re.findall(_CELL, row.string[row.end() :])
        ]
        for row in filter(None, map(_TABLE_ROW.match, lines))
    }


def _read_guidelines(path: Path) -> str:
    return decode_text(path.read_bytes(), str(path)).replace("\r\n", "\n") if path.is_file() else ""


def _unescape_cell(cell: str) -> str:
    return re.sub(r"\\(.)", r"\1", cell.strip())


def _parse_label(row: re.Match[str]) -> str:
    return _unescape_cell(row[1])
