"""Recognizer of values by their heading: table columns, form fields, and keys of JSON or XML."""

import re
from collections.abc import Iterable, Iterator
from itertools import chain
from typing import NamedTuple

from ehrtool.deid.lexicon import CUE_WORDS, HAN, NAME_CHARACTERS, NAME_WORDS, fold_text
from ehrtool.deid.recognizers import RULE_SCORE
from ehrtool.deid.recognizers.patterns import PATTERN_TABLES, compile_pattern
from ehrtool.deid.words import has_surname, is_clinical_word, is_person_word, is_plausible_name
from ehrtool.record import Span

_KEY = r'"(\w{2,30})" ?: ?"?|<(\w{2,30})(?:>| value=")|(?<![A-Za-z_])([A-Za-z_]{2,30}) ?[=:] ?"?'
_KEY_VALUE = re.compile(rf'(?:{_KEY})(?=([^\s"<>,;|{{}}\[\]=:]{{1,60}}))')
_NAME_FIELD = re.compile(
    rf"(?:(?:姓名|名叫|[学真小乳]名)[\s:]{{0,3}}|: ?"
    rf"|(?:什么名字|怎么称呼|贵姓)[?\s]{{1,3}}(?:[{HAN}]{{1,3}}: ?)?)"
    rf"([{HAN}]{{2,4}})(?![{HAN}\d]| ?:)"
)
_MAX_LABEL_CHARACTERS = 4
_PERSON_HEADING = re.compile("(?i)pat|[a-z]{0,4}xm$|.*(?:姓 *名|名字)")
_KEY_VALUE_HINT = re.compile(r'[=:>](?:(?<=[A-Za-z_"].)|(?<=[A-Za-z_"] .)|(?<=>))')
_ANY_NAME = re.compile(f"[{HAN}](?: {{0,2}}[{HAN}]){{1,3}}|[{HAN}·]{{5,15}}|[A-Z][A-Za-z ]{{1,30}}")
# The cells of a line, by its separator. Commas and spaces also separate the clauses of prose.
_CELLS = {sep: re.compile(f'(?:^|[{sep}]) *("[^"]*"|[^{sep}]*)') for sep in "\t|│,;、"} | {
    " ": re.compile(rf"((?![男女])[{HAN}] {{1,2}}(?![男女])[{HAN}](?!\S)|\S+(?: \d\d:\d\d\S*)?)")
}
_UNAMBIGUOUS_SEPARATORS = "\t|│"
_HEADER_HINT = re.compile("[\t|｜│名龄齡号號别別址话話期断斷床位aeAE]")
_NOT_HEADER = re.compile(r"\d\d|[。?!？！]")
_DECORATION = re.compile(r'[ _"*:]|\(.{1,8}\)|(?<=[一-鿿])\d$')
_MEASUREMENT_HEADING = re.compile("结果|[剂数用]量|参考|规格|[数测]值|项目")
_SENTENCE = re.compile(r"\D*。\r?")
_ALPHANUMERIC = re.compile(r"[^\W_]")
_MAX_HEADING_CHARACTERS, _MAX_QUESTION_CHARACTERS = 24, 40
_QUESTION = re.compile(
    r"(?:名字|称呼|贵姓|住在?哪.{0,3}|家在哪.?|哪里人|地址|住址|姓名|签名)[呢啊呀]?[?:？：]?\s*\Z"
)
_KIND_GROUPS = [f"(?P<{kind}>{pattern})" for kind, pattern in PATTERN_TABLES["headings"].items()]
_HEADING = re.compile("|".join(_KIND_GROUPS), re.IGNORECASE)
_VALUES = {kind: compile_pattern(pattern) for kind, pattern in PATTERN_TABLES["values"].items()}


class _TableHeader(NamedTuple):
    line: str
    separator: str
    headings: list[str]
    kinds: list[str | None]


def find_values_by_heading(text: str) -> Iterator[Span]:
    """Yield the values in `text` whose column heading or key marks them as identifiers."""
    for start, value, heading, kind in chain(
        _iter_name_fields(text), _iter_key_values(text), _iter_cells(text)
    ):
        is_filler = value in NAME_WORDS["blank"] or is_person_word(value)
        if not is_filler and is_valid_value(value, heading, kind) and not _is_heading(value):
            label = "age_over_89" if kind == "birth" else kind
            yield Span(start, start + len(value), label, RULE_SCORE)


def pair_with_context(lines: Iterable[str]) -> Iterator[tuple[str, str]]:
    """Yield `(context, line)` for each of `lines`.

    The context is the header of the line's table, or the question that it answers, or "".
    """
    previous = ""
    for line, header in _pair_with_headers(lines):
        is_answer = len(previous) < _MAX_QUESTION_CHARACTERS and _QUESTION.search(previous)
        yield header.line if header else previous if is_answer else "", line
        previous = line


def classify_heading(heading: str) -> str | None:
    """Return the kind of the values under `heading`, or None if it is not a known heading."""
    heading = _DECORATION.sub("", heading)
    match = _HEADING.fullmatch(heading)
    return match.lastgroup if match else "name" if is_person_word(heading) else None


def _is_heading(value: str) -> bool:
    """Return whether the cell `value` is itself a heading, as in a transposed table."""
    return len(value) < 3 and classify_heading(value) is not None


def is_valid_value(value: str, heading: str, kind: str) -> bool:
    """Return whether `value`, under `heading`, has the form of an identifier of `kind`."""
    if kind != "name":
        pattern = _VALUES.get(kind, _VALUES["place"])
        return kind != "other" and not is_clinical_word(value) and bool(pattern.fullmatch(value))
    if not _PERSON_HEADING.match(heading) or not _ANY_NAME.fullmatch(value):
        return has_surname(value)
    name = value.replace(" ", "")
    is_short = len(name) < 4 and (has_surname(name) or not is_clinical_word(name))
    is_foreign = len(set(name) - NAME_CHARACTERS["foreign"]) < 2 or "·" in name or name.isascii()
    return is_short or is_foreign or is_plausible_name(name)


def _iter_name_fields(text: str) -> Iterator[tuple[int, str, str, str]]:
    """Yield `(start, value, label, "name")` for each 审核者:高原, or answer to 贵姓."""
    for match in _NAME_FIELD.finditer(text):
        start = match.start()
        labels = (text[max(0, start - n) : start] for n in range(2, _MAX_LABEL_CHARACTERS + 1))
        is_field = match[0][0] != ":" or not CUE_WORDS["before field"].isdisjoint(labels)
        if is_field and has_surname(match[1]) and NAME_CHARACTERS["never"].isdisjoint(match[1][1:]):
            yield match.start(1), match[1], "姓名", "name"


def _iter_key_values(text: str) -> Iterator[tuple[int, str, str, str]]:
    """Yield `(start, value, key, kind)` for each known key in `text`."""
    for match in _KEY_VALUE.finditer(text) if _KEY_VALUE_HINT.search(text) else ():
        key = match[1] or match[2] or match[3]
        kind = classify_heading(key)
        # A key such as "name" also holds drugs and tests.
        if kind and (kind != "name" or _PERSON_HEADING.match(key) or is_plausible_name(match[4])):
            yield match.start(4), match[4], key, kind


def _iter_cells(text: str) -> Iterator[tuple[int, str, str, str]]:
    """Yield `(start, value, heading, kind)` for each cell under a known heading in `text`."""
    offset = 0
    for line, header in _pair_with_headers(text.split("\n")) if "\n" in text else ():
        if header:
            cells = _CELLS[header.separator].finditer(line)
            for cell, heading, kind in zip(cells, header.headings, header.kinds, strict=False):
                if kind and (value := cell[1].strip(' "\r')):
                    yield offset + cell.start(1) + cell[1].index(value), value, heading, kind
        offset += len(line) + 1


def _pair_with_headers(lines: Iterable[str]) -> Iterator[tuple[str, _TableHeader | None]]:
    """Yield each line with its table's header. Rules and blank lines do not end a table."""
    header = None
    for line in lines:
        if header and not _ALPHANUMERIC.search(line):
            yield line, None
            continue
        is_row = bool(header and _is_row(fold_text(line), header))
        new_header = _parse_header(line, is_in_table=is_row)
        yield line, header if is_row and not new_header else None
        header = new_header or (header if is_row else None)


def _is_row(line: str, header: _TableHeader) -> bool:
    cell_count, column_count = len(_CELLS[header.separator].findall(line)), len(header.kinds)
    if header.separator in _UNAMBIGUOUS_SEPARATORS:
        return cell_count > 1
    # With spaces as separators, an empty cell is invisible, and the last cell may contain one.
    is_ragged_row = header.separator == " " and cell_count >= max(3, column_count - 1)
    is_ragged_row &= NAME_CHARACTERS["never"].isdisjoint(line.lstrip()[:1])
    return is_ragged_row or (cell_count == column_count and not _SENTENCE.fullmatch(line))


def _parse_header(line: str, *, is_in_table: bool) -> _TableHeader | None:
    """Return `line` as a header, or None. A line that may be prose or a row needs more evidence."""
    if not _HEADER_HINT.search(line) or _NOT_HEADER.search(line):
        return None
    folded = fold_text(line).rstrip("\r")
    separator = next((sep for sep in _CELLS if sep in folded), None)
    headings = _CELLS[separator].findall(folded) if separator else []
    if not separator or max(map(len, headings), default=0) > _MAX_HEADING_CHARACTERS:
        return None
    # 单位 is an employer, except among measurements, where it is a unit.
    unit_heading = "单位" if _MEASUREMENT_HEADING.search(folded) else None
    kinds = ["other" if h.strip() == unit_heading else classify_heading(h) for h in headings]
    # A name heading such as 母亲 or 护士 could also be a value or a clause.
    is_certain = any(kind not in (None, "name") for kind in kinds)
    known_count = sum(map(bool, kinds))
    is_header = is_certain and known_count > max(1, len(kinds) / 3)
    is_header |= separator in _UNAMBIGUOUS_SEPARATORS and not is_in_table
    return _TableHeader(line, separator, headings, kinds) if is_header and any(kinds) else None
