import pytest
from review_helpers import User, create_note, list_mentions, load_mentions, store_notes

from ehrtool.annotate import ConflictError
from ehrtool.corpora import Store
from ehrtool.deid import Deidentifier, read_terms
from ehrtool.record import Kind, Provenance, Span

# No recognizer takes this for a name.
NAME = "体温表甲"
NOTES = f"陪同的是{NAME}，确诊胃癌。", f"{NAME}正常，考虑肺炎。"


def report_and_confirm(session, terms):
    """Return what the annotator reported, and the lead's entry, which is answered with `terms`."""
    li, lead = User(session, "li"), User(session, "lead")
    li.save(item := li.open_next(), status="exposed", note=f"{NAME}是人名")
    entry = lead.open_next("identifiers")
    lead.save(entry, terms)
    return item, entry


def test_confirmed_name_is_replaced_everywhere_and_spans_follow(start_review, workspace):
    store_notes(NOTES)
    session = start_review("li")
    li = User(session, "li")
    [finished] = li.annotate(limit=1)
    reported, entry = report_and_confirm(session, {NAME: "name"})
    assert NAME in reported["text"] and entry["notes"] == [["li", f"{NAME}是人名"]]
    assert read_terms(workspace.deid / "names.txt") == [NAME]
    with pytest.raises(ConflictError):
        li.save(finished)
    items = [li.reload(finished), li.open_next()]
    assert NAME not in str(items) and items[1]["id"] == reported["id"]
    assert sorted(list_mentions(item)[0][0] for item in items) == ["肺炎", "胃癌"]
    li.save(items[1])
    assert session.commit()["corrected"] == 0
    assert load_mentions() == {"n0": [("胃癌", "疾病")], "n1": [("肺炎", "疾病")]}
    assert tuple(record.text for record in Store().load("notes")) == NOTES


def test_candidate_is_asked_about_once_and_only_if_plausible(start_review, workspace, monkeypatch):
    def find_candidates(_, text):
        return [Span(i := text.index(NAME), i + 4, "name", 0.3), Span(6, 7, "name", 0.01)]

    monkeypatch.setattr("ehrtool.deid.detection.Detector.find_candidates", find_candidates)
    store_notes([f"{NAME}，确诊胃癌。", f"{NAME}，考虑肺炎。"])
    lead = User(start_review("li"), "lead")
    entry = lead.open_next("identifiers")
    assert list_mentions(entry, "suggestions") == [(NAME, "name")]
    assert entry["counts"]["identifiers"] == 2
    lead.save(entry, {})
    assert lead.open_next("identifiers") is None
    assert read_terms(workspace.deid / "keep.txt") == [NAME]


def test_changed_answer_moves_term_to_keep_list_and_restores_text(start_review, workspace):
    store_notes(NOTES[:1])
    workspace.deid.mkdir(parents=True)
    (workspace.deid / "names.txt").write_bytes("# 职工\r\n林小禾\r\n".encode("gb18030"))
    session = start_review("li")
    _, entry = report_and_confirm(session, {NAME: "name"})
    lead = User(session, "lead")
    lead.save(lead.reload(entry), {})
    assert read_terms(workspace.deid / "names.txt") == ["林小禾"]
    assert read_terms(workspace.deid / "keep.txt") == [NAME]
    assert User(session, "li").open_next()["text"] == NOTES[0]


def test_text_stored_as_deidentified_is_corrected_by_commit(start_review):
    store_notes(
        [create_note(0, NOTES[0], provenance=Provenance(Kind.UNANNOTATED, deidentified=True))]
    )
    session = start_review("li")
    report_and_confirm(session, {NAME: "name"})
    [item] = User(session, "li").annotate()
    assert [session.commit()["corrected"] for _ in range(2)] == [1, 0]
    assert NAME not in item["text"] and Store().load("notes").records[0].text == item["text"]
    assert load_mentions() == {"n0": [("胃癌", "疾病")]}


def test_name_listed_between_runs_is_replaced_in_prepared_records(start_review, workspace):
    store_notes(NOTES[:1])
    assert NAME in User(start_review("li"), "li").open_next()["text"]
    (workspace.deid / "names.txt").write_text(NAME, "utf-8")
    assert NAME not in User(start_review(), "li").open_next()["text"]


@pytest.mark.parametrize("word", ["高峰", "建国", "張偉"])
def test_rejected_word_that_may_be_a_name_applies_to_its_record_only(
    start_review, workspace, monkeypatch, word
):
    candidates = [Span(2, 2 + len(word), "name", 0.3)]
    monkeypatch.setattr("ehrtool.deid.detection.Detector.find_candidates", lambda *_: candidates)
    texts = [f"正值{word}，确诊胃癌。", f"正值{word}，考虑肺炎。"]
    deidentified = Provenance(Kind.UNANNOTATED, deidentified=True)
    store_notes([create_note(i, text, provenance=deidentified) for i, text in enumerate(texts)])
    lead = User(start_review("li"), "lead")
    lead.save(lead.open_next("identifiers"), {})
    assert not (workspace.deid / "keep.txt").exists()
    assert list_mentions(lead.open_next("identifiers"), "suggestions") == [(word, "name")]
    assert word not in Deidentifier(workspace).record(create_note(2, f"姓名：{word}")).text


def test_confirmed_name_is_replaced_at_unmarked_repeats_and_in_notes(start_review):
    store_notes([f"{NOTES[0]}{NOTES[1]}"])
    session = start_review("li", "wang", overlap=1)
    li, wang, lead = (User(session, name) for name in ("li", "wang", "lead"))
    reported, flagged = li.open_next(), wang.open_next()
    wang.save(flagged, status="flagged", note=f"{NAME}要标吗")
    li.save(reported, status="exposed")
    lead.save(entry := lead.open_next("identifiers"), spans=(Span(4, 8, "name"),))
    assert list_mentions(lead.reload(entry)) == [(NAME, "name")] * 2
    assert wang.reload(flagged)["note"] == "***要标吗"
    assert NAME not in str([li.open_next(), wang.reload(flagged), lead.open_next("disputes")])


@pytest.mark.parametrize(("status", "queue"), [("exposed", "identifiers"), ("flagged", "disputes")])
def test_skipped_entry_stays_queued_while_its_record_is_held(start_review, status, queue):
    store_notes(["确诊胃癌。", "考虑肺炎。"])
    session = start_review("li")
    li, lead = User(session, "li"), User(session, "lead")
    li.save(li.open_next(), status=status)
    lead.save(entry := lead.open_next(queue), {}, "skipped")
    assert lead.open_next(queue)["id"] == entry["id"]
