import json
import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st
from markup import parse_marked
from openpyxl import Workbook

from ehrtool import load_model
from ehrtool.corpora import export_records
from ehrtool.errors import DataError
from ehrtool.models import TermList

ENTRIES = {"胃": "部位", "胃癌": "疾病", "癌痛": "症状", "CT": "检查", "Mg": "检验", "CA19": "检验"}


@pytest.fixture
def terms():
    (path := Path("terms.tsv")).write_text("胃癌\t疾病\n顺铂\t药品\n", "utf-8")
    return path


@pytest.mark.parametrize(
    "markup",
    [
        "[胃癌|疾病]痛，[胃|部位]胀",
        "İ𠮷查ACTH、[ＣＴ|检查]2次",
        "[Mg|检验]0.8，予5mg",
        "CA199高，[ca19|检验]正常",
        "",
    ],
)
def test_term_list_tags_leftmost_longest_whole_tokens(markup):
    expected = parse_marked(markup)
    assert list(TermList(ENTRIES).tag([expected.text])) == [expected.spans]


@given(st.sets(st.text("甲乙丙", min_size=1, max_size=3), min_size=1), st.text("甲乙丙丁"))
def test_term_list_agrees_with_forward_maximum_matching(mentions, text):
    expected, offset = [], 0
    while offset < len(text):
        length = max((len(m) for m in mentions if text.startswith(m, offset)), default=0)
        expected += [(offset, offset + length)] * bool(length)
        offset += length or 1
    [spans] = TermList(dict.fromkeys(mentions, "A")).tag([text])
    assert [(span.start, span.end) for span in spans] == expected


@pytest.mark.parametrize(
    ("content", "encoding"),
    [
        ("维生素 B1\t药品\n胃癌\t疾病\n胃癌\t症状\n", "utf-8"),
        ("Term list\r\n\r\n维生素 B1\t药品\t12\r\n\t\r\n胃癌\t疾病", "utf-16"),
        ('词表\n名称,类型\n"维生素 B1","药品"\n,\n胃癌,疾病,', "gb18030"),
        ("label\tmention\n药品\t维生素 B1\n疾病\t胃癌", "utf-8-sig"),
        ("药品\t维生素 B1\n疾病\t胃癌\n疾病\t肺癌\n疾病\t肝癌\n药品\t顺铂", "utf-8"),
    ],
)
def test_term_list_in_any_layout_gives_the_same_spans(content, encoding):
    Path("terms.txt").write_bytes(content.encode(encoding))
    model, expected = load_model("terms.txt"), parse_marked("[胃癌|疾病]用[维生素 B1|药品]")
    assert model.labels == ("药品", "疾病")
    assert list(model.tag([expected])) == [expected.spans]


def test_term_list_is_read_from_a_workbook():
    workbook = Workbook()
    for row in ["术语", "类别"], [], ["胃癌", "疾病"]:
        workbook.active.append(row)
    workbook.save("terms.xlsx")
    assert list(load_model("terms.xlsx").tag(["有胃癌"])) == [parse_marked("有[胃癌|疾病]").spans]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("胃癌\t疾病\n肝\n肺\t部位\n脾\n", "terms:2: 2 lines lack .*: 2, 4"),
        ("胃癌\t606\n", "neither a model nor a term list"),
        ("胃癌\n", "neither a model nor a term list"),
        ("", "neither a model nor a term list"),
        ("患者林小禾，确诊胃癌。\n", "neither a model nor a term list"),
        ("".join(f"词{n}\t类{n}\n" for n in range(201)), "200 labels at most, got 201"),
    ],
    ids=["missing labels", "frequencies", "words", "empty", "prose", "too many labels"],
)
def test_invalid_term_list_is_refused_without_its_text(content, message):
    Path("terms").write_text(content, "utf-8")
    with pytest.raises(DataError, match=message) as error:
        load_model("terms")
    assert "胃癌" not in str(error.value)


def test_evaluate_graph_and_extract_accept_a_term_list(cli, terms):
    export_records([parse_marked("[胃癌|疾病]，用[紫杉醇|药品]，顺铂过敏")], out=Path("gold.jsonl"))
    scores = cli("evaluate", terms, "gold.jsonl", "--json").json
    assert (scores["f1"], scores["leaks"]) == (50.0, 0)
    Path("notes.txt").write_text("确诊胃癌。\n", "utf-8")
    cli("graph", "notes.txt", "--model", terms, "--out", "graph")
    assert "胃癌" in Path("graph/nodes.csv").read_text("utf-8-sig")
    cli("extract", "notes.txt", "--model", terms, "--out", "entities.csv")
    assert "胃癌,疾病" in Path("entities.csv").read_text("utf-8-sig")
    assert "term list" in cli("attention", terms, "胃癌", "--out", "a.html", code=1).err


def test_commands_with_a_term_list_do_not_load_torch(cli, terms):
    Path("notes.txt").write_text("今日复查。\n予顺铂化疗。\n", "utf-8")
    cli("corpus", "add", "notes", "notes.txt")
    script = """
import contextlib, sys
from ehrtool.cli import main
for command in "predict terms.tsv notes", "export-yedda notes b --model terms.tsv --pick 1":
    with contextlib.suppress(SystemExit):
        main(command.split())
assert "torch" not in sys.modules
"""
    output = subprocess.check_output([sys.executable, "-c", script], encoding="utf-8")
    assert json.loads(output.splitlines()[1])["spans"] == [{"start": 1, "end": 3, "label": "药品"}]
    assert Path("b/b-001.txt").read_text("utf-8") == "予[$顺铂#药品*]化疗。\n"


def test_short_list_with_labels_first_is_not_reversed():
    rows = ["疾病\t胃癌", "疾病\t肺炎", "药品\t顺铂", "药品\t吗啡", "部位\t肝", "检查\t彩超"]
    (path := Path("terms.tsv")).write_text("\n".join(rows), "utf-8")
    assert set(TermList.load(path).labels) == {"疾病", "药品", "部位", "检查"}
