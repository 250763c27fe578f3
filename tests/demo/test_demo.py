import os
from pathlib import Path

import pytest

from ehrtool.compare import train_compare
from ehrtool.demo import pipeline
from ehrtool.demo.records import load_site_records


@pytest.fixture
def tiny_comparison(request, monkeypatch, tiny):
    """Compare with `tiny`, unless EHRTOOL_TEST_FULL_DEMO is set. The first model is full size."""

    def compare_tiny_models(*corpora, models, **options):
        assert [path.name for path in models] == ["demo.toml"]
        return train_compare(*corpora, models=[tiny], **options)

    if not os.environ.get("EHRTOOL_TEST_FULL_DEMO"):
        request.getfixturevalue("in_process_runs")
        monkeypatch.setattr(pipeline, "train_compare", compare_tiny_models)


@pytest.mark.usefixtures("tiny_comparison")
def test_demo_runs_every_stage_and_refuses_planted_leaks(cli, workspace):
    result = cli("demo", "--json").json
    assert result["leaks"] == result["planted_leaks"] > 0
    assert {r["corpus"]: r["verdict"] for r in result["results"]}["sample+"] == "better"
    assert Path(result["report"]).is_file()
    assert Path(result["graph"]).is_file()
    assert [path.name for path in workspace.root.iterdir()] == ["ehrtool-demo"]
    for path in filter(Path.is_file, workspace.root.rglob("*")):
        content = path.read_bytes()
        assert not [s for s in ("林小禾", "13800138000") if s.encode() in content], path


def test_sample_files_in_nonempty_directory_are_refused(cli, tmp_path):
    (tmp_path / "mine").mkdir()
    (existing := tmp_path / "mine" / "notes.csv").write_text("mine")
    assert "new or empty directory" in cli("demo", "--files", "mine", code=2).err
    assert list(existing.parent.iterdir()) == [existing]
    assert existing.read_text() == "mine"


def test_simulated_annotator_keeps_existing_files_and_rejects_unknown_records(cli, tmp_path):
    (batch := tmp_path / "batch").mkdir()
    for name in "ab":
        (batch / f"{name}.txt").write_text(load_site_records()[0].text + "\n", "utf-8")
    (batch / "a.txt.ann").write_text("mine")
    (batch / "c.txt").write_text("这一条不是样例里的病历，脚本没有它的答案。\n", "utf-8")
    assert "c.txt:1:" in cli("demo", "--annotate", batch, code=1).err
    assert not (batch / "b.txt.ann").exists()

    (batch / "c.txt").unlink()
    assert cli("demo", "--annotate", batch, "--json").json == {"files": [f"{batch}/b.txt.ann"]}
    assert "[@心房颤动#疾病和诊断*]" in (batch / "b.txt.ann").read_text("utf-8")
    assert (batch / "a.txt.ann").read_text() == "mine"
