"""Recognizer of numbers, contacts, accounts and ages over 89, by `data/patterns.toml`."""

import re
import tomllib
from collections.abc import Iterator
from datetime import date
from functools import cache

from ehrtool.deid.date_shifting import list_year_spellings
from ehrtool.deid.lexicon import DATA_DIRECTORY, build_alternation
from ehrtool.deid.recognizers import RULE_SCORE
from ehrtool.record import Span

PATTERN_TABLES = tomllib.loads((DATA_DIRECTORY / "patterns.toml").read_text("utf-8"))
# A person born in one of these years is over 89, or will be this year.
_OLD_YEARS = (s for year in range(1890, date.today().year - 89) for s in list_year_spellings(year))
_PARTS = {"old_year": build_alternation(_OLD_YEARS), **PATTERN_TABLES["parts"]}
# A number that runs into a drug's name (5-FU), or a mobile number that runs into a quantity.
_DRUG_WITH_LOCANT = re.compile(
    r"(?i)[ -]?(?:5-?(?:FU|FC|ASA|HT)(?![a-z\d])|5-[氟羟氨单]|6-(?:MP|TG|巯))"
)
_MOBILE_BEFORE_QUANTITY = re.compile(
    r"1[3-9]\d(?:[ -]?\d{4}){2}(?= ?\d{1,3}(?:-[A-Za-z]|\.\d|[天次周岁片粒个%]|小时|m[glL]))"
)
_MAX_DRUG_PREFIX_CHARACTERS = 6


def compile_pattern(pattern: str) -> re.Pattern[str]:
    """Return `pattern` compiled, with each `«name»` expanded from the table `parts`."""
    while "«" in pattern:
        pattern = re.sub("«(.+?)»", lambda match: _PARTS[match[1]], pattern)
    # With re.ASCII, a word boundary also falls between a Han character and a digit.
    return re.compile(pattern, re.ASCII)


@cache
def _compile_rules() -> list[tuple[str, float, re.Pattern[str], re.Pattern[str]]]:
    return [
        (
            rule["kind"],
            rule.get("score", RULE_SCORE),
            compile_pattern(rule.get("hint", "")),
            compile_pattern(rule["pattern"]),
        )
        for rule in PATTERN_TABLES["rules"]
    ]


def find_patterns(text: str) -> Iterator[Span]:
    """Yield the matches in `text` of each rule, with the rule's kind and score."""
    last_hint, hint_match = None, None
    for kind, score, hint, pattern in _compile_rules():
        if hint is not last_hint:
            last_hint, hint_match = hint, hint.search(text)
        if hint_match:
            for match in pattern.finditer(text):
                start, end = match.span(match.lastindex or 0)
                if kind in ("phone", "record_no", "id_card", "account"):
                    end = _find_number_end(text, start, end)
                yield Span(start, end, kind, score)


def _find_number_end(text: str, start: int, end: int) -> int:
    """Return the end of the number at `[start, end)`, without an adjoining drug or quantity."""
    if mobile := _MOBILE_BEFORE_QUANTITY.match(text, start):
        return min(mobile.end(), end)
    offsets = range(max(start + 1, end - _MAX_DRUG_PREFIX_CHARACTERS), end)
    drugs = filter(None, (_DRUG_WITH_LOCANT.match(text, offset) for offset in offsets))
    return next((drug.start() for drug in drugs if drug.end() >= end), end)
