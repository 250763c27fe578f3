"""Identifiers in a record's metadata.

The values are de-identified as a continuation of the record's text. So a name in either is
replaced in both, by the same surrogate, and all dates share one shift.
"""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import lru_cache

from ehrtool.deid.detection import add_repeats, collect_repeatable_terms, detect_in_context
from ehrtool.deid.lexicon import NAME_WORDS, LabelledTerms, fold_text
from ehrtool.deid.recognizers.headings import classify_heading, is_valid_value
from ehrtool.deid.words import is_person_word, is_plausible_name
from ehrtool.record import Edit, Record, Span, flatten_spans

# No identifier extends across it.
VALUE_SEPARATOR = "\n。\n"
# These take precedence over the headings of tables in text, which leave doubtful values alone.
_KEY_KINDS = {
    "clinical": r"(?!.*(?:[师号址]|医[生院]|机构|单位|姓名|签|电话|手机|日期|时间|[人者员]$"
    r"|date|time|doctor))"
    r".*(?:诊断|疾病|症状|证型|过敏|药|icd|diag|disease|费|金额|cost|fee|price|amount|计数"
    r"|结果|[数测]值|[剂载尿用]量|血小板|细胞|[dr]na$|result|dose).*"
    r"|(?:department|ward|operation|surgery|procedure|lab|section)name",
    "date": r".*(?:时间|time|时刻)|[a-z]{0,4}(?:rq|sj)",
    "id_card": r".*(?:身份证|身分证|证件号|护照|passport|ssn).*",
    "phone": r".*(?:电话|手机|传真|fax|phone)(?:号码?|number)?\d*",
    "record_no": r".*(?:[^序型]号码?|卡|(?<![a-z])id)|.*(?:邮编|邮政编码|zip|postcode)",
    "name": r"姓|名|姓氏|曾用名|昵称",
}
_KEY_KIND = re.compile("|".join(f"(?P<{k}>{p})" for k, p in _KEY_KINDS.items()), re.IGNORECASE)
WHOLE_VALUE_KINDS = (
    "name",
    "id_card",
    "phone",
    "record_no",
    "account",
    "address",
    "hospital",
    "employer",
)
_NUMBER_SUFFIX = re.compile(r"(?:[ _.-](?i:id|no\.?)|(?<=[a-z])(?:I[dD]|No))$")
_CUES = {"date": "日期", "birth": "出生日期", "age_over_89": "年龄"}
_EMPTY_VALUE = re.compile(r"(?i)[\W_]*(?:[无是否有0]|暂无|n/?a|null|none|nan|true|false)?[\W_]*")
_LIST_ITEM = re.compile(r"[^\s,;、/|](?:[^,;、/|\n]*[^\s,;、/|])?")
_LONG_NUMBER = re.compile(r"(?<![\d.])[A-Za-z]{0,6}\d{5,}[A-Za-z\d]*+(?!\.\d)")
_COMPACT_DATE = re.compile(r"((?:19|20)\d\d(?:0[1-9]|1[0-2])(?:0[1-9]|[12]\d|3[01]))\d{0,6}")
_MAX_CACHED_VALUES = 4096


class MetadataDetector:
    """Finds identifiers in metadata, by their keys and with `detector`. `keep` is as there."""

    def __init__(self, detector: Callable[[str], list[Span]], keep: LabelledTerms) -> None:
        self._detector, self._keep = detector, keep
        # Departments, dates and the like repeat in most rows.
        self.find_in_value = lru_cache(_MAX_CACHED_VALUES)(self._find_in_value)

    def append_metadata(self, record: Record, spans: list[Span]) -> tuple[Record, list[Span]]:
        """Return `record` with its metadata after its text, and `spans` with their identifiers."""
        metadata_spans = [
            Span(offset + span.start, offset + span.end, span.label)
            for key, value, offset in _locate_values(record)
            for span in self.find_in_value(key, value)
        ]
        text = VALUE_SEPARATOR.join([record.text, *record.metadata.values()])
        spans = [*spans, *metadata_spans]
        terms = collect_repeatable_terms(text, spans)
        return replace(record, text=text), add_repeats(text, spans, terms, self._keep)

    def _find_in_value(self, key: str, value: str) -> Sequence[Span]:
        key, value = fold_text(key), fold_text(value)
        if _EMPTY_VALUE.fullmatch(value):
            return ()
        kind = classify_key(key)
        # 单位 is an employer, or a unit of measurement.
        if kind in WHOLE_VALUE_KINDS and (key != "单位" or is_valid_value(value, key, kind)):
            return [
                Span(*item.span(), kind)
                for item in _LIST_ITEM.finditer(value)
                if not self._is_exempt(item[0])
            ]
        if kind == "date" and (date := _COMPACT_DATE.fullmatch(value)):
            return [Span(*date.span(1), "date")]
        spans = detect_in_context(self._detector, f"{_CUES.get(kind, key)}:", value)
        return spans if kind == "clinical" else self._add_uncued(value, kind, spans)

    def _add_uncued(self, value: str, kind: str, spans: list[Span]) -> Sequence[Span]:
        """Return `spans`, and the bare name or the long numbers that `value` has outside them."""
        name = value.strip()
        if not (spans or kind) and is_plausible_name(name):
            return [] if self._is_exempt(name) else [Span(0, len(value), "name")]
        numbers = (Span(*number.span(), "record_no") for number in _LONG_NUMBER.finditer(value))
        uncovered = [n for n in numbers if all(s.end <= n.start or n.end <= s.start for s in spans)]
        return flatten_spans([*spans, *uncovered])

    def _is_exempt(self, value: str) -> bool:
        is_kept = any(s.end - s.start == len(value) for s in self._keep.find_spans(value))
        return is_kept or value in NAME_WORDS["blank"] or is_person_word(value)


def edit_metadata(record: Record, edits: Sequence[Edit]) -> dict[str, str]:
    """Return the metadata of `record` after `edits`, whose offsets are `append_metadata`'s."""
    metadata = {}
    for key, value, offset in _locate_values(record):
        value_edits = (
            Edit(edit.start - offset, edit.end - offset, edit.text)
            for edit in edits
            if offset <= edit.start < offset + len(value)
        )
        metadata[key] = Record(key, value).edited(value_edits).text
    return metadata


def _locate_values(record: Record) -> Iterator[tuple[str, str, int]]:
    """Yield each key and value of the metadata, and the value's offset after the record's text."""
    offset = len(record.text)
    for key, value in record.metadata.items():
        yield key, value, offset + len(VALUE_SEPARATOR)
        offset += len(VALUE_SEPARATOR) + len(value)


def classify_key(key: str) -> str:
    """Return the kind of the values under the folded `key`, or "" if it is unknown."""
    key = re.sub(r"\(.*\)|[\s_.:*-]", "", _NUMBER_SUFFIX.sub("编号", key))
    kind = classify_heading(key)
    if kind != "birth" and (match := _KEY_KIND.fullmatch(key)):
        return match.lastgroup or ""
    return kind or ""
