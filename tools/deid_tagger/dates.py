"""Random dates, ages and numbers, in the forms that notes use."""

import random
import re

from ehrtool.deid.recognizers.dates import ENGLISH_MONTHS, HAN_DIGITS, HOLIDAYS

_FULL_FORMATS = ("{y}年{m}月{d}日", "{y}-{m:02}-{d:02}", "{y}.{m}.{d}", "{y}/{m}/{d}", "{m}月{d}日")
_SHORT_FORMATS = (
    *("{m}.{d}", "{m}-{d}", "{m}/{d}") * 4,
    *("{d}号", "{d}号", "{d}日", "{d}日", "{D}号", "{D}日", "{M}月{D}", "{M}月{D}号", "{m}月{d}号"),
    *("{m:02}{d:02}", "{m:02}-{d:02}", "{d}/{m}", "{m}·{d}", "{m}.{d}日", "{y2:02}{m:02}{d:02}"),
    *("{lunar}", "{M}月{lunar}", "上月{D}", "本月{d}号", "{holiday}", "{holiday}", "{english} {d}"),
)
_MONTH_FORMATS = (
    "{y}年{m}月",
    "{y}.{m}",
    "{y}-{m:02}",
    "{y}年",
    "{m}月",
    "{d}天前",
    "今日",
    "{d}天后",
)


def spell_number(value: int) -> str:
    """Return `value`, from 1 to 99, in Han numerals."""
    tens, ones = divmod(value, 10)
    return HAN_DIGITS[tens].strip("〇一") + "十" * bool(tens) + HAN_DIGITS[ones].strip("〇")


def sample_date(rng: random.Random) -> tuple[str, str]:
    """Return a date and its kind, which is plain if it specifies no day."""
    year, month, day = rng.randint(1995, 2030), rng.randint(1, 12), rng.randint(1, 31)
    (formats,) = rng.choices([_FULL_FORMATS, _SHORT_FORMATS, _MONTH_FORMATS], [2, 7, 1.5])
    text = rng.choice(formats).format(
        y=year,
        y2=year % 100,
        m=month,
        d=day,
        M=spell_number(month),
        D=spell_number(day),
        lunar=("初" * (day < 11) + spell_number(day)).replace("二十", "廿", day > 20),
        holiday=rng.choice(list(HOLIDAYS)),
        english=ENGLISH_MONTHS[month - 1][:3],
    )
    return text, "plain" if formats is _MONTH_FORMATS else "date"


def sample_quantity(rng: random.Random, separators: str = "..../-") -> str:
    """Return a decimal, a fraction or a range that would also be a valid month and day."""
    first, separator = rng.randint(1, 12), rng.choice(separators)
    return f"{first}{separator}{rng.randint(1 if separator == '.' else first + 1, 31)}"


def resample_age(original: str, rng: random.Random) -> tuple[str, str]:
    """Return the age `original` with another value, and its kind, which is plain below 90."""
    value = rng.randint(*rng.choice([(90, 99), (90, 99), (30, 89)]))
    text, count = re.subn(r"(?<!\d)\d{2,3}(?!\d)", str(value), original, count=1)
    if not count:
        text, count = re.subn("^九十[一二三四五六七八九]?", spell_number(value), original)
    return text, "plain" if count and value < 90 else "age_over_89"


def resample_digits(text: str, rng: random.Random) -> str:
    """Return `text` with random digits, except the first of each number."""
    return re.sub(r"(?<=\d)\d", lambda _: rng.choice("0123456789"), text)
