import shutil
from dataclasses import replace

from invented import NoteFactory
from review_helpers import (
    TERMS,
    User,
    create_note,
    find_spans,
    list_mentions,
    load_mentions,
    store_notes,
)

from ehrtool.annotate.review.learning.terms import TermSuggester
from ehrtool.models import TermList
from ehrtool.record import Provenance, Record, Span, Split


def generate_texts(count):
    factory = NoteFactory()
    fillers = (factory.make_passage(1).text[:6] for _ in range(count))
    return [f"{filler}，确诊胃癌，口服阿司匹林。" for filler in fillers]


def create_gold(index, text, **fields):
    return create_note(index, text, spans=find_spans(text), provenance=Provenance(), **fields)


def test_terms_are_learned_and_dropped_when_mostly_unmarked():
    terms = TermSuggester(TermList({"发热": "疾病", "胃癌": "部位"}))
    text = "发热，胃癌，肺炎"
    assert terms.add_terms(text, ()) == (Span(0, 2, "疾病"), Span(3, 5, "部位"))
    terms.learn_records([Record("", text, find_spans(text))])
    assert terms.add_terms(text, ()) == (Span(3, 5, "疾病"), Span(6, 8, "疾病"))
    assert terms.add_terms(text, (Span(6, 7, "部位"),)) == (Span(3, 5, "疾病"), Span(6, 7, "部位"))


def test_retrained_model_suggests_and_ranks_unfamiliar_record_first(start_review, tiny, workspace):
    texts, unfamiliar = generate_texts(40), "胃司确匹癌口林服阿诊，服癌诊阿口胃。"
    held_out = [create_gold(i, texts[i], split=Split.DEV) for i in range(5)]
    gold = [create_gold(i, texts[i]) for i in range(5, 25)]
    store_notes([*held_out, *gold, *texts[25:], unfamiliar])
    session = start_review(settings=tiny)
    while session.model_loop.run_step():
        pass
    summary = session.get_summary()
    [point] = summary["curve"]
    assert (point["records"], point["held_out"]) == (20, 5) and point["f1"] > 90
    assert (summary["model"]["source"], summary["model"]["next_training"]) == ("retrained", 30)
    with session.state.transaction() as transaction:
        first, *_, last = transaction.list_tasks("status = 'open' ORDER BY priority")
    assert first.text == User(session, "lead").open_next()["text"] == unfamiliar
    assert last.predicted == find_spans(last.text)
    resumed = start_review(settings=tiny).get_summary()
    assert (resumed["model"], resumed["curve"]) == (summary["model"], summary["curve"])

    [card] = workspace.models.glob("runs/review-notes/*/card.json")
    shutil.copytree(card.parent, workspace.models / "ward")
    shutil.rmtree(session.state.path.parent)
    session = start_review(model="ward", settings=tiny)
    assert User(session, "lead").open_next()["text"] == unfamiliar
    # The same run gives the same model, which does not score higher.
    assert session.model_loop.run_step() and session.get_summary()["model"]["source"] == "initial"


def test_planted_label_error_is_queued_and_its_correction_committed(start_review, tiny):
    records = [create_gold(i, text) for i, text in enumerate(generate_texts(30))]
    for index, split in (7, Split.TRAIN), (8, Split.TEST):
        records[index] = replace(records[index], spans=records[index].spans[:1], split=split)
    store_notes(records)
    session = start_review(settings=tiny)
    session.model_loop.request_label_errors()
    session.model_loop.run_step()
    lead = User(session, "lead")
    item = lead.open_next("errors")
    assert item["text"] == records[7].text and item["counts"]["errors"] == 1
    assert list_mentions(item, "suggestions") == [("阿司匹林", "药物")]
    assert session.commit()["updated"] == 0
    lead.save(item, TERMS)
    assert session.commit()["updated"] == 1 and len(load_mentions()["n7"]) == 2
