"""Keystrokes and clicks in `ehrtool review`, beside marking from scratch, simulated on CCKS2019.

    python benchmarks/review_actions.py DATA_DIRECTORY [--records N]

The training records are stored without spans, and one annotator, with no term list, reproduces
their gold in the order that the review hands them out. Each retraining ends before the next record.
A drag, a click and a key, with or without Shift, are one action each.
"""

import argparse
import re
import tempfile
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np

from ehrtool.annotate import LEAD, AnnotationEdit, AnnotationStatus, Queue, open_review
from ehrtool.corpora import Store, add_records
from ehrtool.corpora.reading import read_corpus
from ehrtool.record import Kind, Provenance, Span, Split, flatten_spans
from ehrtool.workspace import Workspace

WARM_UP_RECORDS = 100
MARK_ACTIONS = 2  # A drag over the text, and the label's key.
REJECT_ACTIONS = 1  # A right click.
SUBMIT_ACTIONS = 1  # Shift+Enter, which accepts the remaining suggestions.


def spans_overlap(span: Span, other: Span) -> bool:
    return span.start < other.end and other.start < span.end


def list_repeats(text: str, span: Span, marks: dict[Span, bool]) -> list[Span]:
    """Return what Shift and a label's key add to `marks`, whose values tell suggestions."""
    matches = re.finditer(re.escape(text[span.start : span.end]), text)
    return [
        repeat
        for repeat in (Span(*match.span(), span.label) for match in matches)
        if all(
            is_suggestion and repeat.start <= mark.start and mark.end <= repeat.end
            for mark, is_suggestion in marks.items()
            if spans_overlap(mark, repeat)
        )
    ]


def count_actions(text: str, gold: set[Span], suggestions: list[Span], may_repeat: bool) -> int:
    """Return the actions that turn `suggestions` into `gold`. A new mark replaces what it overlaps.

    If `may_repeat`, a mention is marked with all its repeats wherever they are all in `gold`.
    """
    marks, count = dict.fromkeys(suggestions, True), SUBMIT_ACTIONS
    for span in sorted(gold):
        if span not in marks:
            repeats = list_repeats(text, span, marks) if may_repeat else []
            added = [span, *(repeats if gold.issuperset(repeats) else ())]
            marks = {
                m: flag for m, flag in marks.items() if not any(spans_overlap(m, a) for a in added)
            }
            marks |= dict.fromkeys(added, False)
            count += MARK_ACTIONS
    return count + REJECT_ACTIONS * len(marks.keys() - gold)


def simulate_annotator(data: Path, record_count: int, workspace: Workspace) -> Iterator[list[int]]:
    """Yield each record's actions without and with suggestions, each without and with repeats."""
    published = read_corpus("ccks2019", data / "ccks2019")
    corpus = add_records(Store(workspace), "gold", published, split=None, published=True).corpus
    gold = {record.id: flatten_spans(record.spans) for record in corpus}
    blank = {"spans": (), "provenance": Provenance(Kind.UNANNOTATED)}
    records = [replace(r, **blank) if r.split is Split.TRAIN else r for r in corpus]
    with Store(workspace).transaction(write=True) as transaction:
        transaction.write("notes", None, corpus.schema, records, "")
    with open_review("notes", workspace=workspace) as session:
        for sequence in range(record_count):
            while session.pool_loop.run_step() or session.model_loop.run_step():
                pass
            if not (item := session.editor.open_next(LEAD, Queue.ANNOTATE)):
                return
            with session.state.transaction() as transaction:
                [annotation] = transaction.list_annotations("id = ?", item["id"])
                task = transaction.get_task(annotation.task_id)
            spans = flatten_spans(task.map_to_shown(gold[task.record_id]))
            yield [
                count_actions(item["text"], set(spans), suggestions, may_repeat)
                for suggestions in ([], list(annotation.suggestions))
                for may_repeat in (False, True)
            ]
            edit = AnnotationEdit(item["revision"], "page", sequence, AnnotationStatus.DONE, spans)
            session.editor.save_edit(LEAD, item["id"], edit)


def print_row(name: str, counts: list[list[int]]) -> None:
    scratch, repeats, suggestions, both = np.mean(counts, 0)
    figures = "".join(f"{value:13.1f}" for value in (scratch, repeats, suggestions, both))
    print(f"{name:12}{figures}{both / scratch:9.1%}", flush=True)


def run_benchmark() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--records", type=int, default=1000)
    options = parser.parse_args()
    columns = "from scratch", "repeats", "suggestions", "both"
    print(f"{'records':12}{''.join(f'{name:>13}' for name in columns)}{'ratio':>9}")
    counts = []
    with tempfile.TemporaryDirectory() as directory:
        for row in simulate_annotator(options.data, options.records, Workspace(Path(directory))):
            counts.append(row)
            if len(counts) % 100 == 0:
                print_row(f"{len(counts) - 99}-{len(counts)}", counts[-100:])
    if len(counts) > WARM_UP_RECORDS:
        print_row(f"{WARM_UP_RECORDS + 1}-{len(counts)}", counts[WARM_UP_RECORDS:])


if __name__ == "__main__":
    run_benchmark()
