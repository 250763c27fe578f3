import pytest
from review_helpers import TERMS, User, list_mentions, load_mentions, store_notes

from ehrtool.record import Span

NOTES = "听诊左肺，口服阿司匹林。", "考虑肺炎，左肺为著。", "确诊胃癌。"


@pytest.fixture
def session(start_review):
    """Both annotate every record. One marks 左肺, and the other only 肺."""
    store_notes(NOTES)
    session = start_review("li", "wang", overlap=1)
    User(session, "li").annotate()
    User(session, "wang").annotate({k: v for k, v in TERMS.items() if k != "左肺"} | {"肺": "部位"})
    return session


def test_summary_has_agreement_and_recurring_dispute(session):
    summary = session.get_summary()
    assert summary["agreement"]["overall"]["typed"] == pytest.approx(3 / 5)
    assert [(group["mention"], group["count"]) for group in summary["recurring"]] == [("左肺", 2)]
    assert summary["labels"] == [("疾病", 1)]
    report = session.commit()
    assert {held["record"]: held["reason"] for held in report["held"]} == dict.fromkeys(
        ("n0", "n1"), "disputed"
    )
    assert load_mentions() == {"n2": [("胃癌", "疾病")]}


def test_one_ruling_settles_every_occurrence(session):
    lead = User(session, "lead")
    item = lead.open_next("disputes")
    [difference] = item["differences"]
    assert list_mentions(item, "suggestions") == [("左肺", "部位")] and len(item["spans"]) == 1
    assert session.settle_recurring_dispute(difference["key"], (Span(1, 2, "部位"),), 0) == 2
    assert lead.open_next("disputes") is None
    session.commit()
    assert load_mentions()["n0"] == [("肺", "部位"), ("阿司匹林", "药物")]
    assert load_mentions()["n1"] == [("肺炎", "疾病"), ("肺", "部位")]


def test_dispute_disappears_when_annotators_come_to_agree(start_review):
    store_notes(NOTES[:1])
    session = start_review("li", "wang")
    User(session, "li").annotate()
    [item] = (wang := User(session, "wang")).annotate({})
    assert item["spans"] == item["suggestions"] == []
    assert session.get_summary()["counts"]["disputes"] == 1
    wang.save(item)
    assert session.get_summary()["counts"]["disputes"] == 0 and session.commit()["updated"] == 1


def test_flagged_record_waits_for_lead_whose_ruling_is_final(start_review):
    store_notes(NOTES[2:])
    session = start_review("li")
    li, lead = User(session, "li"), User(session, "lead")
    li.save(item := li.open_next(), status="flagged", note="算疾病吗")
    assert [held["reason"] for held in session.commit()["held"]] == ["flagged"]
    dispute = lead.open_next("disputes")
    assert dispute["notes"] == [["li", "算疾病吗"]] and list_mentions(dispute) == [("胃癌", "疾病")]
    lead.save(dispute, {"胃": "部位"})
    li.save(item)
    assert li.reload(item)["is_superseded"]
    session.commit()
    assert load_mentions() == {"n0": [("胃", "部位")]}
