"""Erasure of patients and records, and the confirmation of commands that delete."""

import io
import random
import shutil
import sqlite3
from contextlib import closing
from dataclasses import replace
from pathlib import Path

import pytest
from corpus_helpers import make_records, write_records

from ehrtool import Deidentifier, EhrtoolError, erase_records
from ehrtool.annotate import ReviewState
from ehrtool.corpora import Lineage, Schema, Store
from ehrtool.models import Card
from ehrtool.record import Kind, Provenance, Split

FIXTURE = Path(__file__).parents[1] / "fixtures/format-1"
SCHEMA = Schema(("药物",))


@pytest.fixture
def store(workspace):
    return Store(workspace)


@pytest.fixture
def notes(store):
    """Twenty records, two for each of the patients P0 to P9, stored as `notes`."""
    records = [
        replace(r, text=f"{r.text}，电话1380013{8000 + i}", patient=f"P{i // 2}")
        for i, r in enumerate(make_records(20, split=Split.TRAIN))
    ]
    write_version(store, "notes", records)
    return records


def write_version(store, name, records, parent=None):
    with store.transaction(write=True) as transaction:
        base = parent and transaction.load_corpus(parent)
        inherited = {record.id: record for record in base or ()}
        records = [old if (old := inherited.get(r.id)) == r else r for r in records]
        return transaction.write(name, base, SCHEMA, records, "add")


def list_ids(store, ref):
    return [record.id for record in store.load(ref)]


def is_in_store_files(store, text):
    return any(text.encode() in path.read_bytes() for path in store.path.parent.glob("store.*"))


def test_patient_leaves_every_version_and_dependent_corpus(store, notes, cli):
    write_version(store, "notes", notes[1:], "notes")
    write_version(store, "notes+", notes, "notes@1")
    write_version(store, "merged", [replace(notes[1], id="renamed"), notes[5]])
    report = cli("corpus", "erase", "notes", "--patient", "P0", "--json").json
    assert report["erased"] == {
        "notes@1": ["0-0", "0-1"],
        "notes@2": ["0-1"],
        "notes+@1": ["0-0", "0-1"],
        "merged@1": ["renamed"],
    }
    for ref in ("notes@1", "notes@2", "notes+"):
        assert list(store.load(ref)) == notes[2:]
        assert store.list_history(ref)[-1].counts["train"] == 18
    assert not is_in_store_files(store, notes[0].text[:10])
    assert not is_in_store_files(store, "renamed")
    assert is_in_store_files(store, notes[2].text)


def test_pseudonymized_copies_and_variants_are_erased(store, notes, cli):
    cli("corpus", "export", "notes", "--out", "notes.jsonl")
    Path("clean.jsonl").write_text(cli("deid", "notes.jsonl").out, "utf-8")
    cli("corpus", "add", "clean", "clean.jsonl", "--split", "train")
    other = replace(
        make_records(1, 7, split=Split.TRAIN)[0], patient=Deidentifier().pseudonym("P0")
    )
    write_version(store, "later", [other])
    variant = replace(
        make_records(1, 8, split=Split.TRAIN)[0],
        patient="P3",
        provenance=Provenance(Kind.SYNTHETIC, parents=("0-6", "0-0")),
    )
    write_version(store, "notes+", [*notes, variant], "notes")
    erased = erase_records("notes", patients="P0").erased
    assert {ref: len(ids) for ref, ids in erased.items()} == {
        "notes@1": 2,
        "clean@1": 2,
        "later@1": 1,
        "notes+@1": 3,
    }
    assert "0-6" in list_ids(store, "notes+")


def test_record_without_key_takes_its_deidentified_and_annotated_copies(store, notes, cli):
    records = [replace(record, patient=None) for record in notes]
    write_version(store, "notes", records)
    write_version(store, "clean", list(Deidentifier().records(records)))
    cli("export-yedda", "notes", "batch")
    erasure = erase_records("notes", records=["0-3"])
    assert erasure.erased == {"notes@1": ["0-3"], "notes@2": ["0-3"], "clean@1": ["0-3"]}
    assert [(a.kind, a.name) for a in erasure.artifacts] == [("batch", "batch-001.txt")]
    assert not is_in_store_files(store, notes[3].text[:10])


def test_erasing_a_variant_keeps_its_deidentified_parent(store, notes):
    parent = replace(notes[0], provenance=Provenance(source="a.jsonl:1", deidentified=True))
    provenance = Provenance(Kind.SYNTHETIC, "a.jsonl:1", (parent.id,), deidentified=True)
    variant = replace(parent, id="variant", text=parent.text + "无", provenance=provenance)
    write_version(store, "small", [parent, variant])
    assert erase_records("small", records="variant").erased == {"small@1": ["variant"]}


def test_colliding_ids_keys_and_texts_of_other_patients_stay(store, notes):
    unrelated = replace(make_records(1, 5, split=Split.TRAIN)[0], id="0-0", patient="P0")
    write_version(store, "other", [unrelated])
    write_version(store, "notes", [*notes, replace(notes[0], id="twin", patient="P9")], "notes")
    erasure = erase_records("notes", patients=["P0"])
    assert erasure.kept == {"other@1": ["0-0"], "notes@2": ["twin"]}
    assert list(store.load("other")) == [unrelated]


@pytest.mark.parametrize("seed", range(8))
def test_random_history_loses_exactly_the_patient(store, seed):
    rng, expected = random.Random(seed), {}
    pool = [
        replace(record, id=str(index % 8), patient=f"P{index % 3}")
        for index, record in enumerate(make_records(16, seed, split=Split.TRAIN))
    ]
    expected["a@1"] = list(write_version(store, "a", pool[:8]))
    for _ in range(6):
        records = {record.id: record for record in rng.sample(pool, 7)}.values()
        ref = write_version(store, rng.choice("abc"), records, rng.choice(list(expected))).ref
        expected[ref] = list(store.load(ref))
    erase_records("a", patients="P1")
    for ref, records in expected.items():
        remaining = {record for record in records if record.patient != "P1"}
        assert {r.text for r in store.load(ref)} == {r.text for r in remaining}
        assert store.list_history(ref)[-1].counts["train"] == len(remaining)
    assert not any(is_in_store_files(store, r.text) for r in pool if r.patient == "P1")


def test_text_in_free_pages_is_removed_and_row_ids_stay(store, notes):
    with closing(sqlite3.connect(store.path, isolation_level=None)) as database:
        database.execute("PRAGMA secure_delete = OFF")
        database.execute("CREATE TABLE stale AS SELECT body FROM records, (VALUES (1), (2), (3))")
        database.execute("DROP TABLE stale")
    write_version(store, "other", others := make_records(450, 3, split=Split.TRAIN))
    stream = store.stream("other")
    first = next(stream)
    assert erase_records("notes", patients="P4").compacted
    assert not is_in_store_files(store, notes[8].text[:10])
    assert [first, *stream] == others


def test_file_name_leaves_the_history(store, notes, cli):
    write_records("林小禾.jsonl", make_records(1, 4, patient="L"))
    cli("corpus", "add", "notes", "林小禾.jsonl", "--split", "train")
    cli("corpus", "erase", "notes", "--patient", "L")
    assert not is_in_store_files(store, "林小禾")


def test_format_1_store_is_erased(workspace, store):
    shutil.copytree(FIXTURE, workspace.root)
    record = store.load("old").split("train")[0]
    erasure = erase_records("old", records=record.id)
    assert "models/old" in [artifact.name for artifact in erasure.artifacts]
    assert record.id not in list_ids(store, "old+")
    assert not is_in_store_files(store, record.text)


def test_only_models_made_from_the_patient_are_named(workspace, store, notes):
    splits = [Split.TRAIN] * 16 + [Split.DEV] * 2 + [Split.TEST] * 2
    write_version(store, "notes", [replace(r, split=s) for r, s in zip(notes, splits, strict=True)])
    directory = shutil.copytree(FIXTURE / "models/old", workspace.models / "ward")
    replace(Card.load(directory), corpus="notes@2").save(directory)
    Lineage.from_records(notes[:16]).save(directory)
    shutil.copytree(directory, workspace.models / "runs" / "abc")
    (workspace.models / "encoder").mkdir()
    (workspace.models / "encoder" / "pretraining.json").write_text("{}")
    edited = replace(notes[0], text="患者" + notes[0].text)
    Lineage.from_records([edited]).save(workspace.models / "encoder")

    def list_artifacts(key):
        artifacts = erase_records("notes", patients=key, dry_run=True).artifacts
        return [(artifact.kind, artifact.name, artifact.reason) for artifact in artifacts]

    assert list_artifacts("P0") == [
        ("encoder", "models/encoder", "trained on it"),
        ("run", "models/runs/abc", "trained on it"),
        ("model", "models/ward", "trained on it"),
    ]
    assert ("model", "models/ward", "tuned on it as dev") in list_artifacts("P8")
    assert list_artifacts("P9") == []


def test_name_list_and_trained_tagger_are_named(workspace, store, notes, cli):
    write_version(store, "notes", [replace(notes[0], text="陪同人張偉。"), *notes[1:]], "notes")
    workspace.deid.mkdir()
    (workspace.deid / "names.txt").write_text("张伟\n李娜\n", "utf-8")

    def list_artifacts(key):
        artifacts = erase_records("notes", patients=key, dry_run=True).artifacts
        return [(artifact.kind, artifact.name) for artifact in artifacts]

    assert list_artifacts("P0") == [("list", "deid/names.txt")]
    assert list_artifacts("P1") == []
    output = cli("corpus", "erase", "notes", "--patient", "P0", "--dry-run").out
    assert "names.txt: has 1 of" in output and "张伟" not in output
    (workspace.deid / "tagger.npz").touch()
    assert list_artifacts("P1") == [("tagger", "deid/tagger.npz")]


def test_remove_names_the_review_that_stays(workspace, notes, cli):
    state = ReviewState(workspace, "notes")
    with state.keep_open():
        assert str(state.path) in cli("corpus", "remove", "notes").err
    assert state.path.exists()


def test_unknown_key_and_dry_run_change_nothing(store, notes, cli):
    before = store.path.read_bytes()
    with pytest.raises(EhrtoolError, match="patient key 2 of 2"):
        erase_records("notes", patients=["P0", "P99"])
    assert "record id 1 of 1" in cli("corpus", "erase", "notes", "--record", "x", code=1).err
    assert "--patient KEY" in cli("corpus", "erase", "notes", code=2).err
    assert "notes@1: 2" in cli("corpus", "erase", "notes", "--patient", "P0", "--dry-run").out
    assert store.path.read_bytes() == before


@pytest.mark.parametrize("command", [("remove", "notes"), ("erase", "notes", "--patient", "P0")])
@pytest.mark.parametrize(
    ("answer", "flags", "code"), [("y\n", (), 0), ("\n", (), 1), ("", (), 1), ("", ("--yes",), 0)]
)
def test_terminal_is_asked_before_deletion(
    store, notes, cli, monkeypatch, command, answer, flags, code
):
    monkeypatch.setattr("ehrtool.cli.commands.corpus_removal.is_interactive", lambda: True)
    monkeypatch.setattr("sys.stdin", io.StringIO(answer))
    result = cli("corpus", *command, *flags, code=code)
    assert ("Continue?" in result.err) == (not flags)
    assert is_in_store_files(store, notes[0].text) == bool(code)


def test_remove_without_terminal_reports_and_deletes(store, notes, cli):
    write_version(store, "notes+", notes, "notes")
    result = cli("corpus", "remove", "notes", "--json")
    assert result.json == {"removed": "notes"}
    assert "20 records" in result.err
    assert "keep its records: notes+" in result.err
