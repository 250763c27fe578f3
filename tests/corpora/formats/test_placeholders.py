import re
import shutil
from pathlib import Path

import pytest
from format_helpers import read_with_notes, write_json_lines, write_text

from ehrtool.corpora import read_records
from ehrtool.record import Kind

CMEEE_ENTITY = {"start_idx": 0, "end_idx": 0, "type": "sym", "entity": "咳"}


@pytest.mark.parametrize(
    "content",
    [
        '[{"text": "咳", "entities": []}, {"text": "喘", "entities": []}]',
        '{"originalText": "咳", "entities": []}\n{"originalText": "喘", "entities": []}',
        '{"text": "咳", "label": {}}\n{"text": "喘", "label": {}}',
        "咳 O\n\n喘 O\n",
    ],
)
def test_file_with_no_entity_at_all_is_unannotated_unless_it_holds_predictions(content):
    path = write_text("test.txt", content)
    records, notes = read_with_notes(path)
    assert [(r.text, r.annotated) for r in records] == [("咳", False), ("喘", False)]
    assert "none of its 2 records has an entity" in notes
    assert [r.annotated for r in read_records(path, strict_tags=True)] == [True, True]


@pytest.mark.parametrize("empty_count", [2, 500])
def test_records_without_entities_are_gold_if_a_later_one_has_some(empty_count):
    empty_items = [{"text": "无", "entities": []}] * empty_count
    path = write_json_lines(*empty_items, {"text": "咳", "entities": [CMEEE_ENTITY]}, *empty_items)
    records = list(read_records(path))
    assert [len(r.spans) for r in records] == [0] * empty_count + [1] + [0] * empty_count
    assert {record.provenance.kind for record in records} == {Kind.GOLD}


def test_native_records_with_empty_spans_stay_gold():
    path = write_json_lines(*[{"text": "无", "spans": [], "metadata": {"type": "门诊"}}] * 2)
    assert [record.provenance.kind for record in read_records(path)] == [Kind.GOLD] * 2


def write_brat_directory(directory, *annotations):
    Path(directory).mkdir(parents=True)
    for index, annotation in enumerate(annotations):
        write_text(f"{directory}/{index}.txt", "咳")
        write_text(f"{directory}/{index}.ann", annotation)


@pytest.mark.parametrize("is_zipped", [False, True])
def test_brat_directory_of_empty_files_is_unannotated_unless_it_holds_predictions(is_zipped):
    write_brat_directory("all/done", "T1\ta 0 1\t咳\n", "")
    write_brat_directory("all/new", "", "\r\n", "\ufeff")
    path = shutil.make_archive("all", "zip", "all") if is_zipped else "all"
    records, notes = read_with_notes(path)
    assert [record.annotated for record in records] == [True, True, False, False, False]
    assert re.search(r"3 \.ann files, such as \S*new.0\.ann, .* unannotated", notes)
    assert re.search(r"1 empty \.ann files, such as \S*done.1\.ann, count as annotated", notes)
    assert [record.annotated for record in read_records(path, strict_tags=True)] == [True] * 5


def test_single_empty_brat_file_is_gold():
    write_brat_directory("one", "")
    assert [record.provenance.kind for record in read_records("one")] == [Kind.GOLD]
