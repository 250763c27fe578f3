"""Repaired variants of a text, on which detection runs too."""

import re
from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise
from typing import NamedTuple

from ehrtool.record import Span

_INVISIBLE = re.compile("[\xad\u200b-\u200f\u2060\u20e3\ufe0f\ufeff]")
_SPACED_OUT = re.compile(r" (?<=[一-鿿] )[一-鿿](?= [一-鿿])(?: \S(?!\S)){2}")
_STRAY_SPACE = re.compile(r" (?:(?<=(?<![^\s,。;:])\S )|(?=\S(?![^\s,。;])))(?<=\S )(?=\S)")
_OCR_NUMBER_HINT = re.compile(r"[OlI](?:(?<=\d.)\d|\d{4}|(?<=[月年].)\d)")
_OCR_NUMBER = re.compile(r"(?<![A-Za-z\d])(?=[OlI]{0,3}\d)[\dOlI]{2,20}(?![A-Za-z\d])")
_LETTERS_TO_DIGITS = str.maketrans("OlI", "011")
_PLAIN_FORMS = str.maketrans("壹贰叁肆伍陆柒捌玖拾佰曰", "一二三四五六七八九十百日")
_VARIANT_DATE_CHARACTER = re.compile("[壹贰叁肆伍柒捌玖拾曰]")
_VARIANT_DATE = re.compile(r"[零壹贰叁肆伍陆柒捌玖拾佰]+[年月日岁]|(?<=\d)曰")
_PROSE_PUNCTUATION = re.compile("[，。；]")
# These two match the end of a line, a line break and the start of the next line.
_BREAK_IN_IDENTIFIER = re.compile(
    r"\d\n(?:年\d|月\d|[日号](?![期码]))|\d[年月]\n\d\d?[月日号]"
    r"|\d{4}[-/.](?:\d\d?[-/.]?)?\n[-/.]?\d"
    r"|\d{4}\n[-/.]\d\d?[-/.]|(?:电话|手机|证号?|号码?)[:： ]?[\d-]+\n\d{3}"
    r"|[A-Za-z\d](?:@\n|\n@)[a-z\d]"
)
_BREAK_AFTER_NUMBER = re.compile(
    r"(?<!\d)(?:1[3-9]\d{9}|\d{17}[\dXx])\n(?!\d{4})|\d\n\d{1,3}(?:\.\d+)?(?:[天次周岁]|小时|m[glL])"
    r"|\d[-/.]\d\d?[-/.]\d\d\n\d|\d\n(?:19|20)\d\d[-/.年]"
)
_BREAK_CONTEXT_CHARACTERS = 24
_HEADING = re.compile(r"\w{1,8}[:：]|\d{1,2}[.、)）]\D")


class TextVariant(NamedTuple):
    """A repaired `text`, and the offset in the original of each of its characters."""

    text: str
    offsets: Sequence[int]

    def restore_offsets(self, spans: list[Span]) -> list[Span]:
        """Return `spans` of this variant as spans of the original."""
        return [
            replace(s, start=self.offsets[s.start], end=self.offsets[s.end - 1] + 1) for s in spans
        ]


def remove_invisible(text: str) -> TextVariant | None:
    """Return `text` without its zero-width characters, or None if it has none."""
    return _delete_matches(_INVISIBLE, text) if _INVISIBLE.search(text) else None


def repair_ocr_errors(text: str) -> TextVariant | None:
    """Return folded `text` without OCR errors (住 院 号, 2O21年), or None if it has none."""
    repaired = repair_ocr_digits(text)
    if _SPACED_OUT.search(text):
        return _delete_matches(_STRAY_SPACE, repaired)
    return TextVariant(repaired, range(len(text))) if repaired != text else None


def join_wrapped_lines(text: str) -> TextVariant | None:
    """Return `text` without line breaks in mid-sentence (from a PDF), or None if it has none."""
    offsets: list[int] = []
    start, lines = 0, text.splitlines(keepends=True)
    if len(lines) < 2:
        return None
    for line, next_line in pairwise([*lines, " "]):
        content = line.rstrip("\r\n ")
        width = _BREAK_CONTEXT_CHARACTERS
        junction = f"{content[-width:]}\n{next_line[:width].rstrip()}"
        is_continued = (
            content[-1:].isalnum()
            and next_line[0].isalnum()
            and not _HEADING.match(next_line)
            and _PROSE_PUNCTUATION.search(content + next_line)
        ) or _BREAK_IN_IDENTIFIER.search(junction)
        is_wrapped = is_continued and not _BREAK_AFTER_NUMBER.search(junction)
        offsets += range(start, start + len(content if is_wrapped else line))
        start += len(line)
    return TextVariant("".join(text[i] for i in offsets), offsets) if len(offsets) < start else None


def repair_ocr_digits(text: str) -> str:
    """Return `text` with the letters O, l and I inside numbers as 0 and 1.

    Banker's numerals become plain ones, and the 曰 of a date becomes 日.
    """
    if _VARIANT_DATE_CHARACTER.search(text):
        text = _VARIANT_DATE.sub(lambda match: match[0].translate(_PLAIN_FORMS), text)
    if not _OCR_NUMBER_HINT.search(text):
        return text
    return _OCR_NUMBER.sub(lambda match: match[0].translate(_LETTERS_TO_DIGITS), text)


def _delete_matches(pattern: re.Pattern[str], text: str) -> TextVariant:
    """`pattern` must match single characters."""
    deleted = {match.start() for match in pattern.finditer(text)}
    return TextVariant(pattern.sub("", text), [i for i in range(len(text)) if i not in deleted])
