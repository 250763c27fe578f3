import json
import random
import re
from datetime import date
from itertools import count, islice
from pathlib import Path

import pytest

from ehrtool.deid import Deidentifier, batching, notes
from ehrtool.record import Record, Span

NOTE = (
    "姓名：\n沈若溪\n入院日期：2022年6月2日\n手术日期：2022年6月5日\n出院日期：2022年6月10日\n"
    "患者沈若溪，住院8天。\n若溪术后恢复可。\n"
)


def run_deid(cli, text, *options):
    Path("a.txt").write_text(text, "utf-8")
    return cli("deid", "a.txt", *options).out


def parse_dates(text):
    return [date(*map(int, fields)) for fields in re.findall(r"(\d+)年(\d+)月(\d+)日", text)]


def mask_text(text):
    return Deidentifier(mask=True).record(Record("1", text)).text


def test_note_has_one_date_shift_and_one_surrogate(cli):
    output = run_deid(cli, NOTE)
    lines, (admission, operation, discharge) = output.splitlines(), parse_dates(output)
    assert admission < date(2022, 5, 1)
    assert [(operation - admission).days, (discharge - admission).days] == [3, 8]
    assert lines[5:] == [f"患者{lines[1]}，住院8天。", f"{lines[1][1:]}术后恢复可。"]
    assert {*"沈若溪"}.isdisjoint(output)


def test_independent_lines_have_separate_date_shifts(cli):
    text = "".join(f"2022年6月2日第{number}次化疗\n" for number in range(8))
    assert len(set(parse_dates(run_deid(cli, text, "--independent-lines")))) > 1
    assert len(set(parse_dates(run_deid(cli, text)))) == 1


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (
            "因发热入院，联系人：司马\n文静，电话139001\n39000，身份证号32010219800\n101123X，家住南京市鼓楼区中山\n路20号。",
            "因发热入院，联系人：〔姓名〕\n，电话〔电话〕\n，身份证号〔证件号〕\n，家住〔地址〕\n。",
        ),
        ("2020年9\n月21日", "〔日期〕\n"),
        ("2020-09-\n21入院", "〔日期〕\n入院"),
        ("电话13900139000\n3天后复查，禁食。", "电话〔电话〕\n3天后复查，禁食。"),
    ],
)
def test_wrapped_identifier_is_wholly_replaced(cli, text, expected):
    assert run_deid(cli, text, "--mask") == expected + "\n"


def test_audit_locates_wrapped_identifier_on_each_line(cli):
    run_deid(cli, "于2020年9\n月21日入院", "--audit", "audit.jsonl")
    entries = map(json.loads, Path("audit.jsonl").read_text().splitlines())
    locations = [(e["record"], f["start"], f["end"]) for e in entries for f in e["found"]]
    assert locations == [(1, 1, 7), (2, 0, 4)]


@pytest.mark.parametrize("seed", range(5))
def test_blocks_share_surrogates_and_date_shift(cli, monkeypatch, seed):
    monkeypatch.setattr(notes, "BLOCK_CHARACTERS", random.Random(seed).randint(5, 60))
    monkeypatch.setattr(batching, "_BATCH_CHARACTERS", 100)
    output = run_deid(cli, NOTE * 3 + "家属留下了联系方式，电话139001\n39000。\n")
    lines = output.splitlines()
    assert lines[:7] == lines[7:14] == lines[14:21]
    assert (max(parse_dates(output)) - min(parse_dates(output))).days == 8
    assert not re.search("若溪|139001|39000", output)


def test_false_name_does_not_spread_through_long_note(workspace):
    blocks = [("无发热。", []), ("手术过程顺利。", [Span(3, 6, "name")]), *[("过程顺利。", [])] * 5]
    results = notes.deidentify_note(blocks, Deidentifier(workspace, mask=True))
    assert [output.text for _, _, output in results][1:] == [
        "手术过〔姓名〕。",
        *["过程顺利。"] * 5,
    ]


def test_unbounded_note_is_streamed(workspace, monkeypatch):
    monkeypatch.setattr(notes, "BLOCK_CHARACTERS", 20)
    line_numbers = count()
    blocks = notes.split_into_blocks("无发热。" for _ in line_numbers)
    results = notes.deidentify_note(((b.text, []) for b in blocks), Deidentifier(workspace))
    assert [output.text for _, _, output in islice(results, 3)] == ["无发热。"] * 3
    assert next(line_numbers) < 2000


@pytest.mark.parametrize(
    "marked",
    [
        "自<11.6>起咳嗽",
        "<4/27>",
        "<4/27> 血常规正常",
        "患者诉<4/27>复查",
        "<Feb 12>",
        "seen on <12 Feb>",
        "术后<11-24>行化疗",
        "<19号>复查",
        "嘱其<19号>来院",
        "于<19日>出院",
    ],
)
def test_short_date_is_replaced(workspace, marked):
    assert mask_text(re.sub("[<>]", "", marked)) == re.sub("<.+>", "〔日期〕", marked)


@pytest.mark.parametrize(
    "text",
    [
        "经鼻置入5.5号导管。",
        "选7.5号加强型气管导管",
        "气管插管（ID 6.5）顺利。",
        "剂量从2.5起",
        "剂量改到7.5",
        "于11-21牙间",
        "拔除26号牙",
        "于1-2号牙",
        "7号线缝合",
        "11号手术刀切开",
        "淋巴结见癌转移，3/28。",
        "小弯侧（2/17）",
        "MMSE评分，12/30",
        "术后2-3行走",
        "术后3日复查",
        "21日复查一次",
        "凝血酶原时间 12.5",
        "你在什么医院看的",
        "曾到什么医院就诊？",
        "颈部II区淋巴结",
        "转移至II区",
        "位于Ⅱ区",
        "在II区",
        "来自III区",
        "肾小球21个，2/21硬化",
        "予VP-16化疗",
        "顺铂+VP-16",
        "加Vp-16",
        "+VDS40MG",
        "加VitB12",
        "改为VP-16 100mg",
    ],
)
def test_clinical_number_or_term_is_unchanged(workspace, text):
    assert mask_text(text) == text
    assert mask_text(f"患者沈若溪，女。{text}") == f"患者〔姓名〕，女。{text}"


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("较前片654321缩小", "较前片〔编号〕缩小"),
        ("电话139001390005-FU", "电话〔电话〕5-FU"),
        ("电话13900139000 6-MP", "电话〔电话〕 6-MP"),
        ("电话13900139000 3天后复查", "电话〔电话〕 3天后复查"),
        ("住院号76543215-氟尿嘧啶", "住院号〔编号〕5-氟尿嘧啶"),
    ],
)
def test_number_is_replaced_without_adjoining_term(workspace, text, expected):
    assert mask_text(text) == expected


def test_bare_day_keeps_interval_to_previous_date(cli):
    output = run_deid(cli, "2022年1月28日入院，2号复查。\n2022年4月28日入院，2号复查。")
    days = map(int, re.findall(r"(\d+)号", output))
    pairs = zip(parse_dates(output), (5, 4), days, strict=True)
    assert all(date.fromordinal(d.toordinal() + gap).day == day for d, gap, day in pairs)


def test_holiday_keeps_interval_to_other_dates(cli):
    onset, admission = parse_dates(run_deid(cli, "2021年元旦发病，2021年1月9日入院"))
    assert (admission - onset).days == 8


def test_big5_note_requires_encoding(cli):
    Path("a.txt").write_bytes("病人張國華，因發燒三天入院，電話13900139000。".encode("big5"))
    assert "Big5" in cli("deid", "a.txt", code=1).err
    expected = "病人〔姓名〕，因發燒三天入院，電話〔电话〕。\n"
    assert cli("deid", "a.txt", "--encoding", "big5", "--mask").out == expected
