"""Leaks that pass the guard's refusals: short passages, teachers and lexicons."""

import json
from dataclasses import replace
from pathlib import Path

import pytest
from invented import NoteFactory, slice_record

from ehrtool import Workspace, load_model, open_corpus, train_compare, train_model
from ehrtool.compare import explain_verdict, state_verdict, workers
from ehrtool.compare.runs import RunResult
from ehrtool.corpora import Corpus, Schema, Store, add_records, to_native
from ehrtool.record import Kind, Provenance, Split


@pytest.fixture
def factory():
    return NoteFactory()


@pytest.fixture
def base(factory):
    counts = {Split.TRAIN: 20, Split.DEV: 8, Split.TEST: 30}
    records = [r for split, count in counts.items() for r in factory.make_notes(count, split=split)]
    return add_records(Store(), "base", records, split=None, published=True).corpus


@pytest.fixture
def simulate_runs(monkeypatch, base):
    """Replace training by `predict(job, record)`, and return the jobs that were run."""

    def install_predictor(predict):
        jobs_run = []

        def run_locally(_, jobs, gpus, report):
            for job in jobs:
                jobs_run.append(job)
                predicted = tuple(tuple(predict(job, record)) for record in base.split("test"))
                yield job, RunResult(predicted, (), 1, None, 0.0, {})

        monkeypatch.setattr(workers, "run_locally", run_locally)
        return jobs_run

    return install_predictor


def recall_memorized(job, record):
    """Find the last entity, and any whose mention is in the training text."""
    text = "".join(training.text for training in job.run.records)
    return [span for span in record.spans if record.mention(span) in text] + [record.spans[-1]]


def test_gain_that_rests_on_shared_passages_is_not_better(base, factory, simulate_runs):
    simulate_runs(recall_memorized)
    additions = [factory.embed(slice_record(record, 0, 21)) for record in base.split("test")]
    assert len(add_records(Store(), "base+", additions).added) == 30
    comparison = train_compare("base", ["base+"], models=["fast"])
    (result,) = comparison.results
    assert (result.gain.verdict, result.verdict) == ("better", "inconclusive")
    assert "may be a leak" in state_verdict(result)
    contamination = comparison.to_json()["results"][0]["contamination"]
    assert (contamination["entities"], contamination["gain"]) == (30, 0)


def test_passage_too_short_to_refuse_is_masked(base, factory, simulate_runs, cli, tiny):
    jobs = simulate_runs(recall_memorized)
    addition = factory.embed(slice_record(base.split("test")[0], 21, 63))
    (added,) = add_records(Store(), "base+", [addition]).added
    assert added.spans == addition.spans
    comparison = train_compare("base", ["base+"], models=["fast"], seeds=1)
    trained = jobs[-1].run.records[-1]
    assert trained.uncertain == ((63, 104),)
    assert trained.spans == (*addition.spans[:3], *addition.spans[5:])
    assert [finding["id"] for finding in comparison.to_json()["arms"][1]["masked"]] == [added.id]
    assert "1 added records train without a passage" in cli("train", "base+", "--model", tiny).err


def test_lexicon_of_test_mentions_is_named_in_the_verdict(base, simulate_runs, cli):
    simulate_runs(recall_memorized)
    lines = (f"{r.mention(span)}\t{span.label}\n" for r in base.split("test") for span in r.spans)
    Path("terms.tsv").write_text("".join(lines), "utf-8")
    cli("augment", "base", "--into", "more", "--lexicon", "terms.tsv", "--keep-text")
    (result,) = train_compare("base", ["more"], models=["fast"]).results
    assert (result.gain.verdict, result.verdict) == ("better", "inconclusive")
    assert "made from the test records" in explain_verdict(result)


def test_lexicon_that_covers_dev_as_well_keeps_its_gain(base, factory, simulate_runs):
    simulate_runs(recall_memorized)
    sources = [*base.split("test"), *base.split("dev"), *factory.make_notes(60)]
    variants = [
        factory.embed(slice_record(record, 8, 12), provenance=Provenance(Kind.SYNTHETIC))
        for record in sources
    ]
    add_records(Store(), "base+", variants)
    (result,) = train_compare("base", ["base+"], models=["fast"]).results
    assert result.verdict == "better"
    assert "A lexicon gave the additions 30 test mentions" in explain_verdict(result)


@pytest.mark.parametrize(("extra_entities", "seed_count"), [((2, 0, 1), 9), ((6, 6, 6), 3)])
def test_seeds_are_added_only_while_they_could_change_the_verdict(
    extra_entities, seed_count, base, factory, simulate_runs
):
    add_records(Store(), "base+", factory.make_notes(2))
    jobs = simulate_runs(
        lambda job, record: record.spans[
            : 2 + ("+" in job.title) * extra_entities[job.run.seed % 3]
        ]
    )
    comparison = train_compare("base", ["base+"], models=["fast"])
    assert (comparison.seed_count, len(jobs)) == (seed_count, 2 * seed_count)
    assert comparison.results[0].verdict == "better"
    assert train_compare("base", ["base+"], models=["fast"], seeds=2).seed_count == 2


def train_on_sentences(records, settings, root):
    """Return the directory of a model that another workspace trained on each sentence."""
    sentences = [
        replace(slice_record(record, start, start + 21), split=Split.TRAIN)
        for record in records
        for start in range(0, len(record.text), 21)
    ]
    corpus = Corpus("sentences", 1, Schema().extend_labels(sentences), tuple(sentences))
    return train_model(corpus, settings, workspace=Workspace(root)).directory


def write_pool(factory):
    Path("pool.txt").write_text("\n".join(record.text for record in factory.make_notes(5)), "utf-8")


def test_foreign_teacher_of_test_sentences_is_refused_and_counted(
    base, factory, tiny, tmp_path, cli
):
    teacher = train_on_sentences(base.split("test"), tiny, tmp_path / "elsewhere")
    write_pool(factory)
    command = "augment", "base", "--into", "more", "--unlabelled", "pool.txt", "--teacher", teacher
    assert "30 dev or test records" in cli(*command, code=1).err
    assert cli("evaluate", teacher, "base", "--json").json["leaks"] == 30
    Path("tagged.jsonl").write_text(cli("predict", teacher, "pool.txt").out, "utf-8")
    result = cli(
        "corpus", "build", "more", "--base", "base", "--add", "tagged.jsonl", "--json"
    ).json
    assert (result["added"], result["leaks"]) == (0, 5)
    assert result["refused"][0]["reason"] == "was labelled by a model trained on a test record"


@pytest.mark.usefixtures("in_process_runs")
def test_teacher_is_checked_against_another_test_set_after_it_is_gone(
    base, factory, tiny, tmp_path, cli
):
    ward = factory.make_notes(8)
    Path("ward.jsonl").write_text("".join(json.dumps(to_native(r)) + "\n" for r in ward))
    teacher = train_on_sentences(ward, tiny, tmp_path / "elsewhere")
    write_pool(factory)
    Path("tagged.jsonl").write_text(cli("predict", teacher, "pool.txt").out, "utf-8")
    teacher.rename(tmp_path / "moved")
    build = "corpus", "build", "--base", "base", "--add", "tagged.jsonl", "--json"
    assert "a model that cannot be found" in cli(*build[:2], "unchecked", *build[2:]).err
    (tmp_path / "moved").rename(teacher)
    assert cli(*build[:2], "more", *build[2:]).json["added"] == 5
    teacher.rename(tmp_path / "moved")

    options = "--model", tiny, "--seeds", 1, "--test", "ward.jsonl", "--json"
    outcome = cli("train-compare", "base", "more", *options)
    assert "5 records left out of training; each was labelled by a model" in outcome.err
    assert outcome.json["results"][0]["gain"] == 0
    train_model(open_corpus("more"), tiny, name="student")
    assert len(load_model("student").lineage.find_seen_records(ward)) == 8
