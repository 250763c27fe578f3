"""Recognizer of dates that specify a day. The groups y, m and d capture a date's fields."""

import re
from collections.abc import Iterable, Iterator

from ehrtool.deid.lexicon import build_alternation
from ehrtool.deid.recognizers import RULE_SCORE
from ehrtool.record import Span

HAN_DIGITS = "〇一二三四五六七八九"
_MONTH = r"(?P<m>1[0-2]|0?[1-9])"
_DAY = r"(?P<d>3[01]|[12]\d|0?[1-9])"
_YEAR = r"(?P<y>(?:19|20)\d\d)"
# Taiwan's Minguo calendar counts years from 1912.
MINGUO_OFFSET, _MINGUO_YEAR = 1911, r"1[01]\d"
_ANY_YEAR = (
    rf"(?P<y>(?:1 ?9|2 ?0) ?\d ?\d|{_MINGUO_YEAR}|[一二][{HAN_DIGITS}零○O0]{{3}}|\d\d"
    rf"|[{HAN_DIGITS}零]{{2}})"
)
_ANY_MONTH = r"(?P<m>1 ?[0-2]|(?:0 ?)?[1-9]|十[一二]?|[一二三四五六七八九正元腊冬])"
_HAN_DAY = "初[一二三四五六七八九十]|三十一?|(?:二?十|廿)[一二三四五六七八九]?"
_ANY_DAY = rf"(?P<d>3 ?[01]|[12] ?\d|(?:0 ?)?[1-9]|{_HAN_DAY}|[一二三四五六七八九])"
ENGLISH_MONTHS = (
    *("January", "February", "March", "April", "May", "June", "July", "August"),
    *("September", "October", "November", "December"),
)
_ENGLISH_MONTH = "(?P<m>(?i:{}))".format("|".join(f"{m}|{m[:3]}" for m in ENGLISH_MONTHS))
_NO_UNIT = (
    r"(?![\d%a-zA-Zμ×*^℃°]|[./~-]\d| ?(?:[次天周月年岁个枚片粒支袋分度级期型颗组例克斤米秒点倍"
    r"根针肋椎节段指牙]|小时|毫|厘|公|单位|万|[mcu]?[mgl]\b|mmol))"
)
_DATE_HINT = re.compile(r"\d ?[-/.年月日号]|[一二三四五六七八九十正元腊冬][月日号]|(?:19|20)\d\d")
_FULL_DATES = [
    r"(?=[\d一二三四五六七八九十〇零正元腊冬民])(?<![\d十])"
    rf"(?:(?:民国)?{_ANY_YEAR} ?[年.-] ?)?{_ANY_MONTH} ?月份? ?"
    rf"{_ANY_DAY}(?: ?[日号]|(?<![月 ][一二三四五六七八九]){_NO_UNIT}(?![余多]))",
    rf"{_YEAR}(?<!\d{{5}}) ?[-/.年·_、] ?{_MONTH} ?[-/.·_、] ?{_DAY}(?:(?=\d\d:)|(?!\d))",
    rf"{_YEAR}(?<!\d{{5}}) {_MONTH} {_DAY}{_NO_UNIT}",
    rf"{_YEAR}(?<![\w.]{{5}})(?P<m>0[1-9]|1[0-2])(?P<d>0[1-9]|[12]\d|3[01])(?![\da-zA-Z]|-\d)",
    rf"(?=\d)(?<![\d.]){_MONTH}[-/.]{_DAY}[-/.]{_YEAR}(?!\d)",
    rf"(?=\d)(?<![\d.]){_DAY}[-/.]{_MONTH}[-/.]{_YEAR}(?!\d)",
    rf"(?=[A-Z])\b{_ENGLISH_MONTH}\.? ?{_DAY}(?:st|nd|rd|th)?,? {_YEAR}",
    rf"(?=\d)(?<!\d){_DAY}(?:st|nd|rd|th)?[ -]?{_ENGLISH_MONTH}[ ,.-]{{0,2}}{_YEAR}",
    r"(?P<y>[0-3]\d)(?<![\w./-]{3})(?P<s>[-/.])(?P<m>0[1-9])(?P=s)(?P<d>[0-3]\d)" + _NO_UNIT,
    rf"(?P<y>{_MINGUO_YEAR})(?<![\w./-]{{4}})(?P<s>[/.])(?P<m>0[1-9]|1[0-2])(?P=s)"
    r"(?P<d>0[1-9]|[12]\d|3[01])" + _NO_UNIT,
]
_FULL_DATE_PATTERNS = [re.compile(pattern, re.ASCII) for pattern in _FULL_DATES]
# 3-5 is a dose far more often than a date, so a short date needs a cue.
_SHORT_DATE = re.compile(
    rf"(?=\d)(?<![\w./+-])(?:(?P<y>[0-3]\d)[-/.](?=\d\d?[-/.]\d))?{_MONTH}[-/.]{_DAY}{_NO_UNIT}",
    re.ASCII,
)
_CUE_BEFORE = re.compile(
    r"(?:日期|时间|生日|末次月经|预产期|LMP|EDC|EDD|下次|上次|(?<![大小高低等少多介位对由约当近于持定动制])于|[今去]年|截至|[约定改](?:[在到了好]))"
    r"[:为是 ]{0,2}$|\d{4}[-/.]\d\d?[-/.]\d\d? ?[~至到] ?$"
)
_CUE_AFTER = re.compile(
    r" ?(?:[0-2]?\d:[0-5]\d|[上下中]午|凌晨|[晚早]上|夜间|当天|那天|做的"
    r"|[日号](?![线针丝外染])(?![,。;、)]|$))"
)
_EVENT = re.compile(
    r" ?(?:[入出住]院|复[查诊测]|随访|[就门急]诊|手术|行|查|转[入出科]|开始|起|来|做|抽血|拆线|发病"
    r"|去|取|移植|化疗|放疗|接种|打|拍|停药|加用|改用|回|住|到|确诊|发[热烧]|出现|分娩|剖宫产|穿刺|换药"
    r"|电话|回访|来电|联系|会诊|体检|采样|送检|死亡|去世)"
)
# Words near a number that make it a dose, a score, a ratio or a laboratory value.
_QUANTITY_BEFORE = re.compile(
    r"(?:剂量|用量|浓度|评分|得分|比[例值]|视力|(?:凝血|酶原?|活酶|出血|循环)时间)[^,。;\n\d]{0,4}$"
)
_QUANTITY_NEARBY = re.compile(
    r"淋巴|LN|转移|癌|[阳阴]性|[评得总积]分|量表|比[例值]|视力|[剂加减增用]量|滴定|[组站枚占]|mg"
    r"|镜下|硬化|肌力|杂音|\d[个条根例]|GCS|MMSE|MoCA|NIHSS|(?<!\d)0/\d"
)
_DEVICE_SIZE = re.compile(
    r" ?[号#][^,。;\n\d]{0,8}?(?:[管针线牙齿刀钉镜罩锉丝]|球囊|支架|假体|手套)"
)
_WEAK_CUE_BEFORE = re.compile(r"(?:[自从至]|术后|[入出]院后|随后|此后) ?$")
_LINE_OR_CLAUSE_START = re.compile(r"(?:^|[,。;\n]) *$")
_ENGLISH_SHORT_DATES = [
    re.compile(rf"(?=[A-Z][a-z])\b{_ENGLISH_MONTH}\.? ?{_DAY}(?:st|nd|rd|th)?{_NO_UNIT}", re.ASCII),
    re.compile(
        rf"(?=\d)(?<![\w.]){_DAY}(?:st|nd|rd|th)?[ -]?(?=[A-Z][a-z]){_ENGLISH_MONTH}\b", re.ASCII
    ),
]
# 17号复查. With 日, a small number or a usual cycle length is an interval.
_DAY_OF_EVENT = re.compile(
    rf"(?=\d)(?<![\w.、/#第路街巷弄道楼床挂-])(?:{_DAY}号|(?<=于)(?:1[1-35-9]|2[2-79]|31)日)"
    r"(?= ?(?:[入出住]院|复[查诊测]|随访|[就门急]诊|手术(?![刀室间台衣])|转[入出科院]|开始|起|来|做"
    r"|抽血|拆线|发病|[化放]疗|停药|确诊|发[热烧]|出现|换药|[上下中]午|凌晨|[晚早]上|夜间|当天|那天))",
    re.ASCII,
)
_MAX_MONTH, _MAX_RANGE_WIDTH = 12, 2
_LEFT_CONTEXT_CHARACTERS, _RIGHT_CONTEXT_CHARACTERS = 40, 10
_CLAUSE_START = re.compile(r"(?:^|[,。;、(\n]|患者|已|拟|定|约|约在|在|我|他|她) ?$")
_BARE_DAY = re.compile(f"{_ANY_DAY}[日号]")
_RELATIVE_DAY = re.compile(
    r"(?=[同本当上下次该\d一二三四五六七八九十初廿])"
    rf"(?:[同本当上下次该]个?月|(?<=[日号][至到、和及~(-])|(?<=[周期][一二三四五六天]\()){_ANY_DAY}[日号]"
)
# After 1月19日 in a narrative, 22日 is a date too, unless it is a duration.
_LATER_DAY = re.compile(
    r"月(?P<first>\d\d?)[日号]|[,。;](?P<day>(?P<d>[12]?\d|3[01])[日号])"
    r"(?![后前内来余间为未无不没共一均左以疗\d线针丝床位楼片病,。;、)/])"
)
_DATE_AFTER_NAME = re.compile(
    rf" +(?=\d+\.\d\d?[一-鿿]|[\d/-]+(?![^\r\n。;]))({_SHORT_DATE.pattern})", re.ASCII
)
_HOLIDAY_DAYS = {
    "元旦": (1, 1), "腊八 腊八节": (1, 13), "小年": (1, 28), "除夕 年三十 大年三十": (2, 4),
    "情人节": (2, 14), "元宵 元宵节": (2, 19), "妇女节 三八节": (3, 8), "清明 清明节": (4, 5),
    "五一 五一节 劳动节": (5, 1), "护士节": (5, 12), "六一 儿童节": (6, 1), "端午 端午节": (6, 11),
    "夏至": (6, 21), "建军节": (8, 1), "立秋": (8, 8), "七夕 七夕节": (8, 15), "教师节": (9, 10),
    "中秋 中秋节": (9, 21), "国庆 国庆节": (10, 1), "重阳 重阳节": (10, 16), "双十一": (11, 11),
    "冬至": (12, 22), "平安夜": (12, 24), "圣诞 圣诞节": (12, 25),
}  # fmt: skip
HOLIDAYS = {name: day for names, day in _HOLIDAY_DAYS.items() for name in names.split()}
"""The month and day of each holiday. For one that moves, it is the middle of its range."""
_HOLIDAY = rf"(?P<holiday>{build_alternation(HOLIDAYS)})"
# These are also words, names or seasons.
_AMBIGUOUS_HOLIDAY = (
    "(?:小年|年三十|元宵|清明|五一|六一|夏至|立秋|国庆|重阳|圣诞|冬至)(?!节|[当那][天晚])"
)
_DATED_HOLIDAY = re.compile(
    rf"(?:{_YEAR}年的?|(?!{_AMBIGUOUS_HOLIDAY}))(?:{_HOLIDAY}|(?:大|(?<=\d年))年初[一二三四五六七八九十])"
)
_HOLIDAY_HINT = re.compile(f"{build_alternation(HOLIDAYS)}|年初")
# Only the tagger and headings detect these formats.
_AMBIGUOUS_DATES = (
    rf"{_MONTH}[·、]{_DAY}|{_HOLIDAY}",
    rf"{_DAY}[-/.]{_MONTH}",
    rf"(?:{_ANY_YEAR}[·.])?{_ANY_MONTH}[·.月]{_ANY_DAY}",
    rf"{_DAY}[ -]?{_ENGLISH_MONTH}",
    r"(?P<y>[0-3]\d)?(?P<m>0[1-9]|1[0-2])(?P<d>0[1-9]|[12]\d|3[01])",
    rf"{_MONTH}[-/.]{_DAY}[日号]",
    rf"(?:[同本当上下次该]个?月|大?年)?(?=..)(?P<d>{_HAN_DAY})",
)
# A pattern that contains a key is tried only on a text that matches the key's prefilter.
_PREFILTERS = {
    "月份": re.compile("月"),
    f"[-/.]{_YEAR}": re.compile(r"[-/.](?:19|20)\d\d"),
    _MINGUO_YEAR + ")": re.compile(r"1[01]\d[/.]"),
    _YEAR: re.compile(r"19\d\d|20\d\d"),
    _ENGLISH_MONTH: re.compile("[ADFJMNOSadfjmnos](?i:an|eb|ar|pr|ay|un|ul|ug|ep|ct|ov|ec)"),
}
_YEAR_MONTH = re.compile(rf"{_YEAR}(?<!\d{{5}})[年./-]{_MONTH}(?:(?=月)|{_NO_UNIT})", re.ASCII)
DATE_PATTERNS = (
    *_FULL_DATE_PATTERNS,
    *_ENGLISH_SHORT_DATES,
    _SHORT_DATE,
    _RELATIVE_DAY,
    _BARE_DAY,
    _YEAR_MONTH,
    _DATED_HOLIDAY,
    *map(re.compile, _AMBIGUOUS_DATES),
)
"""The formats that a date can be parsed in, in order of precedence."""
_MAX_NARRATIVE_GAP_DAYS = 14
_UNCUED_SCORE = 0.01
_BARE_NUMBERS = re.compile(r"[\d一二三四五六七八九十]+(?:[-/.]\d\d?)?(?P<unit>[日号])?")
_NO_UNIT_PATTERN = re.compile(_NO_UNIT)
_DURATION_BEFORE = re.compile("(?:[每共近约第隔]|[术药伤产生]后|疗程|持续|连[用续服]|观察|住院)$")
_DURATION_AFTER = re.compile(r"[后前内来余间为未无不没]|.{0,4}[一\d]次")
_QUANTITY_CONTEXT_CHARACTERS = 10


def find_dates(text: str) -> Iterator[Span]:
    """Yield the dates in `text` that specify a day. Spans may overlap."""
    if _HOLIDAY_HINT.search(text):
        yield from _find_matches(_DATED_HOLIDAY, text)
    for pattern in _ENGLISH_SHORT_DATES if _PREFILTERS[_ENGLISH_MONTH].search(text) else ():
        yield from _find_matches(pattern, text)
    if not _DATE_HINT.search(text):
        return
    absent_parts = [part for part, prefilter in _PREFILTERS.items() if not prefilter.search(text)]
    for pattern in _FULL_DATE_PATTERNS:
        if not any(part in pattern.pattern for part in absent_parts):
            yield from _find_matches(pattern, text)
    for match in _SHORT_DATE.finditer(text):
        yield Span(*match.span(), "date", RULE_SCORE if _has_date_cue(match) else _UNCUED_SCORE)
    yield from _find_matches(_RELATIVE_DAY, text)
    yield from _find_matches(_DAY_OF_EVENT, text)
    last_day = 31
    for match in _LATER_DAY.finditer(text) if "月" in text else ():
        if match["first"]:
            last_day = int(match["first"])
        elif last_day < int(match["d"]) <= last_day + _MAX_NARRATIVE_GAP_DAYS:
            last_day = int(match["d"])
            yield Span(*match.span("day"), "date", RULE_SCORE)


def find_dates_after_names(text: str, spans: Iterable[Span]) -> Iterator[Span]:
    """Yield each short date after a name of `spans`, as in a signature: 王芳 5/17."""
    matches = (_DATE_AFTER_NAME.match(text, span.end) for span in spans if span.label == "name")
    return (Span(*match.span(1), "date", RULE_SCORE) for match in matches if match)


def is_day(text: str) -> bool:
    """Return whether `text` is a date that specifies a day, in a format that can be shifted."""
    return any(pattern.fullmatch(text) for pattern in DATE_PATTERNS if pattern is not _YEAR_MONTH)


def may_be_quantity(text: str, start: int, end: int) -> bool:
    """Return whether the short date `text[start:end]` has the unit or context of a quantity."""
    if not (match := _BARE_NUMBERS.fullmatch(text, start, end)):
        return False
    left = re.split("[。;\n]", text[max(0, start - _QUANTITY_CONTEXT_CHARACTERS) : start])[-1]
    right = re.split("[,。;\n]", text[end : end + _RIGHT_CONTEXT_CHARACTERS])[0]
    if match["unit"] == "日":
        return bool(_DURATION_AFTER.match(right) or _DURATION_BEFORE.search(left))
    is_size = _DEVICE_SIZE.match(text, end - bool(match["unit"])) or "牙" in right[:2]
    has_unit = not match["unit"] and not _NO_UNIT_PATTERN.match(text, end)
    has_quantity_word = _QUANTITY_BEFORE.search(left) or _QUANTITY_NEARBY.search(
        f"{left} {right[:3]}"
    )
    return bool(is_size or has_unit or (has_quantity_word and not match["unit"]))


def find_months(text: str) -> Iterator[Span]:
    """Yield each month with a year in `text`. It is no identifier, but is shifted with dates."""
    return _find_matches(_YEAR_MONTH, text)


def _find_matches(pattern: re.Pattern[str], text: str) -> Iterator[Span]:
    return (Span(*match.span(), "date", RULE_SCORE) for match in pattern.finditer(text))


def _has_date_cue(match: re.Match[str]) -> bool:
    """Return whether the format or the context of a short date rules out a quantity."""
    text, (start, end) = match.string, match.span()
    left_context = text[max(0, start - 13) : start]
    is_size = _DEVICE_SIZE.match(text, end) and not _EVENT.match(text, end + 1)
    if not match["y"] and (is_size or _QUANTITY_BEFORE.search(left_context)):
        return False
    is_padded = match["m"][0] == "0" and len(match["d"]) == 2
    is_dotted = match["y"] and match[0].count(".") == 2 and match["y"] > "09"
    has_event = _EVENT.match(text, end) and _CLAUSE_START.search(left_context)
    is_range = "-" in match[0] and text[end : end + 1] == "日" and int(match["m"]) < int(match["d"])
    has_time = _CUE_AFTER.match(text, end) and not is_range
    has_cue = is_padded or is_dotted or has_event or has_time or _CUE_BEFORE.search(left_context)
    return bool(has_cue) or _has_weak_date_cue(match, left_context)


def _has_weak_date_cue(match: re.Match[str], left_context: str) -> bool:
    """Return whether a short date has a weak cue, and its sentence has no word of quantity."""
    text, (start, end) = match.string, match.span()
    month, day = int(match["m"]), int(match["d"])
    has_event, has_cue = _EVENT.match(text, end), _WEAK_CUE_BEFORE.search(left_context)
    if "/" in match[0] and day > _MAX_MONTH:
        is_candidate = bool(has_event or has_cue or _LINE_OR_CLAUSE_START.search(left_context))
    else:
        is_range_or_fraction = "." not in match[0] and 0 < day - month <= _MAX_RANGE_WIDTH
        is_candidate = bool(has_event and has_cue) and not is_range_or_fraction
    if not is_candidate:
        return False
    left = text[max(0, start - _LEFT_CONTEXT_CHARACTERS) : start].rpartition("。")[2]
    right = re.split("[,。;\n]", text[end : end + _RIGHT_CONTEXT_CHARACTERS])[0]
    if has_event and not has_event[0].endswith(("起", "开始")):
        left, right = re.split("[,;\n]", left)[-1], ""
    return not _QUANTITY_NEARBY.search(f"{left} {right}")
