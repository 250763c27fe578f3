import json
import os
import signal
import subprocess
import sys
import time
from dataclasses import replace
from pathlib import Path

import pytest
from bs4 import BeautifulSoup
from filelock import FileLock, Timeout
from markup import parse_marked

from ehrtool.compare import train_compare
from ehrtool.compare.report.examples import select_examples
from ehrtool.compare.systems import ChangedEntity
from ehrtool.corpora import Store, add_records
from ehrtool.deid import Deidentifier
from ehrtool.record import Split
from ehrtool.scoring.mistakes import Mistake


@pytest.fixture
def corpora(notes, stored):
    """`small` knows two of the five drugs; `large` knows them all, and has a planted leak."""
    test = notes("test", 30, Split.TEST)
    small = [
        *notes("train", 20, drugs=["阿司匹林", "奥沙利铂"]),
        *notes("dev", 10, Split.DEV),
        *test,
    ]
    stored("small", small)
    stored("large", [*small, *notes("new", 40), replace(test[0], id="case-1", split=Split.TRAIN)])
    return small


def test_more_data_is_better_and_the_answer_is_reported_and_kept(cli, corpora, tiny, workspace):
    arguments = ("train-compare", "small", "large", "--model", tiny, "--seeds", "3")
    outcome = cli(*arguments, "--json", "--table", "results.md")
    (result,) = outcome.json["results"]
    row = Path("results.md").read_text("utf-8").splitlines()[3]
    assert row.startswith("| tiny | large | 3 | ")
    assert row.endswith("| {:.2f} | {:.2f} | better |".format(*result["interval"]))
    assert (result["model"], result["corpus"], result["verdict"]) == ("tiny", "large", "better")
    assert result["gain"] == pytest.approx(result["f1"] - result["base_f1"])
    assert 0 < result["interval"][0] < result["gain"] < result["interval"][1]
    groups = {row["group"]: row["entities"] for row in result["familiarity"]}
    assert groups == {"seen in training": 12, "seen only by large": 18}
    assert "large: 1 record left out of training; it copies a test record." in outcome.err

    report = Path(outcome.json["report"])
    assert json.loads(report.with_suffix(".json").read_bytes()) == outcome.json
    page = BeautifulSoup(report.read_bytes(), "html.parser")
    assert "</script><b>" in [mark.text for mark in page.select("mark")]
    assert not page.select("script, link, [src]")
    written = [report.with_suffix(".json"), *workspace.models.rglob("*.json")]
    content = "".join(path.read_text("utf-8") for path in written)
    for context in (record.text[:8] for record in corpora):
        assert context not in content
        assert json.dumps(context)[1:-1] not in content

    script = "import sys; from ehrtool.cli import main; sys.modules['torch'] = None; main()"
    again = subprocess.run(
        [sys.executable, "-c", script, *arguments, "--device", "cpu"],
        capture_output=True,
        text=True,
        check=True,
    )
    assert "Already finished: 6 of 6" in again.stderr
    assert f"{result['gain']:+.2f}" in again.stdout


def test_examples_have_their_context_without_identifiers(workspace):
    record = parse_marked("患者林小禾，电话13800138000因[肺炎|病]入院")
    changes = [ChangedEntity(record, record.spans[0], Mistake.MISSED)] * 2
    (example,) = select_examples(changes, Deidentifier(workspace, mask=True))
    assert (example.before[-1], example.mention, example.after) == ("因", "肺炎", "入院")
    assert example.count == 2
    assert "8000" not in example.before


@pytest.mark.usefixtures("in_process_runs")
def test_leaks_refused_while_building_are_reported(cli, corpora, notes, tiny, workspace):
    copy = replace(corpora[-1], id="copy")
    add_records(Store(workspace), "small+", [copy, *notes("new", 3)])
    outcome = cli("train-compare", "small", "small+", "--model", tiny, "--seeds", 1, "--json").json
    refused = [[(leak["id"], leak["of"]) for leak in arm["refused"]] for arm in outcome["arms"]]
    assert refused[0] == []
    assert ("copy", corpora[-1].id) in refused[1]
    assert "refused as leaks" in Path(outcome["report"]).read_text("utf-8")


@pytest.mark.usefixtures("in_process_runs")
def test_the_report_hashes_ids_that_could_identify_someone(cli, corpora, tiny, workspace):
    copies = [replace(corpora[-1], id="ZY20210305"), replace(corpora[-2], id="note-7")]
    add_records(Store(workspace), "small+", copies)
    outcome = cli("train-compare", "small", "small+", "--model", tiny, "--seeds", 1, "--json")
    assert "ZY20210305" in outcome.out
    for suffix in ".html", ".json":
        written = Path(outcome.json["report"]).with_suffix(suffix).read_text("utf-8")
        assert "note-7" in written
        assert "ZY20210305" not in written


@pytest.mark.usefixtures("in_process_runs")
def test_one_corpus_compares_models_with_the_first(cli, corpora, tiny, tmp_path):
    narrow = tmp_path / "narrow.toml"
    narrow.write_text(tiny.read_text().replace("width = 16", "width = 8"))
    common = ("train-compare", "large", "--seeds", 1, "--workers", 1, "--json", "--model", tiny)
    (result,) = cli(*common, "--model", narrow, "--out", "page.html").json["results"]
    assert (result["base_model"], result["model"], result["corpus"]) == ("tiny", "narrow", "large")
    assert "one seed" in (tmp_path / "page.html").read_text("utf-8")

    alone = cli(*common).json
    assert alone["results"] == []
    assert alone["scores"][0]["f1"] == result["base_f1"]

    (same,) = cli(*common, "large@1").json["results"]
    assert (same["gain"], same["interval"], same["verdict"]) == (0, [0, 0], "inconclusive")


@pytest.mark.usefixtures("in_process_runs")
def test_a_base_with_no_test_or_dev_split_needs_only_a_test_set(cli, notes, stored, tiny):
    stored("bare", notes("train", 10))
    stored("ward", [*notes("a", 7), *notes("b", 2, Split.DEV)])
    assert "--test" in cli("train-compare", "bare", "--model", tiny, code=1).err
    outcome = cli(
        "train-compare", "bare", "--model", tiny, "--seeds", 1, "--test", "ward", "--json"
    )
    assert outcome.json["test"]["records"] == 9
    assert "whole schedule" in outcome.err


def test_a_report_that_cannot_be_written_is_refused_before_training(cli, corpora, tiny, workspace):
    cli("train-compare", "small", "--model", tiny, "--out", tiny / "page.html", code=1)
    assert not workspace.models.exists()


def wait_until(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


def is_held(lock):
    try:
        with FileLock(lock, timeout=0):
            return False
    except Timeout:
        return True


@pytest.mark.skipif(os.name != "posix", reason="sends POSIX signals")
@pytest.mark.parametrize("how", ["SIGINT", "SIGKILL"])
def test_workers_end_with_an_unguarded_script(corpora, tiny, tmp_path, workspace, how):
    endless = tiny.read_text().replace("min_steps = 60", "min_steps = 100000\npatience = 100000")
    tiny.write_text(endless)
    (tmp_path / "script.py").write_text(
        "import signal\nfrom ehrtool.compare import train_compare\n"
        "signal.signal(signal.SIGINT, signal.default_int_handler)\n"
        "train_compare('small', models=['tiny.toml'], workers=1)\n"
    )
    with subprocess.Popen([sys.executable, "script.py"], stderr=subprocess.DEVNULL) as parent:
        try:
            wait_until(lambda: any(map(is_held, workspace.models.glob("runs/*.lock"))))
        finally:
            parent.send_signal(getattr(signal, how))
    wait_until(lambda: not any(map(is_held, workspace.models.glob("runs/*.lock"))))
    assert not list(workspace.models.rglob("tagged-*"))


@pytest.mark.usefixtures("in_process_runs")
def test_damaged_result_is_recomputed(corpora, tiny, workspace):
    first = train_compare("small", models=[tiny], seeds=1).entries[0]
    (result_file,) = workspace.models.rglob("tagged-*")
    result_file.write_text("{")
    assert train_compare("small", models=[tiny], seeds=1).entries[0].runs == first.runs


@pytest.mark.usefixtures("in_process_runs")
def test_corpus_objects_are_accepted_in_place_of_names(corpora, tiny):
    small, large = Store().load("small"), Store().load("large")
    actual = train_compare(small, [large, large], models=[tiny], seeds=1, test=small, workers=1)
    assert [arm["corpus"] for arm in actual.to_json()["arms"]] == ["small@1", "large@1"]
    assert (actual.plan.test_name, len(actual.plan.test)) == ("small@1", 30)
