"""Reader of this project's training text, which is model-written and model-labelled.

text/ has one invented note on each line, with `\\n` and `\\t` escaped. `{王伟}` is a name, `{h|…}`
another kind of identifier, `[…]` a clinical term, and `{x|…}` a word that resembles a name.
terms/ has one clinical term on each line, and lists/ has words under headings.
All events are invented, also where a note names a real public figure or institution.
"""

import re
from collections.abc import Iterator
from pathlib import Path

from ehrtool.deid.lexicon import fold_text, read_sections
from ehrtool.deid.tagger.batches import Segments

DIRECTORY = Path(__file__).parent
CLINICAL, CUES, NAMES, PLACES = (
    read_sections(DIRECTORY / "lists" / f"{name}.txt")
    for name in ("clinical", "cues", "names", "places")
)
_KINDS = {
    "": "name",
    "a": "address",
    "c": "account",
    "d": "date",
    "e": "employer",
    "g": "age_over_89",
    "h": "hospital",
    "i": "record_no",
    "m": "email",
    "p": "phone",
    "r": "record_no",
    "u": "url",
    "x": "plain",
}
_SEGMENT = re.compile(r"\{(?:([a-z])\|)?([^{}]+)\}|([^{}]+)")


def read_notes() -> Iterator[Segments]:
    """Yield each note, folded."""
    for path in sorted(DIRECTORY.glob("text/*.txt")):
        for line in filter(None, path.read_text(encoding="utf-8").splitlines()):
            line = re.sub(r"[][]", "", line).replace("\\n", "\n").replace("\\t", "\t")
            # A nickname's prefix is part of the name, as its surrogate keeps the prefix.
            line = re.sub(r"([老小阿])\{(.)\}", r"{\1\2}", line)
            yield [
                (fold_text(value or plain), _KINDS[kind] if value else "plain")
                for kind, value, plain in _SEGMENT.findall(line)
            ]


def read_terms() -> list[str]:
    """Return the distinct clinical terms, folded."""
    texts = (path.read_text(encoding="utf-8") for path in sorted(DIRECTORY.glob("terms/*.txt")))
    terms = [line.strip() for text in texts for line in text.splitlines()]
    terms += (term for group in CLINICAL.values() for term in group)
    return sorted({fold_text(term) for term in terms if len(term) > 1})
