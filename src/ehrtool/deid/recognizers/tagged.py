"""Recognizer of people, places and organisations, by the tagger.

The tagger also finds the dates and numbers that lack the format or cue of any rule.
"""

import re
from collections.abc import Iterator, Sequence
from functools import partial

from ehrtool.deid.lexicon import CUE_WORDS, HAN, build_alternation
from ehrtool.deid.recognizers import REPLACEMENT_THRESHOLD, VETO_FACTOR
from ehrtool.deid.recognizers.dates import is_day, may_be_quantity
from ehrtool.deid.tagger.network import Tagger
from ehrtool.deid.words import has_surname, is_in_clinical_term, is_surname, is_term_prefix
from ehrtool.record import Span

_CONTENT = re.compile(r"(?s)[^\W_](?:.*[^\W_])?(?:[*×]+|(?<=\(..)\)|(?<=\(...)\))?")
_FORMATS = {
    "name": re.compile(rf"[{HAN}]|(?<![A-Za-z])[A-Z][a-z]|[A-Za-z]{{2}} [A-Za-z]"),
    "phone": re.compile(r"(?:[\d〇零幺一二三四五六七八九]\D?){4}"),
    "record_no": re.compile(r"(?<![A-Za-z\d])[A-Z-]*(?:[\d〇零幺一二三四五六七八九]\D?){3}"),
    "account": re.compile(r"(?<![A-Za-z\d])(?!rs\d)\w{3}"),
    "email": re.compile("(?i)@|at|艾特"),
    "url": re.compile("[a-z][.。点][a-z]"),
    "age_over_89": re.compile(r"(?<!\d)(?:9\d|1[01]\d)(?!\d)|九十|百"),
}
_TITLE = build_alternation([*CUE_WORDS["after title"], *"姐哥叔伯婶姨嫂老总工氏姓家某"])
# In text with a space after every character, a space is no word boundary.
_WORD_END = re.compile(rf"(?<! [{HAN}] ).(?! ?[{HAN}])")
_CUED_CHARACTER = re.compile(
    rf"(?<=[姓老小阿]).|(?<=Dr\.).|.(?:[、和与].)?(?:[两二]位|副)? ?{_TITLE}"
)
_IN_NUMBER = re.compile(r"(?<=\d)[./]?\d|(?<=\d[./])\d")
# A vertebra, nerve root or stage, as in L4/5.
_AFTER_LEVEL_LETTER = re.compile(r"(?<=[CTLS])(?<![A-Za-z].)|[CTLS]\d")
_BIOMARKER = re.compile(r"(?:CA|CYFRA|CD|CK|IL|HPV|KI|Ki)-? ?\d{1,3}(?!\d)")
_GENERIC_PLACE = re.compile(r".*环境|(?:儿子?|女儿|[父母]亲?|父母|亲戚|朋友|邻居)家")
_DECIMAL = re.compile(r"\d{1,4}\.\d{1,3}")
_PLACE_FORMAT = re.compile(r"\w\W*\w")
# A probability is raised to this power to give a score, so that one threshold serves all kinds.
_NUMBER_EXPONENT, _DOUBTFUL_NAME_EXPONENT = 1.5, 8.0
PLACE_KINDS = ("address", "hospital", "employer")


class TaggerRecognizer:
    """A `Recognizer` that runs `tagger`. Unless `with_candidates`, it omits unlikely spans.

    It tags the folded `texts` in one batch in advance, which is faster if they are short.
    """

    def __init__(self, tagger: Tagger, texts: Sequence[str], with_candidates: bool) -> None:
        self._find_spans = partial(tagger.find_spans, with_unlikely=with_candidates)
        self._spans_by_text = dict(zip(texts, self._find_spans(texts), strict=True))

    def __call__(self, text: str) -> Iterator[Span]:
        spans = self._spans_by_text.get(text)
        for span in self._find_spans([text])[0] if spans is None else spans:
            start = _skip_clinical_term(text, span) if span.label in PLACE_KINDS else span.start
            if content := _CONTENT.search(text, start, span.end):
                score = (span.confidence or 0) ** _get_exponent(content[0], span.label)
                if score >= REPLACEMENT_THRESHOLD and _is_vetoed(text, *content.span(), span.label):
                    score *= VETO_FACTOR
                yield Span(*content.span(), span.label, score)


def _skip_clinical_term(text: str, span: Span) -> int:
    """Return the start of `span`, moved past a clinical term that begins before it."""
    ends = range(span.end, span.start, -1) if span.start else ()
    return next((end for end in ends if is_in_clinical_term(text, span.start - 1, end)), span.start)


def _get_exponent(mention: str, kind: str) -> float:
    if kind != "name":
        return 1 if kind in PLACE_KINDS else _NUMBER_EXPONENT
    # Two characters without a surname are more often a brand, or a drug's shortened name.
    is_short = len(mention) < 3 or mention[0] == "小"
    is_doubtful = is_term_prefix(mention) or (
        is_short and not has_surname(mention) and len({*mention}) > 1
    )
    return _DOUBTFUL_NAME_EXPONENT if is_doubtful else 1


def _is_vetoed(text: str, start: int, end: int, kind: str) -> bool:
    """Return whether a span lacks the format of its `kind`, or is a clinical term or quantity."""
    if kind == "date":
        is_whole = is_day(text[start:end]) and not any(
            _IN_NUMBER.match(text, i) for i in (start, end)
        )
        is_level = _AFTER_LEVEL_LETTER.match(text, start)
        return bool(not is_whole or is_level or may_be_quantity(text, start, end))
    if kind == "name" and end - start == 1:
        is_alone = is_surname(text[start]) and _WORD_END.match(text, start)
        if not (is_alone or _CUED_CHARACTER.match(text, start)):
            return True
    if kind in ("record_no", "account") and _BIOMARKER.match(text, start):
        return True
    if _DECIMAL.fullmatch(text, start, end) or _GENERIC_PLACE.fullmatch(text, start, end):
        return True
    has_format = _FORMATS.get(kind, _PLACE_FORMAT).search(text, start, end)
    return not has_format or is_in_clinical_term(text, start, end)
