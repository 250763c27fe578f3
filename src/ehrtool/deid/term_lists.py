"""The user's term lists: names to replace, and terms to keep."""

import re
from collections.abc import Iterable
from pathlib import Path

from ehrtool.deid.lexicon import LabelledTerms, fold_text
from ehrtool.io import decode_text
from ehrtool.workspace import Workspace


def read_terms(path: Path) -> list[str]:
    """Return the terms in `path`, separated by newlines, commas, semicolons, tabs or 、."""
    lines = decode_text(path.read_bytes(), str(path)).splitlines()
    rows = (line for line in lines if not line.lstrip().startswith("#"))
    terms = (term.strip().strip('"') for row in rows for term in re.split("[,，、;；\t]", row))
    return [term for term in terms if term]


def load_term_list(path: Path, extra_terms: Iterable[str], label: str) -> LabelledTerms:
    """Return `extra_terms` and the terms in `path`, if it exists, each with `label`."""
    terms = [*extra_terms, *(read_terms(path) if path.exists() else ())]
    return LabelledTerms(dict.fromkeys(map(fold_text, terms), label))


def find_listed_names(texts: Iterable[str], workspace: Workspace) -> set[str]:
    """Return the folded terms of `workspace`'s names.txt that occur in `texts`."""
    names = load_term_list(workspace.deid / "names.txt", (), "name")
    return {text[s.start : s.end] for text in map(fold_text, texts) for s in names.find_spans(text)}
