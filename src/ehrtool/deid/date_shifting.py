"""Date shifting that preserves each date's format."""

from datetime import date, timedelta

from ehrtool.deid.recognizers.dates import (
    DATE_PATTERNS,
    ENGLISH_MONTHS,
    HAN_DIGITS,
    HOLIDAYS,
    MINGUO_OFFSET,
)
from ehrtool.deid.text_variants import repair_ocr_digits

# These stand in for a year that no date of the record gives, and for a missing day.
_DEFAULT_YEAR, _DEFAULT_DAY = 2021, 15
_HALF_MONTH_DAYS = 15
_LUNAR_MONTHS = {"正": 1, "元": 1, "冬": 11, "腊": 12}
_TO_ASCII_DIGITS = str.maketrans(HAN_DIGITS + "零○O", "0123456789000")


def shift_dates(dates: list[str], days: int) -> list[str]:
    """Return a record's folded `dates`, each shifted by `days`.

    A date without a year or month inherits it from the previous date.
    """
    dates = list(map(repair_ocr_digits, dates))
    matches = [next(filter(None, (p.fullmatch(d) for p in DATE_PATTERNS)), None) for d in dates]
    years = (_parse_field(m["y"]) for m in matches if m and m.groupdict().get("y"))
    months = (_parse_field(m["m"]) for m in matches if m and m.groupdict().get("m"))
    month_start = date(_expand_year(next(years, _DEFAULT_YEAR)), next(months, 1), 1)
    previous_day = 0
    shifted_dates = []
    for text, match in zip(dates, matches, strict=True):
        parts = {k: v for k, v in match.groupdict().items() if v and k in "ymd"} if match else {}
        values = {"y": month_start.year, "m": month_start.month, "d": _DEFAULT_DAY}
        values |= {key: _parse_field(value) for key, value in parts.items()}
        holiday = match.groupdict().get("holiday") if match else None
        if holiday:
            values["m"], values["d"] = HOLIDAYS[holiday]
        # Adding the day to the first of the month accepts an invalid date such as 30 February.
        month_start = date(_expand_year(values["y"]), values["m"], 1)
        if (
            text[0].isdecimal()
            and parts.keys() == {"d"}
            and previous_day - values["d"] > _HALF_MONTH_DAYS
        ):
            # After 3月28日, 2号 is in April.
            month_start = (month_start + timedelta(31)).replace(day=1)
        previous_day = values["d"] if "d" in parts else 0
        new_date = month_start + timedelta(values["d"] - 1 + days)
        if not match or parts.keys() <= {"y"}:
            year = f"{new_date.year}年" if parts else ""
            shifted_dates.append(f"{year}{new_date.month}月{new_date.day}日")
            continue
        numbers = [parts[key] for key in "md" if key in parts]
        is_fixed_width = {*"月日号"}.isdisjoint(text) and all(len(n) == 2 for n in numbers)
        is_padded = is_fixed_width or any(n[0] == "0" for n in numbers)
        for key in sorted(parts, key=match.start, reverse=True):
            value = {"y": new_date.year, "m": new_date.month, "d": new_date.day}[key]
            field = _format_field(value, parts[key], is_padded)
            text = text[: match.start(key)] + field + text[match.end(key) :]
        shifted_dates.append(text)
    return shifted_dates


def list_year_spellings(year: int) -> set[str]:
    """Return the spellings of `year`, such as 1929, 一九二九, 民国18 and 民国十八."""
    han_year = _format_field(year, "一九二九")
    spellings = {str(year), han_year, han_year.replace("〇", "零")}
    if year > MINGUO_OFFSET:
        spellings |= {"民国" + _format_field(year - MINGUO_OFFSET, template) for template in "1一"}
    return spellings


def _expand_year(year: int) -> int:
    """Return the Gregorian year for a two-digit, Minguo or full `year`."""
    if 99 < year < 200:
        return year + MINGUO_OFFSET
    return year if year > 99 else year + (2000 if year < 50 else 1900)


def _parse_field(text: str) -> int:
    """Return the value of a year, month or day in digits, Han numerals or English."""
    if text.isdecimal():
        return int(text)
    text = text.replace(" ", "").removeprefix("初").replace("廿", "二十")
    for number, month in enumerate(ENGLISH_MONTHS, 1):
        if month.startswith(text.title()):
            return number
    if "十" in text:
        tens, _, ones = text.partition("十")
        return _parse_field(tens or "1") * 10 + _parse_field(ones or "0")
    return _LUNAR_MONTHS.get(text) or int(text.translate(_TO_ASCII_DIGITS))


def _format_field(value: int, template: str, is_padded: bool = False) -> str:
    """Return the year, month or day `value` in the notation of `template`."""
    template = template.replace(" ", "")
    if value > 99:
        year = str(value - MINGUO_OFFSET) if len(template) == 3 else str(value)[-len(template) :]
        return year if template.isdecimal() else "".join(HAN_DIGITS[int(digit)] for digit in year)
    if template.isdecimal():
        return f"{value:02}" if is_padded else str(value)
    if template.isascii():
        return ENGLISH_MONTHS[value - 1][: 3 if len(template) == 3 else None]
    tens, ones = divmod(value, 10)
    lunar_prefix = "初" if template[0] == "初" and value <= 10 else ""
    tens_text = HAN_DIGITS[tens].strip("〇一") + "十" * bool(tens)
    return lunar_prefix + tens_text + HAN_DIGITS[ones].strip("〇")
