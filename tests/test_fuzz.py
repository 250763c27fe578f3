"""For any input, a parser returns valid records or raises an error that names the file."""

import io
import json
import os
import zipfile
from pathlib import Path

import openpyxl
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from ehrtool.annotate.align import project_spans
from ehrtool.annotate.yedda.markup import parse_markup
from ehrtool.annotate.yedda.reading import read_annotation_files
from ehrtool.corpora import read_records, to_native
from ehrtool.crawl.page import read_page
from ehrtool.crawl.profile import Profile
from ehrtool.deid import Deidentifier
from ehrtool.deid.lexicon import CUE_WORDS, NAME_WORDS
from ehrtool.errors import EhrtoolError
from ehrtool.io import Columns
from ehrtool.record import Edit, Record, Span

fuzz = settings(max_examples=int(os.environ.get("EHRTOOL_FUZZ_EXAMPLES", 60)))
SPECIAL_CHARACTERS = [*' \t\n\r,;"\ufeff\u200b\x1f\x85²٣𠮷痛', "\r\n"]


def concatenate_fragments(*fragments, extras=SPECIAL_CHARACTERS):
    return st.lists(st.sampled_from(fragments) | st.sampled_from(extras), max_size=30).map("".join)


def read_or_reject(path, **options):
    """Return the records of `path`, which must be serializable, or None after a valid error."""
    try:
        records = list(read_records(path, **options))
    except EhrtoolError as error:
        assert Path(path).stem in str(error)
        return None
    json.dumps([to_native(record) for record in records], ensure_ascii=False).encode()
    return records


def list_mentions(record):
    return [(record.mention(span), span.label) for span in record.spans]


@fuzz
@given(concatenate_fragments("[@", "[$", "#A*]", "＃B*]", "#*]", "#", "*]", "[", "]", "200"))
def test_yedda_parser_removes_only_complete_marks(line):
    parsed = parse_markup(line)
    ends = [offset for offset, _ in parsed.pieces[1:]] + [len(parsed.text)]
    for (start, column), end in zip(parsed.pieces, ends, strict=True):
        assert line[column - 1 :].startswith(parsed.text[start:end])
    assert all(span.end <= len(parsed.text) for span in parsed.columns)
    Path("a.ann").write_bytes(f"[@胃癌#病*]\n{line}".encode())
    (file,) = read_annotation_files(["a.ann"])
    assert (file.copies[0].text, file.copies[0].spans) == ("胃癌", (Span(0, 2, "病"),))


@fuzz
@given(
    concatenate_fragments(
        "痛 B-a\n", "痛 I-b\n", "痛,E-a\n", " O\n", "O", "S-", "B_a", "word", "-DOCSTART-"
    )
)
@example("")
def test_tag_columns_with_noise_are_read_or_rejected(text):
    Path("given.bio").write_bytes(f"胃 B-病\n癌 I-病\n\n{text}".encode())
    if (records := read_or_reject("given.bio")) is not None:
        assert list_mentions(records[0]) == [("胃癌", "病")]
    (file,) = read_annotation_files(["given.bio"])
    assert file.copies
    assert records or text


@fuzz
@given(
    concatenate_fragments("痛"),
    concatenate_fragments("\nT1\ta 0 1", "\nT2\tb 1 3\t", ";2 4", "R1\t", "T", "9", "0 "),
)
@example("", "")
def test_brat_with_noise_is_read_or_rejected(text, annotations):
    Path("given.txt").write_bytes(f"胃癌{text}".encode())
    Path("given.ann").write_bytes(f"T9\t病 0 2\t胃癌\n{annotations}".encode())
    if (records := read_or_reject("given.ann")) is not None:
        assert [record.text for record in records] == [f"胃癌{text}"]
        assert ("胃癌", "病") in list_mentions(records[0])
    assert records or annotations


@fuzz
@given(concatenate_fragments("text", "id", "text,id\n", "```", "|"))
@example("")
def test_csv_with_noise_is_read_or_rejected(text):
    Path("given.csv").write_bytes(text.encode())
    read_or_reject("given.csv", columns=Columns("text"))
    Path("given.csv").write_bytes(f"text,id\n胃癌,1\n{text}".encode())
    if (records := read_or_reject("given.csv", columns=Columns("text"))) is not None:
        assert (records[0].text, records[0].id) == ("胃癌", "1")
    assert records or text


VALUE = {"start": 0, "end": 1, "text": "痛", "labels": ["a"]}
DOCUMENTS = [
    {"text": "痛", "id": 1, "split": "dev", "kind": "pseudo", "uncertain": [[0, 1]]}
    | {"spans": [{"start": 0, "end": 1, "label": "a", "confidence": 1}]},
    {"originalText": "痛", "entities": [{"start_pos": 0, "end_pos": 1, "label_type": "a"}]},
    {"text": "痛", "entities": [{"start_idx": 0, "end_idx": 0, "type": "a", "entity": "痛"}]},
    {"text": "痛", "label": [[0, 1, "a"]]},
    {"data": {"text": "痛"}, "annotations": [{"result": [{"value": VALUE}]}]},
    {"text": "痛", "annotator": 1, "label": [VALUE]},
    {"1": {"dialogue": [{"sentence": "痛", "BIO_label": "B-a"}]}},
]
INVALID_VALUES = [
    None,
    True,
    -1,
    2**70,
    0.5,
    float("inf"),
    "",
    "²",
    "B-\ud800",
    [],
    [[]],
    [None],
    {},
    [{}],
]


def list_corruptions(value):
    """Yield each copy of the JSON `value` that has one element replaced by an invalid one."""
    yield from INVALID_VALUES
    if isinstance(value, dict):
        yield from (
            value | {key: corrupted} for key in value for corrupted in list_corruptions(value[key])
        )
    elif isinstance(value, list):
        for index, item in enumerate(value):
            yield from (
                [*value[:index], corrupted, *value[index + 1 :]]
                for corrupted in list_corruptions(item)
            )


@pytest.mark.parametrize("document", DOCUMENTS)
def test_json_with_one_invalid_value_is_read_or_rejected(document):
    for item in document, *list_corruptions(document):
        Path("given.jsonl").write_text(f"{json.dumps(document)}\n{json.dumps(item)}")
        if (records := read_or_reject("given.jsonl")) is not None:
            assert list_mentions(records[0]) == [("痛", "a")]
        assert records or item is not document


@pytest.fixture(scope="module")
def workbook():
    workbook = openpyxl.Workbook()
    workbook.active.append(["text", "id"])
    workbook.active.append(["头痛", 1])
    workbook.save(stream := io.BytesIO())
    with zipfile.ZipFile(stream) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def corrupt_byte(data, random):
    index = random.randrange(len(data))
    return data[:index] + random.choice([b"", b"9", b"x", b"\xff", b"\0"]) + data[index + 1 :]


@fuzz
@given(st.randoms(use_true_random=True))
def test_corrupt_zip_or_workbook_is_read_or_rejected(workbook, random):
    with zipfile.ZipFile("given.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr(zipfile.ZipInfo("病.txt"), "头痛\n" * 9, zipfile.ZIP_DEFLATED)
    Path("given.zip").write_bytes(corrupt_byte(Path("given.zip").read_bytes(), random))
    records = read_or_reject("given.zip")
    assert records is None or [record.text for record in records] == ["头痛"] * 9
    for member in random.choice([name for name in workbook if "theme" not in name]), None:
        with zipfile.ZipFile("given.xlsx", "w") as archive:
            for name, data in workbook.items():
                archive.writestr(name, corrupt_byte(data, random) if name == member else data)
        records = read_or_reject("given.xlsx", columns=Columns("text"))
    assert [(record.text, record.id) for record in records] == [("头痛", "1")]


TAGS = ["p", "div", "table", "tr", "td", "b", "sup", "pre", "h1", "h3", "dd", "nav", "style", "a"]
VALID_PAGE = "<p>主诉：头痛3天。<p>现病史：患者3天前无明显诱因出现头痛，伴恶心。<p>诊断：偏头痛。"
PAGE = concatenate_fragments(
    *(f"<{slash}{tag}>" for tag in TAGS for slash in ("", "/")),
    *("<hr>", "<br>", "<tr hidden>", "<div class='a side'>", "<a href=1_2.html>", "<a href=//[>"),
    *("<base href=http://[>", "<meta http-equiv=refresh>", "<a href='http://a:b/?p=²'>", "&#0;"),
    *("&#xd800;", "<!--", "<?x", "<x:y>", "<title>", "下一页", "10", "相关病例", "2楼"),
    extras=[
        *SPECIAL_CHARACTERS,
        *["主诉", "姓名", "：", "<p>现病史：患者3天前无诱因发热，入院查体。", "诊断"] * 4,
    ],
)


@fuzz
@given(PAGE, st.sampled_from([Profile(), Profile(content=("div",), remove=("b",))]))
@example("", Profile())
def test_page_with_noise_gives_no_blank_line(html, profile):
    page = read_page("http://a.test/1.html", html.encode(), profile)
    assert all(line.encode().strip() for part in page.fragments for line in part.lines)
    page = read_page("http://a.test/1.html", f"<div>{VALID_PAGE}</div>{html}".encode(), profile)
    assert page.fragments or html


WORDS = st.sampled_from([sorted(group) for group in (CUE_WORDS | NAME_WORDS).values()])
IDENTIFIER_FRAGMENTS = [
    *"年月日号十初廿腊岁床某小老王芳陳·:：-/.*@(",
    *("2021", "二〇二一", "０３", "31", "92", "May ", "Li ", "13800138000", "住院号", "姓名"),
]


@fuzz
@given(
    st.lists(
        WORDS.flatmap(st.sampled_from) | st.sampled_from(IDENTIFIER_FRAGMENTS + SPECIAL_CHARACTERS),
        max_size=20,
    )
)
def test_deidentified_text_equals_text_with_edits_applied(workspace, fragments):
    record = Record("", "".join(fragment[:8] for fragment in fragments), patient="p")
    deidentifier = Deidentifier(workspace)
    assert (
        deidentifier.record(record).text == record.edited(deidentifier.compute_edits(record)).text
    )


def test_name_that_contains_every_surrogate_is_replaced(workspace):
    name = "Lan Wen Qiao Shen Ning Tao Yun Rui Kang Mei Luo Han"
    assert name not in Deidentifier(workspace, names=[name]).record(Record("", name)).text


@settings(max_examples=10)
@given(st.randoms(use_true_random=True))
def test_spans_are_aligned_across_long_text_with_many_edits(random):
    text = "".join(chr(random.randrange(0x4E00, 0x4F00)) for _ in range(5000))
    record = Record(
        "", text, tuple(Span(index + 20, index + 24, "a") for index in range(0, 5000, 50))
    )
    edits = [Edit(index, index + 3, "x" * random.randrange(9)) for index in range(0, 5000, 50)]
    edited = record.edited(edits)
    assert project_spans(record.spans, text, edited.text) == edited.spans
