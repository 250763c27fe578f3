import json
import re
from pathlib import Path

import pytest


def write_file(name, text, encoding="utf-8"):
    Path(name).write_bytes(text.encode(encoding))
    return name


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "gb18030", "utf-16"])
def test_plain_text_gives_one_line_per_input_line(cli, encoding):
    notes = write_file("a.txt", "患者林小禾，发热\r\n\r\n高血压\r\n", encoding)
    assert cli("deid", notes, "--mask").out == "患者〔姓名〕，发热\n\n高血压\n"


def test_records_keep_spans_and_counter_ids_and_other_ids_are_hashed(cli):
    span = {"start": 6, "end": 8, "label": "症状"}
    rows = [
        {"id": id_, "patient": "林小禾", "text": "患者林小禾，发热", "spans": [span]}
        for id_ in ("note-1", "ZY20210305", "linxiaohe")
    ]
    out = cli("deid", write_file("a.jsonl", "\n".join(map(json.dumps, rows))), "--mask").out
    records = [json.loads(line) for line in out.splitlines()]
    assert records[0]["id"] == "note-1"
    assert records[0]["spans"] == [{"start": 7, "end": 9, "label": "症状"}]
    assert len({record["patient"] for record in records}) == 1
    assert not any(value in out for value in ("林小禾", "20210305", "linxiaohe"))


def test_audit_has_kinds_and_offsets_without_values(cli):
    result = cli("deid", write_file("a.txt", "发热\n电话13800138000"), "--audit", "audit.jsonl")
    assert "phone 1" in result.err
    assert "13800138000" not in result.err + result.out
    locations = [{"kind": "phone", "start": 2, "end": 13}]
    assert json.loads(Path("audit.jsonl").read_text()) == {
        "version": 1,
        "record": 2,
        "found": locations,
    }


def test_audit_does_not_overwrite_existing_file(cli):
    notes = write_file("a.txt", "发热")
    assert "exists" in cli("deid", notes, "--audit", notes, code=2).err
    assert Path(notes).read_text(encoding="utf-8") == "发热"


def test_names_and_keep_options_are_applied(cli):
    lists = (
        "--names",
        write_file("n.txt", "豆包，阿呆"),
        "--keep",
        write_file("k.txt", "青川市人民医院"),
    )
    result = cli("deid", write_file("a.txt", "豆包在青川市人民医院"), "--mask", *lists)
    assert result.out == "〔姓名〕在青川市人民医院\n"


def test_line_over_record_limit_is_accepted(cli):
    notes = write_file("a.txt", "1234567890" * 100_001)
    assert cli("deid", notes, "--mask").out == "〔编号〕\n"


def test_header_or_question_applies_to_following_lines(cli):
    lines = "姓名，年龄\n\n付出，93\n高度，45\n小结。\n高度，45\n叫什么名字？\n方向。\n"
    masked = re.sub("付出|高度(?=，45\n小)|方向", "〔姓名〕", lines).replace("93", "〔高龄〕")
    assert cli("deid", write_file("a.txt", lines), "--mask", "--independent-lines").out == masked


def test_header_does_not_apply_to_next_file(cli):
    Path("notes").mkdir()
    write_file("notes/a.txt", "姓名|诊断\n")
    write_file("notes/b.txt", "高度|规范\n")
    assert cli("deid", "notes", "--mask").out == "姓名|诊断\n高度|规范\n"


def test_missing_file_exits_with_1(cli):
    assert "no such file" in cli("deid", "absent.txt", code=1).err


def test_table_column_is_deidentified_per_patient(cli, tmp_path):
    rows = "住院号,病程\nZY7,患者林小禾，发热\nZY7,林小禾今日退热\n"
    (tmp_path / "ward.csv").write_text(rows, "utf-8")
    out = cli("deid", "ward.csv", "--column", "病程", "--patient-column", "住院号", "--mask").out
    first, second = map(json.loads, out.splitlines())
    assert [first["text"], second["text"]] == ["患者〔姓名〕，发热", "〔姓名〕今日退热"]
    assert first["patient"] == second["patient"] != "ZY7"
