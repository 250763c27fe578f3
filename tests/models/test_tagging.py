import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from markup import parse_marked

from ehrtool.errors import UsageError
from ehrtool.models import model as model_module
from ehrtool.models.calibration import fit_calibration
from ehrtool.record import Record, Span


@pytest.fixture(params=["crf", "span"])
def tagger(request):
    """If it were named `model`, each change of its parameter would retrain that session fixture."""
    return request.getfixturevalue("model" if request.param == "crf" else "span_model")


@pytest.mark.parametrize(
    "markup",
    [
        "患者\u200b无 3天，因[肺炎|疾病和诊断]",
        "服김无，予[阿司匹林|药物]",
        "𠮷患者因[肺炎|疾病和诊断]",
        "予100mg[阿司匹林|药物]",
        "[CT|影像检查]示㖞无",
        "无" * 600 + "[肺炎|疾病和诊断]",
        "无" * 508 + "[慢性胃炎|疾病和诊断]",
    ],
    ids=range(7),
)
def test_offsets_refer_to_the_text_as_given(tagger, markup):
    record = parse_marked(markup)
    assert set(record.spans) <= set(next(tagger.tag([record.text])))


def test_no_window_edge_splits_an_entity(tagger):
    records = [parse_marked("无" * n + "[慢性胃炎|疾病和诊断]" + "无" * 40) for n in range(1, 70)]
    assert list(tagger.tag(r.text for r in records)) == [r.spans for r in records]


def test_empty_and_tiny_texts_get_the_same_result_as_alone(tagger):
    texts = ["", "癌", "因胃癌", "", "予头孢" * 30, ""]
    assert list(tagger.tag(texts)) == [next(tagger.tag([text])) for text in texts]
    assert list(tagger.tag([])) == []


@given(
    st.lists(st.text(st.characters() | st.sampled_from("肺炎头孢\r\n\0"), max_size=80), max_size=4)
)
def test_any_text_gets_flat_spans_in_range(tagger, texts):
    for text, spans, marginals in zip(
        texts, tagger.tag(texts), tagger.marginals(texts), strict=True
    ):
        edges = [0, *(index for span in spans for index in (span.start, span.end)), len(text)]
        assert edges == sorted(edges)
        assert all(0 < span.confidence <= 1 for span in spans)
        assert marginals.sum(1) == pytest.approx([1] * len(text), abs=1e-4)


def test_several_cores_give_the_same_spans_in_the_same_order(tagger, monkeypatch):
    monkeypatch.setattr(model_module, "_CHUNK_CHARACTERS", 100)
    texts = ["无" * n + "因肺炎" for n in range(80)]
    alone, threads = list(tagger.tag(texts)), torch.get_num_threads()
    torch.set_num_threads(3)
    try:
        assert list(tagger.tag(texts)) == alone
        assert torch.get_num_threads() == 3
    finally:
        torch.set_num_threads(threads)


def test_one_string_is_not_taken_for_a_list_of_characters(tagger):
    with pytest.raises(UsageError, match="list of texts"):
        list(tagger.tag("肺炎"))


def test_calibration_lowers_overconfidence_to_the_precision():
    import math

    gold = [Record(str(n), "癌", (Span(0, 1, "病"),) * (n % 4 > 0)) for n in range(2000)]
    slope, intercept = fit_calibration(gold, [[Span(0, 1, "病", 0.99)]] * 2000)
    assert 1 / (1 + math.exp(-slope * math.log(99) - intercept)) == pytest.approx(0.75, abs=0.01)
