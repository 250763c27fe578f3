from dataclasses import replace
from pathlib import Path

from invented import NoteFactory
from review_helpers import TERMS, User, create_note, load_mentions, store_notes

from ehrtool.corpora import Store, add_records, is_assisted
from ehrtool.record import Provenance, Span, Split

NOTE = "确诊胃癌，口服阿司匹林。"


def list_held(report):
    return [(held["record"], held["reason"]) for held in report["held"]]


def test_second_commit_writes_only_later_corrections(start_review):
    store_notes([NOTE])
    session = start_review()
    lead = User(session, "lead")
    [item] = lead.annotate()
    assert [session.commit()[key] for key in ("updated", "updated", "corpus")] == [1, 0, "notes@2"]
    lead.save(item, {})
    assert session.get_summary()["ready"] == 1
    assert session.commit()["corpus"] == "notes@3" and load_mentions() == {"n0": []}
    assert session.get_summary()["ready"] == 0


def test_single_copy_is_held_unless_accepted(start_review):
    store_notes([NOTE])
    session = start_review("li", "wang")
    User(session, "li").annotate()
    assert list_held(session.commit()) == [("n0", "single")]
    assert session.commit(accept_single=True)["updated"] == 1


def test_dev_and_test_come_from_records_without_suggestions(start_review):
    factory = NoteFactory()
    store_notes([factory.make_passage(2).text + "确诊胃癌。" for _ in range(80)])
    Path("terms.tsv").write_text("胃癌\t疾病\n", "utf-8")
    session = start_review(lexicon=Path("terms.tsv"))
    lead = User(session, "lead")
    items = lead.annotate(limit=60)
    blind = {item["text"]: item for item in items if not item["suggestions"]}
    assert len(blind) == 17 and all(item["is_blind"] for item in blind.values())
    assert session.commit()["splits"] == {"train": 43, "dev": 5, "test": 12}
    corpus = Store().load("notes")
    assert {record.text for record in corpus if record.split is not Split.TRAIN} == blind.keys()
    assert sum(map(is_assisted, corpus)) == 43
    assert all(item["suggestions"] for item in lead.annotate(limit=5))
    test_record = corpus.split("test")[0]
    lead.save(blind[test_record.text], {})
    assert list_held(session.commit()) == [(test_record.id, "protected")]
    assert Store().load("notes").split("test") == corpus.split("test")


def test_copy_of_test_record_is_held_as_leak(start_review):
    factory = NoteFactory()
    test, other = factory.make_notes(2, split=Split.TEST)
    store_notes([test, create_note(1, factory.embed(test).text), create_note(2, other.text)])
    session = start_review()
    User(session, "lead").annotate()
    assert list_held(session.commit()) == [("n1", "leak")]
    assert load_mentions().keys() == {test.id, "n2"}


def test_gold_from_another_route_becomes_a_dispute(start_review):
    store_notes([NOTE])
    session = start_review("li")
    User(session, "li").annotate()
    other = replace(create_note(0, NOTE), spans=(Span(2, 4, "部位"),), provenance=Provenance())
    add_records(Store(), "notes", [other], update=True)
    assert list_held(session.commit()) == [("n0", "disputed")]
    assert load_mentions() == {"n0": [("胃癌", "部位")]}
    readings = User(session, "lead").open_next("disputes")["differences"][0]["readings"]
    assert [reading["users"] for reading in readings] == [["li"], ["(corpus)"]]


def test_older_yedda_batch_does_not_revert_a_commit(start_review, cli):
    store_notes([NOTE])
    cli("export-yedda", "notes", "batch")
    Path("batch/batch-001.txt.ann").write_text(
        NOTE.replace("胃癌", "[@胃癌#部位*]") + "\n", "utf-8"
    )
    session = start_review()
    User(session, "lead").annotate(TERMS)
    session.commit()
    assert cli("import-yedda", "batch", "--into", "notes", "--json").json["duplicates"] == 1
    assert load_mentions() == {"n0": [("胃癌", "疾病"), ("阿司匹林", "药物")]}
