"""An endless stream of training examples.

Identifiers are resampled, and ordinary words take their slots too. So neither the characters nor
the context of a span decides alone.
"""

import random
import re
from collections import defaultdict
from collections.abc import Iterator
from functools import cache

import rjieba
from pypinyin import lazy_pinyin

from deid_tagger.dates import resample_age, resample_digits, sample_date, sample_quantity
from deid_tagger.identifiers import NameGenerator, PlaceGenerator, Resources, sample_pool
from deid_tagger.notes import CUES, NAMES, PLACES
from ehrtool.deid.lexicon import CUE_WORDS, NAME_WORDS
from ehrtool.deid.tagger.batches import UNKNOWN_KIND, Example, Segments, create_example

_PLACE_KINDS = ("address", "hospital", "employer")
_SUBJECTS = ("患者", "患儿", "病人", "家属", "产妇", "孩子", "宝宝", "他", "她")
_SEPARATORS = (*",,,,,、、、。。; \n:+/(", "", "", "", "", "", "及", "伴", "无")
_SYMBOLS = "[]<>\"'*#@&=_~?!【】“”《》→↑√□\x04"


class ExampleGenerator:
    """Generates examples from `resources`."""

    def __init__(self, resources: Resources, rng: random.Random) -> None:
        self.rng, self.resources = rng, resources
        self.names = NameGenerator(resources, rng)
        self.places = PlaceGenerator(resources, self.names, rng)
        self.term_set = set(resources.terms)
        self.terms = resources.terms + [w for w, k in resources.cedict.items() if k == "medical"]
        self.namelike_terms = [
            term for term in self.terms if len(term) < 6 and term[0] in self.names.known_surnames
        ]
        weights = defaultdict(dict)
        for word, count, tag in resources.entries:
            is_common = resources.cedict.get(word) in ("common", "medical")
            is_proper = word in resources.cedict or tag[:2] in ("nr", "ns", "nt", "nz", "j")
            if is_common or not is_proper:
                weights[tag][word] = count**0.6
        self.words = sample_pool(
            rng, {w: n for group in weights.values() for w, n in group.items()}
        )
        self.tags = {word: tag for tag, group in weights.items() for word in group}
        self.words_by_tag = defaultdict(list)
        for word in self.words:
            self.words_by_tag[self.tags[word], len(word) > 1].append(word)
        wordlike_names = {*self.names.words, *self.names.given_words}
        self.non_names = [w for w in self.words if len(w) > 1 and w not in wordlike_names]
        self.function_words = [w for w in self.words if self.tags[w][0] in "dcrtp"]
        plain = "".join(text for note in resources.notes for text, kind in note if kind == "plain")
        self.clauses = re.findall(r"(?<=[,。;])[^,。;\n]{2,24}(?=[,。;])", plain)
        self.abbreviations = re.findall(r"[A-Za-z][A-Za-z\d-]*", plain)
        self.clinical_characters = re.findall("[一-鿿]", plain)
        self.homophones = defaultdict(list)
        for character in sorted(set(self.clinical_characters) | set(self.names.given[:3000])):
            self.homophones[_get_pinyin(character)].append(character)
        self.people = sorted(w for k, words in CUE_WORDS.items() if "before" in k for w in words)
        self.fields = sorted(CUE_WORDS["before field"])
        self.blanks = sorted(NAME_WORDS["blank"])

    def iter_examples(self) -> Iterator[Example]:
        generators = {
            lambda: self.resample_note(self.rng.choice(self.resources.notes)): 30,
            lambda: self.resample_note(self.rng.choice(self.resources.prose), is_prose=True): 22,
            self.generate_word_sequence: 10,
            self.generate_frame: 24,
            self.generate_place_frame: 7,
            self.generate_measurement: 8,
            self.generate_cell: 8,
            self.generate_row: 6,
        }
        while True:
            for generate in self.rng.choices(list(generators), list(generators.values()), k=1000):
                yield self.add_layout_noise(create_example(generate()))

    def resample_note(self, note: Segments, *, is_prose: bool = False) -> Segments:
        """Return `note` with other identifiers, and with some other words."""
        segments: Segments = []
        rate = self.rng.choice([0, 0.05, 0.12, 0.25])
        for text, kind in note:
            if kind == "plain":
                segments += self._vary_text(text, rate) if rate else [(text, kind)]
            elif kind == "name":
                segments.append(self._resample_name(text, segments[-1][0] if segments else ""))
            elif kind == UNKNOWN_KIND or self.rng.random() < (0.6 if is_prose else 0.25):
                segments.append((text, kind))
            else:
                segments.append(self._resample_identifier(text, kind))
        return segments

    def _resample_name(self, name: str, before: str) -> tuple[str, str]:
        variate = self.rng.random()
        if variate > 0.06:
            return name if variate > 0.85 else self.names.generate_like(name), "name"
        if before.rstrip().endswith((":", "名", "叫")):
            return self.rng.choice(self.blanks), "plain"
        if len(name) == 1:
            return self.rng.choice(["", *"那这该某位和的"]), "plain"
        return self._sample_term() if variate < 0.012 else self.rng.choice(
            [*_SUBJECTS, ""]
        ), "plain"

    def _resample_identifier(self, text: str, kind: str) -> tuple[str, str]:
        if kind in _PLACE_KINDS and self.rng.random() < 0.15:
            regions = self.resources.regions + PLACES["vague"]
            return self.rng.choice(PLACES.get(f"unnamed {kind}", regions)), "plain"
        if kind in _PLACE_KINDS:
            return self.places.generate_like(text, kind), kind
        if kind == "date":
            # Where a long date stands, a short one could often be a quantity.
            is_kept = len(text) > 7 and self.rng.random() < 0.5
            return (text, kind) if is_kept else sample_date(self.rng)
        if kind == "age_over_89":
            return resample_age(text, self.rng)
        other = self.rng.choice(self.places.originals[kind])
        is_swapped = min(len(text), len(other)) > 4 and self.rng.random() < 0.6
        return resample_digits(other if is_swapped else text, self.rng), kind

    def generate_word_sequence(self) -> Segments:
        """Return random terms, words and clauses, whose boundaries resemble names by chance."""
        choose = self.rng.choice
        samplers = {
            lambda: "".join(self.rng.choices(self.clinical_characters, k=choose([1, 2]))): 6,
            self._sample_latin_word: 10,
            lambda: choose(self.clauses): 14,
            lambda: choose(self.words): 35,
            self._sample_term: 35,
        }
        chosen = self.rng.choices(
            list(samplers), list(samplers.values()), k=self.rng.randint(3, 24)
        )
        return [(sample() + choose(_SEPARATORS), "plain") for sample in chosen]

    def generate_frame(self) -> Segments:
        """Return a name between two cues, or ordinary text after one."""
        choose, variate = self.rng.choice, self.rng.random()
        cue = choose(CUES["before " + choose(["toward", "link", "time", "object"])])
        before = choose([choose(self.people), choose(self.people), choose(_SUBJECTS[:4]), cue, ""])
        after = choose(CUES["after " + choose(["act", "act", "link", "doing", "state", "person"])])
        after = choose([after, after, after, "", ","])
        if variate < 0.06:
            before, after = choose(CUES["before naming"]), choose(",。 ")
            middle = self._sample_certain_name(), "name"
        elif variate < 0.12:
            after = choose(
                [",男,", ",女,", "(男,", ",女性,", " 男 ", f",{self.rng.randint(1, 89)}岁,"]
            )
            before = choose([before, "", "患者"])
            middle = self._sample_certain_name(), "name"
        elif variate < 0.2:
            after = choose(NAMES["titles"][:30] + NAMES["titles"])
            middle = choose([self._sample_certain_name(), choose(self.names.surnames)]), "name"
        elif variate < 0.55:
            middle = self.names.generate_name(), "name"
        elif variate < 0.75:
            middle, after = (choose(self.clauses), "plain"), ","
        elif variate < 0.85:
            before, middle = (
                choose([before, ""]),
                (choose(["", choose(self.function_words)]), "plain"),
            )
        else:
            before = choose([choose(CUES["before thing"]), choose(_SUBJECTS), cue, ""])
            after = choose(CUES["after " + choose(["term", "term", "link"])] + [","] * 40)
            middle = self._sample_term(), "plain"
        left = choose(["", choose(self.clauses) + choose(",,。\n ")]) + before
        right = (
            after
            + choose(["", ",", "。"])
            + choose(["", choose(self.clauses), choose(self.clauses)])
        )
        return [(left, "plain"), middle, (right, "plain")]

    def generate_place_frame(self) -> Segments:
        """Return a named or an unnamed place in a phrase such as 家住_."""
        choose = self.rng.choice
        kind = choose(_PLACE_KINDS)
        before, after = choose(PLACES[f"{kind} frames"]).split("_")
        left = choose(["", choose(self.clauses) + choose(",。")]) + choose(["", "", *_SUBJECTS[:2]])
        place = self._resample_identifier(choose(self.places.originals[kind]), kind)
        right = after + choose(["", choose(",。") + choose(self.clauses)])
        return [(left + before, "plain"), place, (right, "plain")]

    def generate_measurement(self) -> Segments:
        """Return a clause with quantities or an item number that have the form of short dates."""
        choose = self.rng.choice
        text = choose(["", choose(self.clauses) + choose(",。")])
        if self.rng.random() < 0.1:
            item = f"{choose('1123')}.{choose('1123')}{choose('、. ')}"
            return [(text + item + choose([choose(self.terms), choose(self.clauses)]), "plain")]
        for _ in range(choose([1, 1, 2, 3])):
            cue = choose(CUES["before quantity"])
            text += choose(
                [cue, choose(self.abbreviations), self._sample_term() + cue, choose(self.terms)]
            )
            text += choose(["", "", "", " ", " ", ":", "(", "\t"]) + sample_quantity(self.rng)
            text += choose(CUES["after quantity"]) + choose(["", ",", " "])
        return [(text, "plain")]

    def generate_cell(self) -> Segments:
        """Return a bare value, as in a table or a form."""
        choose, variate = self.rng.choice, self.rng.random()
        if variate < 0.25:
            return [(self.names.generate_name(), "name")]
        if variate < 0.4:
            label = choose([choose(self.fields), choose(self.people), "姓名"]) + choose(
                [":", ": ", " "]
            )
            return [(label, "plain"), (self._sample_certain_name(), "name")]
        if variate < 0.48:
            kind = choose(_PLACE_KINDS)
            return [(self.places.generate_like(choose(self.places.originals[kind]), kind), kind)]
        label = choose(["", "", choose(self.words) + ":"])
        return [
            (
                label + choose([self._sample_term(), choose(self.non_names), choose(self.clauses)]),
                "plain",
            )
        ]

    def generate_row(self) -> Segments:
        """Return a list of names or of terms, or the row of a roster."""
        choose, separator = self.rng.choice, self.rng.choice([*"、、,,/|\t  ", " | ", "  "])
        variate, count = self.rng.random(), self.rng.randint(2, 6)
        if variate < 0.3:
            cells = [(self._sample_certain_name(), "name") for _ in range(count)]
            label = choose(
                ["", choose(self.people) + choose([":", ""]), choose(CUES["before toward"])]
            )
        elif variate < 0.65:
            doses = choose([[""], [""], ["10g", "6g", "15克", "9", " 12g", "30"]])
            cells = [(self._sample_term() + choose(doses), "plain") for _ in range(count)]
            label = choose(["", choose(CUES["before thing"]), choose(self.non_names) + ":"])
        else:
            label, age = "", str(self.rng.randint(1, 89)) + choose(["岁", ""])
            cells = [
                (self._sample_certain_name(), "name"),
                (choose(["男", "女", "女性", "男性"]), "plain"),
                (age, "plain"),
            ]
            cells = (
                cells[: choose([1, 2, 3, 3])]
                + [
                    (self._sample_term(), "plain"),
                    choose([sample_date(self.rng), (sample_quantity(self.rng, "."), "plain")]),
                ][: count - 2]
            )
            cells.insert(
                0,
                choose([cells.pop(), ("", "plain"), ("", "plain")])
                if len(cells) > 3
                else ("", "plain"),
            )
        segments = [part for cell in cells if cell[0] for part in (cell, (separator, "plain"))]
        return [(label, "plain"), *segments[:-1], (choose(["", "。", "\n", "等"]), "plain")]

    def add_layout_noise(self, example: Example) -> Example:
        """Return `example`, sometimes with stray spaces, line breaks or other punctuation."""
        variate, pairs = self.rng.random(), list(zip(*example, strict=True))
        if variate > 0.2 or not pairs:
            return example
        if variate < 0.05:
            replacement = self.rng.choice(["", " ", " ", ".", "\n", "  ", "    ", "。   "])
            pairs = [(replacement if c in ",。、:" and not tag else c, tag) for c, tag in pairs]
        elif variate < 0.11:
            pairs = [(c if tag else c.lower(), tag) for c, tag in pairs]
        elif variate < 0.135:
            pairs = [
                (
                    self.rng.choice(_SYMBOLS)
                    if c in ",。():" and not tag and self.rng.random() < 0.3
                    else c,
                    tag,
                )
                for c, tag in pairs
            ]
        else:
            # Forms pad a short name, and a PDF or OCR breaks any text.
            filler = self.rng.choice(" \n" if variate < 0.175 else " ")
            for index in range(len(pairs) - 1, 0, -1):
                tag = pairs[index][1]
                is_padded = variate >= 0.175 and pairs[index - 1][1] == 1 and tag == 2
                if is_padded or self.rng.random() < 0.03:
                    pairs[index:index] = [
                        (filler, min(tag, 0) if tag % 2 else tag)
                    ] * self.rng.choice([1, 1, 1 + is_padded])
        return Example("".join(c for c, _ in pairs), [tag for c, tag in pairs for _ in c])

    def _vary_text(self, text: str, rate: float) -> Segments:
        """Return plain `text` with a share `rate` of its words replaced, or misspelt."""
        segments, choose = [], self.rng.choice
        for word in _split_words(text):
            variate = self.rng.random() / rate
            if word in _SUBJECTS[:5] and variate < 2:
                segments += [(word, "plain")] * choose([0, 1]) + [
                    (self.names.generate_name(), "name")
                ]
                continue
            if variate < 1 and "一" <= word[0] <= "鿿":
                if variate < 0.02:
                    word = "*" * self.rng.randint(1, 6)  # An earlier redaction.
                elif variate < 0.12:
                    word = self._misspell_word(word)
                elif word in self.term_set:
                    word = self._sample_term()
                elif similar := self.words_by_tag.get((self.tags.get(word), len(word) > 1)):
                    word = choose(similar)
            elif variate < 2 and word.isascii() and word.isalnum():
                word = (
                    self._sample_latin_word() if word.isalpha() else resample_digits(word, self.rng)
                )
            segments.append((word, "plain"))
        return segments

    def _misspell_word(self, word: str) -> str:
        """Return `word` with one character replaced by a homophone, or deleted."""
        index = self.rng.randrange(len(word))
        replacement = self.rng.choice(self.homophones.get(_get_pinyin(word[index]), [""]))
        is_deleted = len(word) > 1 and self.rng.random() < 0.4
        return word[:index] + ("" if is_deleted else replacement) + word[index + 1 :]

    def _sample_term(self) -> str:
        term = self.rng.choice(self.terms if self.rng.random() < 0.7 else self.namelike_terms)
        variate = self.rng.random() if len(term) > 2 else 1
        if variate < 0.08:
            return term[: self.rng.randint(2, len(term) - 1)]  # Speech shortens a drug's name.
        return self._misspell_word(term) if variate < 0.16 else term

    def _sample_certain_name(self) -> str:
        """Return a name for a slot that only a name can fill, where it is often a word too."""
        is_word = self.rng.random() < 0.35
        return self.rng.choice(self.names.any_words) if is_word else self.names.generate_name()

    def _sample_latin_word(self) -> str:
        word = self.rng.choice(self.rng.choice([self.abbreviations, self.resources.english_words]))
        return self.rng.choice([word, word, word.lower(), word.title(), word.upper()])


@cache
def _split_words(text: str) -> list[str]:
    return rjieba.cut(text, False)


@cache
def _get_pinyin(character: str) -> str:
    return lazy_pinyin(character)[0]
