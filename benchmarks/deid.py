"""Recall, keep rate and speed of the de-identifier, compared with Presidio.

    python benchmarks/deid.py NOTES.jsonl [--data DIRECTORY] [--presidio PYTHON] [--misses]
        [--strict]

A note is `{"text": ..., "remove": [{"type": ..., "text": ...}], "keep": [...]}`. An identifier is
"removed" if each occurrence is at least partly replaced, and "wholly" removed if every letter and
digit is. A term is kept if it is in the output. PYTHON is the interpreter of the environment that
deid_presidio.py describes. DIRECTORY contains ccks2019/.
"""

import argparse
import json
import re
import subprocess
import tempfile
import time
from collections import defaultdict
from dataclasses import replace
from pathlib import Path
from statistics import fmean

from ehrtool.cli.output import print_table
from ehrtool.corpora import read_records
from ehrtool.deid import Deidentifier
from ehrtool.record import Edit, Record
from ehrtool.workspace import Workspace

TIMED_PASS_COUNT = 5

Run = tuple[list[list[Edit]], float]
"""The edits of each text, and the CPU seconds of one pass over the texts."""


def score_notes(notes: list[dict], edits: list[list[Edit]], show_errors: bool) -> dict[str, str]:
    """Return the formatted value of each metric, given the `edits` of each of `notes`."""
    outcomes: defaultdict[str, list[bool]] = defaultdict(list)
    for number, (note, note_edits) in enumerate(zip(notes, edits, strict=True), 1):
        text = note["text"]
        replaced = {i for edit in note_edits for i in range(edit.start, edit.end)}
        output = Record("note", text).edited(note_edits).text
        errors, labelled = [], set()
        for item in note["remove"]:
            ranges = [range(*m.span()) for m in re.finditer(re.escape(item["text"]), text)]
            labelled.update(*ranges)
            is_whole = all(i in replaced or not text[i].isalnum() for r in ranges for i in r)
            outcomes["identifiers removed"].append(not any(map(replaced.isdisjoint, ranges)))
            outcomes["identifiers wholly removed"].append(is_whole)
            outcomes[f"wholly: {item['type']}"].append(is_whole)
            errors += [] if is_whole else [f"left {item['text']}"]
        outcomes["notes wholly clean"].append(not errors)
        outcomes["look-alike terms kept"] += (term in output for term in note["keep"])
        errors += (f"lost {term}" for term in note["keep"] if term not in output)
        for edit in note_edits:
            is_hit = not labelled.isdisjoint(range(edit.start, edit.end))
            outcomes["replacements that hit an identifier"].append(is_hit)
            errors += [] if is_hit else [f"extra {text[edit.start : edit.end]}"]
        if show_errors and errors:
            print(number, *errors, sep="; ")
    return {name: f"{fmean(v):.1%} ({sum(v)}/{len(v)})" for name, v in outcomes.items() if v}


def run_ehrtool(deidentifier: Deidentifier, texts: list[str]) -> Run:
    records = [Record("note", text) for text in texts]
    edits = [deidentifier.compute_edits(record) for record in records]
    start_time = time.process_time()
    list(deidentifier.records(records * TIMED_PASS_COUNT))
    return edits, (time.process_time() - start_time) / TIMED_PASS_COUNT


def run_presidio(python: str, texts: list[str]) -> Run:
    script = Path(__file__).with_name("deid_presidio.py")
    result = json.loads(subprocess.check_output([python, script], input=json.dumps(texts).encode()))
    print("Presidio:", result["setup"])
    return [[Edit(*span, "*") for span in spans] for spans in result["spans"]], result["seconds"]


def report_mention_retention(deidentifier: Deidentifier, data_directory: Path) -> None:
    """Print the share of CCKS2019's gold mentions that no edit overlaps, and the speed."""
    for path in sorted((data_directory / "ccks2019").glob("subtask1_*")):
        records = list(read_records(path))
        start_time = time.process_time()
        edits = [deidentifier.compute_edits(replace(record, spans=())) for record in records]
        speed = sum(len(record.text) for record in records) / (time.process_time() - start_time)
        intact = [
            not any(edit.start < span.end and span.start < edit.end for edit in record_edits)
            for record, record_edits in zip(records, edits, strict=True)
            for span in record.spans
        ]
        print(
            f"{path.name}: {sum(intact):,} of {len(intact):,} gold mentions unchanged "
            f"({fmean(intact):.3%}), {speed:,.0f} characters a second"
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("notes", type=Path)
    parser.add_argument("--data", type=Path, help="also run CCKS2019 and long lines of digits")
    parser.add_argument("--presidio", metavar="PYTHON")
    parser.add_argument("--misses", action="store_true", help="print each error, with its text")
    parser.add_argument("--strict", action="store_true")
    options = parser.parse_args()
    lines = options.notes.read_text(encoding="utf-8-sig").splitlines()
    notes = [json.loads(line) for line in lines if line.strip()]
    texts = [note["text"] for note in notes]
    with tempfile.TemporaryDirectory() as home:
        deidentifier = Deidentifier(Workspace(Path(home)), strict=options.strict)
        runs = {"ehrtool": run_ehrtool(deidentifier, texts)}
        if options.presidio:
            runs["Presidio"] = run_presidio(options.presidio, texts)
        columns = [
            score_notes(notes, edits, options.misses and name == "ehrtool")
            | {"characters a CPU second": f"{sum(map(len, texts)) / seconds:,.0f}"}
            for name, (edits, seconds) in runs.items()
        ]
        rows = ([row, *(column.get(row, "") for column in columns)] for row in sorted(columns[0]))
        print_table([f"{len(notes)} notes", *runs], rows)
        if options.data:
            report_mention_retention(deidentifier, options.data)
            for megabytes in (1, 10):
                start_time = time.process_time()
                deidentifier.record(Record("digits", "1234567890" * 100_000 * megabytes))
                print(
                    f"a line of {megabytes} MB of digits: {time.process_time() - start_time:.1f} s"
                )


if __name__ == "__main__":
    main()
