"""Random names, places and organisations, in the forms that notes use."""

import math
import random
import re
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass
from itertools import pairwise

from pypinyin import lazy_pinyin

from deid_tagger.notes import NAMES, PLACES
from deid_tagger.sources import Entry
from deid_tagger.vocabulary import DIVISION_SUFFIX
from ehrtool.deid.lexicon import NAME_CHARACTERS, NAME_WORDS
from ehrtool.deid.tagger.batches import Segments

_POOL_SIZE = 200_000
_NUMERALS = "一二三四五六七八九十"


@dataclass(frozen=True)
class Resources:
    """What the generators draw from. `scores` is from `compute_character_scores`."""

    entries: list[Entry]
    cedict: dict[str, str]
    divisions: list[tuple[str, ...]]
    regions: list[str]
    terms: list[str]
    scores: dict[str, tuple[float, float]]
    english_words: list[str]
    latin_names: dict[str, list[str]]
    japanese_names: dict[str, list[str]]
    notes: list[Segments]
    prose: list[Segments]


def sample_pool(rng: random.Random, weights: Mapping[str, float]) -> list[str]:
    """Return a large sample of the keys of `weights`, which is fast to draw from."""
    return rng.choices(list(weights), list(weights.values()), k=_POOL_SIZE)


class NameGenerator:
    """Generates personal names from `resources`."""

    def __init__(self, resources: Resources, rng: random.Random) -> None:
        self.rng, self.resources = rng, resources
        scores, usual = resources.scores, frozenset("".join(NAMES["given"]))
        surnames = {c: score for c, (score, _) in scores.items() if score}
        given = {c: score for c, (_, score) in scores.items() if score}
        self.known_surnames = {c for c, score in surnames.items() if score > -12}
        # The distributions are flattened, as rare names are the harder ones to tag.
        weights = {c: math.exp(score * 0.6) for c, score in surnames.items()}
        weights |= dict.fromkeys(sorted(NAME_WORDS["compound"]), math.exp(-10.5 * 0.6))
        self.surnames = sample_pool(rng, weights)
        self.given = sample_pool(
            rng, {c: math.exp(s * 0.78 + (c in usual)) for c, s in given.items()}
        )
        frequent = {c for c in usual if given.get(c, -99) > -8.2}
        self.words, self.given_words, self.famous, self.transcribed = [], [], [], []
        self.any_words = []
        kinds = {word: "" for word, _, tag in resources.entries if tag == "nrt"} | resources.cedict
        for word, count, tag in resources.entries:
            has_surname = surnames.get(word[0], -99) > -10
            if len(word) == 2 and word[1] in frequent and tag[0] in "nsaz" and count < 30_000:
                self.words += [word] * has_surname
                self.given_words += [word] * (word[0] in frequent)
            if has_surname and 1 < len(word) < 4 and tag[0] in "nsavt" and 20 < count < 30_000:
                weight = 1 + 3 * (len(word) == 2 and surnames[word[0]] > -7 and count > 300)
                self.any_words += [word] * weight * all(given.get(c, -99) > -10.5 for c in word[1:])
            if tag[:2] == "nr" and len(word) == 3 and has_surname and {*word[1:]} <= usual:
                self.famous.append(word)
        for word, kind in kinds.items():
            if kind in ("", "person") and {*word} <= NAME_CHARACTERS["foreign"] | {"·"}:
                self.transcribed += [part for part in word.split("·") if 1 < len(part) < 7]
            elif kind == "person" and word[0] in surnames and len(word) < 4:
                self.famous += [word] * 3
        self.successors = defaultdict(list)
        for first, second in (pair for word in self.transcribed for pair in pairwise(f"^{word}$")):
            self.successors[first].append(second)

    def generate_like(self, original: str) -> str:
        """Return a name that fits where `original` does."""
        choose, variate = self.rng.choice, self.rng.random()
        if original.isascii():
            return original if original.isupper() else self.generate_latin()
        if len(original) == 1:
            return choose(self.surnames)
        if re.search("[某*xX×]", original) or variate < 0.03:
            mask = choose(["某", "某", "某某", "某某", "*", "**", "XX", "xx", "×", "××"])
            return (
                choose(self.surnames) + mask + choose(self.given) * (len(mask) == 1 > 4 * variate)
            )
        if len(original) == 2 and (original[0] in "老小阿大" or original[0] == original[1]):
            return self.generate_nickname() if variate < 0.8 else self.generate_name()
        if (len(original) > 3 or {*original} <= NAME_CHARACTERS["foreign"]) and variate < 0.6:
            return self.generate_foreign()
        if len(original) == 2 and original[0] not in self.known_surnames and variate < 0.7:
            return self.generate_given()
        return self.generate_name()

    def generate_name(self) -> str:
        """Return a name of any form but a bare surname."""
        choose, variate = self.rng.choice, self.rng.random()
        if variate < 0.06:
            return choose(self.words)
        if variate > 0.95:
            return choose(self.any_words) + choose(self.given) * (variate > 0.985)
        if variate < 0.08:
            return choose(self.words) + choose(self.given)
        if variate < 0.13:
            return choose(self.famous)
        if variate < 0.19:
            return self.generate_given()
        if variate < 0.22:
            return self.generate_nickname()
        if variate < 0.31:
            return self.generate_foreign()
        if variate < 0.33:
            return self.generate_latin()
        if variate < 0.34:
            return choose(self.surnames) + choose(self.surnames) + self.generate_given()
        return choose(self.surnames) + (
            choose(self.given) if variate < 0.55 else self.generate_given()
        )

    def generate_given(self) -> str:
        choose, variate = self.rng.choice, self.rng.random()
        if variate < 0.15:
            return choose(self.given_words)
        if variate > 0.94:
            return choose(self.any_words)[-1] + choose(self.given)
        return choose(self.given) * 2 if variate < 0.2 else choose(self.given) + choose(self.given)

    def generate_nickname(self) -> str:
        surname, given = self.rng.choice(self.surnames), self.rng.choice(self.given)
        return self.rng.choice(
            ["老" + surname, "小" + surname, "小" + given, "阿" + given, given * 2]
        )

    def generate_foreign(self) -> str:
        """Return a minority, transcribed or Japanese name."""
        choose, variate = self.rng.choice, self.rng.random()
        if variate < 0.08:
            names = self.resources.japanese_names
            return choose(names["last_name_pairs"]) + choose(names["first_name_male_pairs"])
        if variate < 0.45:
            parts = [choose(NAMES["minority"]) for _ in range(choose([1, 2, 2]))]
            return choose(["", "·"]).join(
                p + self._generate_transliteration()[-1] * choose([0, 0, 1]) for p in parts
            )
        return choose("·····.").join(
            self._generate_transliteration() for _ in range(choose([1, 1, 1, 2]))
        )

    def generate_latin(self) -> str:
        choose, names = self.rng.choice, self.resources.latin_names
        first, last = choose(names["first_names_female"] + names["first_names_male"]), ""
        if self.rng.random() < 0.5:
            last = choose(names["last_names"])
            return choose(
                [first, first, f"{first} {last}", f"{first} {last}", f"{first[0]}. {last}"]
            )
        last, first = (
            "".join(lazy_pinyin(part)).title()
            for part in (choose(self.surnames), self.generate_given()[: choose([1, 2, 2])])
        )
        name = choose([f"{last} {first}", f"{last} {first}", f"{first} {last}", last + first])
        return choose([name] * 8 + [name.upper(), name.lower()])

    def _generate_transliteration(self) -> str:
        """Return a transcribed name: a listed one, or a sample of their character bigrams."""
        name = "^"
        while name[-1] != "$":
            name += self.rng.choice(self.successors[name[-1]])
        is_usable = 2 < len(name) - 2 < 7 and self.rng.random() < 0.6
        return name[1:-1] if is_usable else self.rng.choice(self.transcribed)


class PlaceGenerator:
    """Generates addresses, hospitals and employers from `resources`."""

    def __init__(self, resources: Resources, names: NameGenerator, rng: random.Random) -> None:
        self.rng, self.divisions, self.names = rng, resources.divisions, names
        self.brands = [w for w, kind in resources.cedict.items() if kind == "organisation"]
        self.landmarks = [
            word
            for word, _, tag in resources.entries
            if len(word) == 3
            and (tag == "ns" or (tag == "n" and word[-1] in PLACES["scenery"][0]))
            and resources.cedict.get(word, "place") in ("place", "proper")
            and word not in resources.regions
        ]
        self.originals = defaultdict(list)
        for text, kind in (segment for note in resources.notes for segment in note):
            self.originals[kind].append(text)

    def generate_like(self, original: str, kind: str) -> str:
        """Return an identifier of `kind`, which is often short if `original` is."""
        if self.rng.random() < 0.2:
            return self.rng.choice(self.originals[kind])
        is_short = self.rng.random() < (0.7 if len(original) < 5 else 0.1)
        generate = getattr(self, f"_generate_{kind}")
        return generate(is_short)

    def _generate_stem(self) -> str:
        """Return the specific part of a name, such as 红星."""
        variate = self.rng.random()
        if variate < 0.4:
            return self.names.generate_given()
        if variate < 0.45:
            return self.rng.choice(PLACES["trade"])
        return DIVISION_SUFFIX.sub("", self.rng.choice(self.divisions)[self.rng.choice([3, 4, 4])])[
            :4
        ]

    def _generate_division(self) -> str:
        """Return the prefix of an organisation's name, such as 杭州 or 浙江省德清县."""
        path, choose = self.rng.choice(self.divisions), self.rng.choice
        indices = choose([[0], [1], [1], [1], [2], [2], [2], [0, 1], [1, 2], [0, 2]])
        parts = list(dict.fromkeys(path[index] for index in indices))
        return "".join(choose([part, DIVISION_SUFFIX.sub("", part)]) for part in parts)

    def _generate_address(self, is_short: bool) -> str:
        path, choose, number = self.rng.choice(self.divisions), self.rng.choice, self.rng.randint
        estate = self._generate_stem() + choose(PLACES["estate"])
        road = self._generate_stem() + choose(
            [
                "路",
                "路",
                "路",
                "街",
                "大道",
                "巷",
                "东路",
                "北路",
                "中路",
                "西街",
                "大街",
                "胡同",
                "二路",
            ]
        )
        if is_short:
            name = path[choose([1, 2, 2, 3, 3, 4])]
            stem = DIVISION_SUFFIX.sub("", name)
            landmark = self._generate_stem() + choose(PLACES["address"])
            return choose(
                [
                    name,
                    name,
                    stem,
                    stem,
                    stem,
                    estate,
                    road,
                    landmark,
                    *self.rng.sample(self.landmarks, 2),
                ]
            )
        flat = f"{number(1, 28)}0{number(1, 6)}"
        building = choose(
            [str(number(1, 36)), str(number(1, 9)), choose(_NUMERALS), choose("ABCD")]
        )
        building += choose(["栋", "幢", "号楼", "座", "号", "区"])
        building += choose([f"{number(1, 5)}单元", f"{number(1, 20)}楼", "", ""])
        building += choose([flat, flat + "室", flat + "号", ""])
        building = choose([building] * 4 + [f"{number(1, 20)}-{number(1, 4)}-{flat}", ""])
        house = f"{number(1, choose([30, 300, 2000]))}{choose('号号号号号弄')}"
        team = choose([choose(_NUMERALS), str(number(1, 15))]) + choose("组组组队社")
        tail = choose(
            [
                path[3]
                + path[4]
                + choose([team, house, "", "", self._generate_stem() + choose("组屯")]),
                path[4] + choose([team, house, ""]),
                choose([path[3], ""]) + road + house + choose([building, "", ""]),
                choose([road, road + house, path[3], "", ""]) + estate + building,
                choose([path[3], road, ""]),
            ]
        )
        parts = list(dict.fromkeys(path[choose([0, 0, 1, 1, 2, 2, 3, 3]) : 3]))
        if self.rng.random() < 0.25:
            parts = [DIVISION_SUFFIX.sub("", part) for part in parts]
        return ("".join(parts) + tail or path[2]) + choose([""] * 9 + [choose(PLACES["location"])])

    def _generate_hospital(self, is_short: bool) -> str:
        choose, division, stem = self.rng.choice, self._generate_division(), self._generate_stem()
        ordinal, short = choose(_NUMERALS[: choose([3, 9])]), choose(PLACES["short hospital"])
        if is_short:
            initial = division[0] + choose(["大", "医", "医大", "中医"])
            return choose(
                [
                    choose(PLACES["brands"][:27]),
                    choose(PLACES["brands"][:27]),
                    choose("省市市县区") + choose(PLACES["short hospital"][:10]),
                    DIVISION_SUFFIX.sub("", division)[-3:] + short,
                    initial
                    + choose([f"附{ordinal}", f"{ordinal}院", f"附{ordinal}院", f"{ordinal}附院"]),
                    choose([f"附{ordinal}院", f"{ordinal}附院", stem + "医院"]),
                    stem + choose(["医院", "诊所", "卫生院"]),
                ]
            )
        specialty, path = choose(PLACES["specialty"]), choose(self.divisions)
        university = DIVISION_SUFFIX.sub("", path[choose([0, 1])]) + choose(
            PLACES["university"][:7]
        )
        affiliate = choose(
            [f"附属第{ordinal}", f"第{ordinal}附属", "附属", f"附属{stem}", f"附属{specialty}"]
        )
        name = choose(
            [
                division + specialty + "医院",
                division + specialty + "医院",
                choose([division, "", "省", "市"]) + choose([stem + specialty, stem]) + "医院",
                university + affiliate + "医院",
                choose([division, stem, division + stem]) + choose(PLACES["hospital"]),
                choose([path[2], ""])
                + path[3]
                + choose(["卫生院", "中心卫生院", "社区卫生服务中心"]),
                choose(
                    [
                        path[4] + "卫生室",
                        stem + "大药房" + path[4][:2] + "店",
                        division + "妇幼保健院",
                        division + short,
                    ]
                ),
                choose(["解放军", "解放军第", "联勤保障部队第", ""])
                + f"{self.rng.randint(100, 999)}医院",
            ]
        )
        return name + choose([""] * 20 + ["东院", "北院区", stem + "分院", stem + "院区"])

    def _generate_employer(self, is_short: bool) -> str:
        choose, division, stem = self.rng.choice, self._generate_division(), self._generate_stem()
        industry, ordinal = choose(PLACES["industry"]), choose(_NUMERALS)
        if is_short:
            school = DIVISION_SUFFIX.sub("", division)[-3:] + ordinal + choose("中中小")
            brands = choose(self.brands), choose(PLACES["brands"][27:])
            return choose([*brands, stem + industry, stem + choose(PLACES["employer"]), school])
        company = choose(
            ["有限公司", "有限公司", "公司", "股份有限公司", "有限责任公司", "厂", "集团"]
        )
        school = choose([stem, f"第{ordinal}", "实验"]) + choose(["中学", "小学", "幼儿园", "学校"])
        return choose(
            [
                choose([division, ""]) + stem + industry + company,
                choose([division, ""]) + stem + industry + company,
                choose([division, stem, division + stem]) + choose(PLACES["employer"]),
                choose([division, ""]) + choose([school, stem + "小学"]),
                DIVISION_SUFFIX.sub("", division) + choose(PLACES["university"]),
            ]
        )
