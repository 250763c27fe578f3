import json
import random
from pathlib import Path

import pytest

from ehrtool.deid.detection import Detector
from ehrtool.record import Span

LINES = ["患者沈若溪，女。", "血小板计数为65432，比值为3.12。", "", "无发热。"]


def read_audit(cli, *arguments):
    path = Path("audit.jsonl")
    path.unlink(missing_ok=True)
    output = cli("deid", *arguments, "--mask", "--audit", path).out
    return output, [json.loads(line) for line in path.read_text().splitlines()]


@pytest.mark.parametrize("options", [[], ["--independent-lines"]])
def test_audit_ranks_candidates_and_strict_mode_replaces_them(cli, options):
    Path("a.txt").write_text("\n".join(LINES), "utf-8")
    output, entries = read_audit(cli, "a.txt", *options)
    assert output.splitlines()[1] == LINES[1]
    entry = next(entry for entry in entries if entry["record"] == 2)
    assert entry["found"] == []
    assert {"65432", "3.12"} <= {LINES[1][c["start"] : c["end"]] for c in entry["candidates"]}
    scores = [candidate["score"] for candidate in entry["candidates"]]
    assert scores == sorted(scores, reverse=True)
    assert 0.5 > scores[0] > scores[-1] > 0
    output, entries = read_audit(cli, "a.txt", "--strict", *options)
    assert not any(map(str.isdigit, output))
    assert output.splitlines()[2:] == ["", "无发热。"]
    assert not any("candidates" in entry for entry in entries)


def test_candidate_in_table_has_its_column(cli):
    Path("a.csv").write_text("姓名,备注\n沈若溪,今日复查的比值为3.12\n", "utf-8")
    entry = read_audit(cli, "a.csv")[1][-1]
    assert (2, 8, 12) in [(c["column"], c["start"], c["end"]) for c in entry["candidates"]]
    assert "3.12" not in read_audit(cli, "a.csv", "--strict")[0]


def test_nickname_that_is_a_word_is_replaced_in_strict_mode():
    assert Span(9, 11, "name") in Detector(strict=True)("女儿秀兰来电，我家团团发烧")


def test_kept_term_is_no_candidate(cli):
    Path("a.txt").write_text("今日复查的比值为3.12。", "utf-8")
    Path("keep.txt").write_text("3.12", "utf-8")
    assert "3.12" not in read_audit(cli, "a.txt", "--strict")[0]
    assert "3.12" in read_audit(cli, "a.txt", "--strict", "--keep", "keep.txt")[0]


def test_strict_mode_replaces_exactly_the_identifiers_and_the_candidates():
    def to_offsets(spans):
        return {offset for span in spans for offset in range(span.start, span.end)}

    rng = random.Random(0)
    parts = ["患者", "高原", "黄", "，", "\n", "3.12", "65432", "医院", "2021年3月5日", "小", "住"]
    for _ in range(100):
        text = "".join(rng.choices(parts, k=10))
        expected = to_offsets([*Detector()(text), *Detector().find_candidates(text)])
        assert to_offsets(Detector(strict=True)(text)) == expected
