from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st
from review_helpers import User, create_note, list_mentions, load_mentions, store_notes

from ehrtool.annotate import ConflictError, MissingAnnotationError, open_review
from ehrtool.annotate.review.rows import Task
from ehrtool.corpora import CCKS2019, Store, add_records
from ehrtool.errors import DataError, UsageError
from ehrtool.record import Edit, Kind, Provenance, Record, Span

NOTES = "确诊胃癌，口服阿司匹林。", "听诊左肺呼吸音粗，考虑肺炎。", "复查未见异常。"
IDENTIFIABLE = "患者林小禾，𠮷，电话13800138000，\r\n于2021年3月5日入院，确诊胃癌。"


def test_annotator_sees_no_identifier_and_spans_land_on_stored_text(start_review):
    store_notes([create_note(0, IDENTIFIABLE, patient="ZY001", metadata={"科室": "内科"})])
    session = start_review("li")
    [item] = User(session, "li").annotate()
    state = b"".join(path.read_bytes() for path in session.state.path.parent.iterdir())
    for identifier in "林小禾", "13800138000", "ZY001":
        assert identifier not in str(item) and identifier.encode() not in state
    assert session.commit()["updated"] == 1
    [record] = Store().load("notes")
    assert (record.text, record.patient, record.metadata) == (
        IDENTIFIABLE,
        "ZY001",
        {"科室": "内科"},
    )
    assert load_mentions() == {"n0": [("胃癌", "疾病")]}


def test_name_in_one_record_is_replaced_in_the_patients_others(start_review):
    texts = "患者欧阳梓萱，女，确诊胃癌。", "今日欧阳梓萱已好转。"
    store_notes([create_note(i, text, patient="p") for i, text in enumerate(texts)])
    items = User(start_review(), "lead").annotate()
    assert len(items) == 2 and "梓萱" not in str(items)


@given(st.lists(st.tuples(st.integers(1, 4), st.integers(0, 5)), max_size=6))
def test_spans_between_edits_map_both_ways_exactly(lengths):
    text, edits, spans = "", [], []
    for index, (old_length, new_length) in enumerate(lengths):
        edits.append(Edit(len(text), len(text) + old_length, "y" * new_length))
        text += "x" * old_length + str(index)
        spans.append(Span(len(text) - 1, len(text), str(index)))
    shown = Record("", text).edited(edits).text
    task = Task(0, "", "", "", None, 0, "", False, None, "", 0)
    task.edits = [[edit.start, edit.end, len(edit.text)] for edit in edits]
    moved = task.map_to_shown(spans)
    assert [shown[span.start : span.end] for span in moved] == [span.label for span in spans]
    assert task.map_to_stored(moved) == tuple(spans)


def test_stored_span_that_a_replacement_hides_survives_a_correction():
    hidden, visible, added = Span(0, 2, "a"), Span(5, 6, "b"), Span(3, 4, "c")
    task = Task(0, "", "", "", None, 0, "", False, (hidden, visible), "", 0)
    task.edits, task.gold = [[0, 2, 0], [2, 4, 1]], (added,)
    assert task.map_gold_to_stored() == (hidden, Span(6, 7, "c"))


def test_unconfirmed_suggestion_never_becomes_gold(start_review):
    store_notes(NOTES[:1])
    Path("terms.tsv").write_text("胃癌\t疾病\n阿司匹林\t药物\n", "utf-8")
    session = start_review("li", lexicon=Path("terms.tsv"))
    li = User(session, "li")
    item = li.open_next()
    assert list_mentions(item, "suggestions") == [("胃癌", "疾病"), ("阿司匹林", "药物")]
    pending = {"terms": {"胃癌": "疾病"}, "suggestions": (Span(7, 11, "药物"),)}
    with pytest.raises(UsageError, match="1 suggestions are not confirmed"):
        li.save(item, **pending)
    li.save(item, status="draft", **pending)
    assert session.commit()["updated"] == 0 and load_mentions() == {}


def test_pseudo_labels_are_suggestions(start_review):
    provenance = Provenance(Kind.PSEUDO)
    store_notes([create_note(0, NOTES[0], spans=(Span(2, 4, "疾病"),), provenance=provenance)])
    item = User(start_review(), "lead").open_next()
    assert (item["spans"], item["suggestions"]) == ([], [[2, 4, "疾病"]])


@pytest.mark.parametrize(
    ("spans", "message"),
    [
        ([Span(2, 4, "疾病"), Span(2, 3, "部位")], "may not nest"),
        ([Span(2, 4, "症状")], "not a label"),
        ([Span(2, 99, "疾病")], "ends at 99"),
    ],
)
def test_invalid_spans_cannot_be_submitted(start_review, spans, message):
    store_notes(NOTES[:1])
    lead = User(start_review(), "lead")
    with pytest.raises(UsageError, match=message):
        lead.save(lead.open_next(), spans=tuple(spans))


def test_nested_spans_are_committed_if_schema_allows_them(start_review):
    store_notes(NOTES[:1], nested=True)
    session = start_review()
    lead = User(session, "lead")
    spans = Span(2, 4, "疾病"), Span(2, 3, "部位"), Span(4, 7, "药物")
    assert [p["kind"] for p in lead.save(lead.open_next(), spans=spans)["problems"]] == [
        "punctuation"
    ]
    session.commit()
    assert load_mentions() == {"n0": [("胃", "部位"), ("胃癌", "疾病"), ("，口服", "药物")]}


def test_stale_page_conflicts_and_repeated_request_changes_nothing(start_review):
    store_notes(NOTES[:1])
    lead = User(start_review(), "lead")
    item = lead.open_next()
    lead.save(item, {"胃癌": "疾病"}, "draft", writer="a", sequence=1)
    lead.save(item, {"胃癌": "部位"}, "draft", writer="a", sequence=2)
    lead.save(item, {"胃癌": "疾病"}, "draft", writer="a", sequence=1)
    with pytest.raises(ConflictError):
        lead.save(item, {}, writer="b")
    assert list_mentions(lead.reload(item)) == [("胃癌", "部位")]


def test_annotator_reaches_only_own_annotations(start_review):
    store_notes(NOTES)
    session = start_review("li", "wang")
    item, wang = User(session, "li").open_next(), User(session, "wang")
    for action in wang.reload, wang.save:
        with pytest.raises(MissingAnnotationError):
            action(item)


def test_skipped_and_abandoned_records_go_to_another_annotator(start_review):
    store_notes(NOTES[:2])
    session = start_review("li", "wang", overlap=0)
    li, wang = User(session, "li"), User(session, "wang")
    li.save(skipped := li.open_next(), status="skipped")
    abandoned = li.open_next()
    assert abandoned["previous_id"] == skipped["id"]
    assert [item["text"] for item in wang.annotate()] == [skipped["text"]]
    with session.state.transaction(write=True) as transaction:
        transaction.execute("UPDATE annotations SET time = time - 7200")
    assert [item["text"] for item in wang.annotate()] == [abandoned["text"]]


def test_restart_keeps_tokens_labels_and_work(start_review):
    store_notes(NOTES, labels=())
    first = start_review("li", "王芳", labels=["药物", "疾病"])
    li = User(first, "li")
    li.save(item := li.open_next(), spans=(Span(0, 2, "疾病"),), status="draft")
    second = start_review()
    assert second.tokens == first.tokens and len(set(first.tokens.values())) == 3
    assert second.schema.labels == ("药物", "疾病")
    resumed = User(second, "li").open_next()
    assert (resumed["id"], resumed["spans"]) == (item["id"], [[0, 2, "疾病"]])
    third = start_review("王芳", labels=["部位"])
    assert third.tokens == {name: first.tokens[name] for name in ("lead", "王芳")}
    assert third.schema.labels == ("疾病", "部位")


def test_corpus_without_labels_offers_ccks2019s_with_guidelines(start_review, workspace):
    store_notes(NOTES, labels=())
    workspace.annotate.mkdir()
    table = "| 键 | 标签 | 标什么 | 例 |\r\n| e | 药物 | 不含剂量 | `予[@头孢#药物*]静滴` |\r\n"
    (workspace.annotate / "GUIDELINES.md").write_bytes(table.encode("gb18030"))
    session = start_review()
    session.set_guideline("手术", "完整名称")
    guidelines = {x["name"]: x["guideline"] for x in session.describe_user("lead")["labels"]}
    expected = {"药物": "不含剂量\n予【头孢】静滴", "手术": "完整名称"}
    assert guidelines == dict.fromkeys(CCKS2019.labels, "") | expected


def test_added_and_removed_records_reach_a_running_review(start_review):
    store_notes(NOTES[:2])
    session = start_review()
    add_records(Store(), "notes", [create_note(2, NOTES[2])])
    Store().remove_records("notes", ["n0"])
    session.pool_loop.run_step()
    assert {item["text"] for item in User(session, "lead").annotate()} == set(NOTES[1:])


def test_state_is_private_locked_and_refused_in_a_newer_format(start_review):
    store_notes(NOTES)
    session = start_review()
    assert session.state.path.stat().st_mode & 0o077 == 0
    assert session.state.path.with_name(".gitignore").read_text() == "*\n"
    with pytest.raises(UsageError, match="another process"), open_review("notes"):
        pass
    with session.state.transaction(write=True) as transaction:
        transaction.execute("PRAGMA user_version = 2")
    with pytest.raises(DataError, match="newer ehrtool"):
        start_review()


def test_erasure_removes_patient_from_running_review(start_review, cli):
    store_notes([create_note(i, text, patient=f"p{i}") for i, text in enumerate(NOTES)])
    session = start_review()
    User(session, "lead").annotate()

    def read_state():
        return b"".join(path.read_bytes() for path in session.state.path.parent.iterdir())

    assert cli("corpus", "erase", "notes", "--patient=p1", "--dry-run", "--json").json["reviews"]
    assert NOTES[1].encode() in read_state()
    assert "the review of notes: 1 records" in cli("corpus", "erase", "notes", "--patient=p1").out
    assert NOTES[1].encode() not in read_state() and NOTES[0].encode() in read_state()
    session.commit()
    assert load_mentions().keys() == {"n0", "n2"}
