"""An unannotated corpus, and users who work on its review without HTTP."""

import re
from itertools import count

from ehrtool.annotate import AnnotationEdit, AnnotationStatus, Queue
from ehrtool.corpora import Schema, Store
from ehrtool.record import Kind, Provenance, Record, Span, Split

TERMS = {"胃癌": "疾病", "肺炎": "疾病", "阿司匹林": "药物", "左肺": "部位"}
LABELS = ("疾病", "药物", "部位")
_sequence = count(1)


def create_note(index, text, **fields):
    defaults = {"split": Split.TRAIN, "provenance": Provenance(Kind.UNANNOTATED)}
    return Record(f"n{index}", text, **defaults | fields)


def store_notes(notes, labels=LABELS, nested=False, name="notes"):
    """Store `notes`, which are texts or records, exactly as they are."""
    records = [create_note(i, n) if isinstance(n, str) else n for i, n in enumerate(notes)]
    with Store().transaction(write=True) as transaction:
        transaction.write(name, None, Schema(labels, nested), records, "test")


def find_spans(text, terms=TERMS):
    matches = re.finditer("|".join(terms), text)
    return tuple(Span(*match.span(), terms[match[0]]) for match in matches)


def list_mentions(item, key="spans"):
    return [(item["text"][start:end], label) for start, end, label in item[key]]


def load_mentions(name="notes"):
    """Return the mentions and labels of each annotated record of the corpus `name`, by id."""
    records = filter(lambda record: record.annotated, Store().load(name))
    return {r.id: [(r.mention(span), span.label) for span in r.spans] for r in records}


class User:
    def __init__(self, session, name):
        self.editor, self.name = session.editor, name

    def open_next(self, queue="annotate"):
        return self.editor.open_next(self.name, Queue(queue))

    def reload(self, item):
        return self.editor.open_annotation(self.name, item["id"])

    def save(self, item, terms=TERMS, status="done", **fields):
        """Save `item` with a span for each occurrence of `terms`."""
        defaults = {"revision": item["revision"], "writer": "page", "sequence": next(_sequence)}
        defaults |= {"spans": find_spans(item["text"], terms) if terms else ()}
        edit = AnnotationEdit(status=AnnotationStatus(status), **defaults | fields)
        return self.editor.save_edit(self.name, item["id"], edit)

    def annotate(self, terms=TERMS, limit=None):
        """Submit up to `limit` records, and return them as they were handed out."""
        items = []
        while len(items) != limit and (item := self.open_next()):
            self.save(item, terms)
            items.append(item)
        return items
