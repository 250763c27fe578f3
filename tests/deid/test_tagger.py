import json
import pickle
import random
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from ehrtool.deid import Deidentifier, find_identifiers
from ehrtool.deid.detection import Detector
from ehrtool.deid.lexicon import DATA_DIRECTORY
from ehrtool.deid.tagger import network
from ehrtool.deid.tagger.network import load_bundled_tagger
from ehrtool.models import CompactNetwork
from ehrtool.record import Record

NOTE = "患者沈若溪，女，因黑便3天于瑞金医院就诊，其妻Grace陪同。\n查体：墨菲征阴性。"


def write_records(name, marked_texts):
    """Write each `(before, mention, after, label)` of `marked_texts` as a record with one span."""
    rows = (
        {"text": a + b + c, "spans": [{"start": len(a), "end": len(a + b), "label": label}]}
        for a, b, c, label in marked_texts
    )
    Path(name).write_text("\n".join(map(json.dumps, rows)), "utf-8")
    return name


def test_numpy_forward_pass_equals_torch():
    tagger, rng = load_bundled_tagger(), random.Random(0)
    trainable = CompactNetwork(tagger.weights)
    for text in (NOTE, *("".join(rng.choices(NOTE + "𠮷😀", k=k)) for k in (1, 2, 3, 9, 300))):
        rows = tagger.vocabulary.compute_rows(text)[:, None]
        # Padding must not change the result.
        logits = trainable(np.pad(rows, ((0, 0), (0, 0), (0, 5))), np.array([len(text)]))
        expected = logits[0, : len(text)].softmax(-1).detach().numpy().T
        np.testing.assert_allclose(tagger.compute_probabilities(text), expected, atol=1e-4)
    assert all(np.array_equal(a, tagger.weights[k]) for k, a in trainable.export_weights().items())


def test_window_boundaries_do_not_change_probabilities(monkeypatch):
    expected = load_bundled_tagger().compute_probabilities(NOTE * 3)
    monkeypatch.setattr(network, "_WINDOW_CHARACTERS", 7)
    actual = load_bundled_tagger().compute_probabilities(NOTE * 3)
    np.testing.assert_allclose(actual, expected, atol=1e-4)


def test_batch_gives_same_identifiers_as_single_texts():
    rng = random.Random(0)
    texts = [NOTE[i : i + rng.randrange(20)] for i in rng.choices(range(len(NOTE)), k=100)]
    expected = list(map(find_identifiers, texts))
    assert any(expected)
    assert Detector().find_in_batch(texts) == expected


def test_detection_does_not_import_torch():
    script = "import sys, ehrtool.deid as d; assert d.find_identifiers('患者沈若溪，女')"
    subprocess.run(
        [sys.executable, "-c", f"{script}; assert 'torch' not in sys.modules"], check=True
    )


def test_bundled_data_is_at_most_15_megabytes():
    assert sum(path.stat().st_size for path in DATA_DIRECTORY.iterdir()) <= 15e6


def test_trained_tagger_is_used_by_every_deidentifier_of_workspace(cli, workspace):
    # In this invented hospital, a field with an ordinary word holds the nurse's alias.
    aliases = ["苹果", "台灯", "轮船", "铅笔", "面包", "书包", "沙发", "钢琴"]
    marked = [("今日换药一次，使用", alias, "。无渗出。", "姓名") for alias in aliases]
    text = "今日换药一次，使用沙发。患者沈若溪在瑞金医院查彩超。"
    assert "沙发" in Deidentifier().record(Record("1", text)).text
    result = json.loads(cli("deid-train", write_records("a.jsonl", marked), "--json").out)
    assert (result["records"], result["missed"]) == (8, [8, 0])
    expected = "今日换药一次，使用〔姓名〕。患者〔姓名〕在〔医院〕查彩超。"
    Path("a.txt").write_text(text, "utf-8")
    assert cli("deid", "a.txt", "--mask").out == expected + "\n"
    cli("corpus", "add", "notes", "a.txt")
    cli("export-yedda", "notes", "batch")
    exported = "".join(path.read_text("utf-8") for path in Path("batch").glob("*.txt"))
    assert "换药" in exported
    assert "沙发" not in exported
    # A cluster's worker has the detector, but not the workspace.
    serialized = pickle.dumps(Deidentifier().detector)
    Path(result["tagger"]).unlink()
    assert len(pickle.loads(serialized)(text)) == len(find_identifiers(text)) + 1 == 3
    assert "沙发" in Deidentifier().record(Record("1", text)).text


def test_draft_has_original_text_with_identifiers_as_spans(cli):
    Path("a.txt").write_text("患者沈若溪，电话13900139000\n无发热", "utf-8")
    first, second = map(json.loads, cli("deid-draft", "a.txt").out.splitlines())
    assert first["text"] == "患者沈若溪，电话13900139000"
    assert [tuple(span.values()) for span in first["spans"]] == [(2, 5, "name"), (8, 19, "phone")]
    assert second["spans"] == []


def test_training_refuses_clinical_labels_and_unannotated_text(cli, workspace):
    path = write_records("a.jsonl", [("患者", "沈若溪", "", "name"), ("有", "咳嗽", "", "症状")])
    assert "a.jsonl:2: the label 症状" in cli("deid-train", path, code=1).err
    Path("a.txt").write_text("患者沈若溪", "utf-8")
    assert "no gold record" in cli("deid-train", "a.txt", code=1).err
    assert not (workspace.deid / "tagger.npz").exists()


@pytest.mark.parametrize("length", [0, 10, 100_000])
def test_damaged_tagger_is_an_error_that_names_its_file(cli, workspace, length):
    workspace.deid.mkdir(parents=True)
    content = (DATA_DIRECTORY / "tagger.npz").read_bytes()[:length]
    (workspace.deid / "tagger.npz").write_bytes(content)
    Path("a.txt").write_text("患者沈若溪", "utf-8")
    result = cli("deid", "a.txt", code=1)
    assert "tagger.npz" in result.err
    assert not result.out
