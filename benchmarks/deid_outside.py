"""The de-identifier on outside text: false names in clinical text, and names found in prose.

    python benchmarks/deid_outside.py DIRECTORY [--split dev] [--limit N] [--strict] [--errors]

DIRECTORY contains ccks2019/, unlabelled/, imcs21/ and names/. A hash of each clinical text assigns
it to dev or test. The prose is Universal NER's PUD for dev, and MSRA for test. Every name that is
detected in a clinical text counts as false, so true names in it make the figure an upper bound.
"""

import argparse
import hashlib
import json
import re
import tempfile
import time
from collections import Counter
from itertools import batched, cycle
from pathlib import Path

from ehrtool.corpora import read_records
from ehrtool.deid import Deidentifier
from ehrtool.io import decode_text
from ehrtool.workspace import Workspace

HEADERS = ("患者张建国，男。", "姓名：李秀英\n", "患者陈晓东，", "王丽娟，女，")
UTTERANCES_PER_RECORD = 20
PROSE_FILES = {"dev": "uner_pud.jsonl", "test": "msra_test.jsonl"}
PROPER_KINDS = ("name", "address", "hospital", "employer")


def select_split(texts: list[str], split: str) -> list[str]:
    """Return the distinct `texts` that their hash assigns to `split`, in order."""
    return [
        text
        for text in dict.fromkeys(texts)
        if ("dev", "test")[hashlib.sha256(text.encode()).digest()[0] % 2] == split
    ]


def read_clinical_texts(directory: Path, split: str) -> dict[str, list[str]]:
    """Return the records of `split` by source, without those that are in CCKS2019."""

    def to_key(text: str) -> str:
        return re.sub(r"[\W_上下]", "", text)[:60]

    ccks_paths = (directory / "ccks2019").glob("subtask1_*")
    ccks_keys = {to_key(record.text) for path in ccks_paths for record in read_records(path)}
    paths = sorted((directory / "unlabelled").glob("*.txt"))
    lines = [line.strip() for p in paths for line in decode_text(p.read_bytes()).splitlines()]
    texts = [json.loads(line)["originalText"] if line[:1] == "{" else line for line in lines]
    notes = [text for text in texts if text and to_key(text) not in ccks_keys]
    utterances = [record.text for record in read_records(directory / "imcs21" / "dev.jsonl")]
    dialogues = ["\n".join(b) for b in batched(utterances, UTTERANCES_PER_RECORD, strict=False)]
    return {"unlabelled": select_split(notes, split), "IMCS21": select_split(dialogues, split)}


def report_false_names(
    deidentifier: Deidentifier, source: str, texts: list[str], show_errors: bool
) -> None:
    """Print the detections per 100,000 characters of `texts`, each after a header with a name."""
    mentions: dict[str, Counter[str]] = {kind: Counter() for kind in PROPER_KINDS}
    start_time = time.process_time()
    for header, text in zip(cycle(HEADERS), texts):
        text = header + text
        for span in deidentifier.detector(text):
            if span.label in mentions and span.end > len(header):
                before, after = text[max(0, span.start - 4) : span.start], text[span.end :][:4]
                mentions[span.label][f"{before}[{text[span.start : span.end]}]{after}"] += 1
    length = sum(map(len, texts))
    speed = length / (time.process_time() - start_time)
    rates = (f"{k} {c.total() / length * 1e5:.1f} ({c.total()})" for k, c in mentions.items())
    print(f"{source}: {length:,} characters, {speed:,.0f} a CPU second")
    print("  per 100,000 characters:", ", ".join(rates))
    for kind, counts in mentions.items() if show_errors else ():
        print(f"  {kind}:", dict(counts.most_common()))


def report_prose_recall(deidentifier: Deidentifier, path: Path, show_errors: bool) -> None:
    """Print the share of the personal names in `path` whose every letter is replaced."""
    missed, name_count = [], 0
    for record in read_records(path):
        replaced = {i for s in deidentifier.detector(record.text) for i in range(s.start, s.end)}
        for span in (span for span in record.spans if span.label == "PER"):
            name_count += 1
            letters = (i for i in range(span.start, span.end) if record.text[i].isalnum())
            missed += [] if replaced.issuperset(letters) else [record.mention(span)]
    print(f"{path.name}: {1 - len(missed) / name_count:.1%} of {name_count:,} names wholly removed")
    if show_errors:
        print("  missed:", *missed)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("directory", type=Path)
    parser.add_argument("--split", choices=PROSE_FILES, default="dev")
    parser.add_argument("--limit", type=int, help="the most records of each source")
    parser.add_argument("--strict", action="store_true")
    parser.add_argument("--errors", action="store_true", help="print each error, with its text")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as home:
        deidentifier = Deidentifier(Workspace(Path(home)), strict=options.strict)
        deidentifier.detector(HEADERS[0])  # Loads the data.
        for source, texts in read_clinical_texts(options.directory, options.split).items():
            report_false_names(deidentifier, source, texts[: options.limit], options.errors)
        prose_path = options.directory / "names" / PROSE_FILES[options.split]
        report_prose_recall(deidentifier, prose_path, options.errors)


if __name__ == "__main__":
    main()
