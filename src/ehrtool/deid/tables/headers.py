"""The heading of each cell, in sheets that may have titles, several tables or form fields."""

import re
from collections.abc import Collection, Iterable, Iterator
from functools import lru_cache
from itertools import pairwise, zip_longest
from typing import NamedTuple

from ehrtool.deid.lexicon import fold_text
from ehrtool.deid.metadata import classify_key
from ehrtool.deid.recognizers.headings import classify_heading, is_valid_value
from ehrtool.deid.words import is_plausible_name

_MAX_HEADING_CHARACTERS = 40
_NOT_HEADING = re.compile(r"\d\d|[,。;]|:.")
# Other headings of names, such as 护士 and 母亲, are also common values.
_NAME_HEADING = re.compile("(?i)姓名|名字|name|^xm$")
_NUMBER_KINDS = ("id_card", "phone", "record_no")


class Cell(NamedTuple):
    """A `value` under `heading`, which is "" if unknown, or None in a header cell."""

    heading: str | None
    value: str


def normalize_heading(heading: str) -> str:
    """Return `heading` folded, without white space."""
    return "".join(fold_text(heading).split())


def assign_headings(
    rows: Iterable[list[str]], named_headings: Collection[str]
) -> Iterator[list[Cell]]:
    """Yield the cells of each of `rows`. The lowercase `named_headings` mark a header too."""
    header: list[str] = []
    is_after_gap = True
    for values in rows:
        names = [
            normalize_heading(v) if len(v) <= _MAX_HEADING_CHARACTERS else "。" for v in values
        ]
        kinds = [_classify_label(name) for name in names]
        is_form = any(
            kind and _is_field_value(right, name, kind)
            for (name, kind), (right, _) in pairwise(zip(names, kinds, strict=True))
        )
        is_wider = sum(map(bool, names)) > sum(map(bool, header))
        has_identifier_heading = any(kind not in (None, "other") for kind in kinds)
        is_header = (
            any(name.lower() in named_headings for name in names)
            or (has_identifier_heading and (is_after_gap or sum(map(bool, kinds)) > 1))
            or (
                is_wider
                and any(not _NOT_HEADING.search(n) and classify_key(n) for n in names)
                and _may_be_header(names, header)
            )
        )
        if is_header and not is_form:
            # A heading that is merged over two header rows is blank in the second.
            upper = [] if is_after_gap else header
            header = [new or old for new, old in zip_longest(names, upper, fillvalue="")]
            yield [Cell(None, value) for value in values]
        else:
            headings = [*header, *[""] * len(values)]
            for index, kind in enumerate(kinds if is_form or not header else ()):
                if kind:
                    headings[index : index + 2] = "", names[index]
            yield [
                Cell(None if kind and not heading else heading, value)
                for heading, kind, value in zip(headings, kinds, values, strict=False)
            ]
        is_after_gap = not any(names)


def _may_be_header(names: list[str], header: list[str]) -> bool:
    """Return whether the row `names` may replace `header`, which is absent or only a title."""
    return not any(map(_classify_label, header)) and (
        sum(map(bool, header)) < 2 or any(map(_classify_label, names))
    )


@lru_cache(4096)
def _classify_label(name: str) -> str | None:
    """Return the kind that `name` heads, or None if it is no heading or could be a value."""
    kind = None if _NOT_HEADING.search(name) else classify_heading(name)
    return None if kind == "name" and not _NAME_HEADING.search(name) else kind


def _is_field_value(value: str, label: str, kind: str) -> bool:
    """Return whether `value`, to the right of `label`, fills in a form's field of `kind`."""
    if kind == "name":
        return is_plausible_name(value) and not classify_key(value)
    return (
        kind in _NUMBER_KINDS
        and bool(re.search(r"\d{5}", value))
        and is_valid_value(value, label, kind)
    )
