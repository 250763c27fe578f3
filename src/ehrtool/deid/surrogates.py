"""Realistic surrogates for identifiers, and typed placeholders."""

import hashlib
import re
from collections.abc import Iterable, Sequence
from functools import reduce
from string import ascii_lowercase, ascii_uppercase, digits

from ehrtool.deid.date_shifting import shift_dates
from ehrtool.deid.lexicon import LabelledTerms, fold_text
from ehrtool.deid.recognizers.dates import find_months
from ehrtool.record import Edit, Record, Span, flatten_spans

PLACEHOLDERS = {
    "name": "〔姓名〕",
    "id_card": "〔证件号〕",
    "phone": "〔电话〕",
    "email": "〔邮箱〕",
    "url": "〔网址〕",
    "record_no": "〔编号〕",
    "account": "〔账号〕",
    "address": "〔地址〕",
    "hospital": "〔医院〕",
    "employer": "〔单位〕",
    "date": "〔日期〕",
    "age_over_89": "〔高龄〕",
}
_SURNAMES = (
    "王李张刘陈杨赵吴周徐孙朱胡郭何林罗郑梁谢宋唐许韩冯邓曹彭曾肖董袁潘蒋蔡杜程魏吕丁沈姚卢姜崔谭"
)
_GIVEN_CHARACTERS = (
    "伟敏静丽强磊军洋勇艳杰娟涛明超秀霞平刚英华文辉玲建国志宇欣怡晓琳俊峰雅慧鹏瑞婷浩凯佳宁晨思嘉"
)
_PLACE_CHARACTERS = "安平宁康泰和兴昌瑞祥清澄云岚松柏枫桐溪川泽源岭峰景锦嘉永"
_LATIN_NAMES = (
    *("Lan", "Wen", "Qiao", "Shen", "Ning", "Tao"),
    *("Yun", "Rui", "Kang", "Mei", "Luo", "Han"),
)
_PLACE_SUFFIX = re.compile(
    r"(?:医院|卫生院|卫生室|保健院|护理院|养老院|诊所|中心|药房|药店|公司|集团|银行|大学|学院|[中小]学|学校|幼儿园"
    r"|合作社|小区|街道|社区|大道|[厂矿局店市县区镇乡村路街巷])$"
)
_BIRTH_YEAR = re.compile(r"\d{4}|年|一[八九]|民国")
_DEFAULT_SUFFIXES = {"hospital": "医院", "employer": "公司", "address": "市"}
# A shift of about whole months would leave the day of the month unchanged.
_SHIFTS_IN_DAYS = [-days for days in range(35, 331) if 4 < days % 30.44 < 26]
_ALPHABETS = {c: pool for pool in (ascii_lowercase, ascii_uppercase) for c in pool}
_MAX_ATTEMPTS = 40
_MAX_CHARACTERS = 64
_FULLWIDTH_DIGITS = "０１２３４５６７８９"


class _HashRandom:
    """A generator that is determined by `key` and `topic`. `random.Random` is slow to seed."""

    def __init__(self, key: bytes, topic: str) -> None:
        seed = key + topic.encode(errors="replace")
        self._state = int.from_bytes(hashlib.shake_256(seed).digest(_MAX_CHARACTERS + 16))

    def choose_item[T](self, pool: Sequence[T]) -> T:
        self._state, index = divmod(self._state, len(pool))
        return pool[index]

    def choose_integer(self, low: int, high: int) -> int:
        return self.choose_item(range(low, high + 1))

    def sample_items(self, pool: Iterable[str], count: int) -> list[str]:
        items = list(pool)
        count = min(count, len(items))
        return [items.pop(self.choose_item(range(len(items)))) for _ in range(count)]


def generate_surrogates(
    record: Record, identifiers: Sequence[Span], key: bytes, assigned: dict[str, str] | None = None
) -> list[Edit]:
    """Return the edits that replace `identifiers` in `record` with surrogates.

    A surrogate depends only on `key` and the original, unless it would contain another identifier
    of the record: then it is drawn again. `assigned` has the surrogate of each original from
    earlier parts of the same document, and receives the new ones.
    """
    if any(span.label == "date" for span in identifiers):
        # An unshifted month would break the order of events, and reveal the shift.
        identifiers = flatten_spans([*identifiers, *find_months(fold_text(record.text))])
    mentions = ["".join(record.mention(span).splitlines()) for span in identifiers]
    originals = list(map(fold_text, mentions))
    # A two-digit bed number occurs by chance in dates and numbers, where it reveals nothing.
    distinctive = (text for text in originals if 1 + text.isdigit() < len(text) <= _MAX_CHARACTERS)
    forbidden = LabelledTerms(dict.fromkeys(distinctive, "identifier"))

    pairs = zip(identifiers, originals, strict=True)
    # Each occurrence is shifted separately, as a bare day takes its month from the previous date.
    dates = [original for span, original in pairs if span.label == "date"]
    rng = _HashRandom(key, "offset")
    # A patient's records share one shift, so it cannot be drawn again for one of them.
    for _ in range(1 if record.patient else _MAX_ATTEMPTS):
        shifted_dates = shift_dates(dates, rng.choose_item(_SHIFTS_IN_DAYS))
        if not any(any(forbidden.find_spans(text)) for text in shifted_dates):
            break
    remaining_dates = iter(shifted_dates)
    surrogates = {} if assigned is None else assigned
    labels = {original: span.label for span, original in zip(identifiers, originals, strict=True)}
    # A patient's surrogate may not depend on which other names the record has.
    is_whole_scope = assigned is not None or not record.patient
    full_names = {
        name[-2:]: name
        for name, label in labels.items()
        if label == "name" and len(name) in (3, 4) and is_whole_scope and not name.isascii()
    }

    # Recursion would make a reference cycle, which keeps each batch's tables in memory.
    def draw_surrogate(label: str, original: str) -> str:
        if original not in surrogates:
            surrogates[original] = _choose_surrogate(label, original, key, forbidden)
        return surrogates[original]

    def assign_surrogate(label: str, original: str) -> str:
        full_name = full_names.get(original)
        if full_name and (given_name := draw_surrogate(label, full_name)[-2:]).isalpha():
            surrogates.setdefault(original, given_name)
        return draw_surrogate(label, original)

    edits = []
    for span, mention, original in zip(identifiers, mentions, originals, strict=True):
        is_date = span.label == "date"
        surrogate = next(remaining_dates) if is_date else assign_surrogate(span.label, original)
        edits.append(Edit(span.start, span.end, _restore_forms(surrogate, mention)))
    return edits


def _choose_surrogate(label: str, original: str, key: bytes, forbidden: LabelledTerms) -> str:
    """Return a surrogate that differs from `original` and contains no `forbidden` term."""
    for attempt in range(_MAX_ATTEMPTS):
        rng = _HashRandom(key, f"{attempt} {original.replace(' ', '')}")
        if label == "name":
            surrogate = _generate_name(original[:_MAX_CHARACTERS], rng, key, attempt)
        else:
            surrogate = _generate_value(label, original[:_MAX_CHARACTERS], rng)
        if surrogate != original and not any(forbidden.find_spans(surrogate)):
            return surrogate
    return PLACEHOLDERS[label]


def _generate_value(label: str, original: str, rng: _HashRandom) -> str:
    match label:
        case "hospital" | "employer" | "address" if not original.isdecimal():
            return _generate_place(label, original, rng)
        case "age_over_89" if _BIRTH_YEAR.search(original):
            return "九十多年前"
        case "age_over_89":
            return "九旬以上" if original.endswith("岁") else "90+"
        case "email":
            return f"{_replace_characters('mailbox00', rng)}@example.net"
        case "url":
            return f"https://example.net/{_replace_characters('page00', rng)}"
        case "id_card" if len(original) >= 18:
            # No region has the code 99, so the number belongs to nobody.
            ranges = (1950, 1999), (1, 12), (1, 28), (1000, 9999), (1000, 9999)
            year, month, day, region, serial = (rng.choose_integer(*bounds) for bounds in ranges)
            return f"99{region}{year}{month:02}{day:02}{serial}"
        case "phone" if len(number := re.sub("[ ()+.-]", "", original)) >= 11:
            prefix = "0" if number[0] == "0" != number[1] else "1"
            return prefix + rng.choose_item("3589") + _replace_characters(number[-9:], rng, digits)
    return _replace_characters(original, rng)


def _generate_name(original: str, rng: _HashRandom, key: bytes, attempt: int) -> str:
    if original.isascii():
        unused_names = [part for part in _LATIN_NAMES if part not in original]
        return " ".join(rng.sample_items(unused_names or _LATIN_NAMES, 2))
    name = original.replace(" ", "")
    prefix = name[0] if len(name) == 2 and name[0] in "小老阿" else ""
    name = name.removeprefix(prefix)
    # Keyed by the surname alone, so that 王某, 老王 and 王建国 still share one.
    surname_rng = _HashRandom(key, f"surname {name[0]} {attempt}")
    surname = surname_rng.choose_item(_SURNAMES.replace(name[0], ""))
    if surname in name:
        surname = rng.choose_item(_exclude_characters(_SURNAMES, name))
    given = rng.sample_items(_exclude_characters(_GIVEN_CHARACTERS, name), min(len(name) - 1, 2))
    is_masked = len(name) > 1 and not name[1:].strip("某xX×*")
    return prefix + surname + ("某" * len(given) if is_masked else "".join(given))


def _generate_place(label: str, original: str, rng: _HashRandom) -> str:
    pool = _exclude_characters(_PLACE_CHARACTERS, original) * 2
    stem, street = ("".join(rng.sample_items(pool, 2)) for _ in range(2))
    if label == "address" and re.search(r"\d", original):
        return f"{stem}区{street}路{rng.choose_integer(1, 399)}号"
    suffix = _PLACE_SUFFIX.search(original)
    return stem + (suffix[0] if suffix else _DEFAULT_SUFFIXES[label])


def _replace_characters(original: str, rng: _HashRandom, alphabet: str = "") -> str:
    """Return `original` with every letter and digit changed, within `alphabet` if it is given."""
    characters = []
    for character in original:
        if alphabet or character not in "-_./ ()":
            default_pool = _PLACE_CHARACTERS if character.isalpha() else digits
            pool = alphabet or _ALPHABETS.get(character, default_pool)
            character = rng.choose_item(pool.replace(character, ""))
        characters.append(character)
    return "".join(characters)


def _restore_forms(text: str, template: str) -> str:
    """Return folded `text` with the fullwidth and traditional forms that `template` uses."""
    forms = dict(zip(fold_text(template), template, strict=True))
    if any(character in _FULLWIDTH_DIGITS for character in template):
        forms |= zip(digits, _FULLWIDTH_DIGITS, strict=True)
    return text.translate(str.maketrans(forms))


def _exclude_characters(pool: str, text: str) -> str:
    """Return `pool` without the characters of `text`, or all of `pool` if none would remain."""
    return reduce(lambda remaining, character: remaining.replace(character, ""), text, pool) or pool
