"""Input beyond a limit is rejected, in bounded memory, with an error that gives the limit."""

import re
import subprocess
import sys
import zipfile
from pathlib import Path

import openpyxl
import pytest

from ehrtool.corpora import read_records
from ehrtool.crawl import crawl
from ehrtool.crawl.page import Skip, read_page
from ehrtool.crawl.profile import Profile
from ehrtool.errors import DataError
from ehrtool.io import Columns, limits

RECORD = "<p>主诉：头痛3天。<p>现病史：患者3天前无明显诱因出现头痛，伴恶心。<p>诊断：偏头痛。"
UNIT_BYTES = {"MiB": 2**20, "GiB": 2**30}
MEMORY_LIMITED_SCRIPT = """
import resource, sys
from ehrtool.cli import main
resource.setrlimit(resource.RLIMIT_DATA, (2**30, 2**30))
for name in sys.argv[1:]:
    try:
        main(["corpus", "add", "c", *name.split()])
    except SystemExit as error:
        assert error.code == 1
"""


def create_sparse_file(name, size):
    with Path(name).open("wb") as file:
        file.truncate(size)


def test_oversized_inputs_are_rejected_within_1_gib_of_memory():
    create_sparse_file("file.txt", limits.MAX_FILE_BYTES + 1)
    create_sparse_file("line.txt", limits.MAX_FILE_BYTES)
    for name in "bomb.zip", "bomb.xlsx":
        with zipfile.ZipFile(name, "w") as archive:
            archive.writestr("a.txt", "")
            archive.infolist()[0].file_size = limits.MAX_ZIP_BYTES + 1
    with zipfile.ZipFile("bzip.zip", "w", zipfile.ZIP_BZIP2) as archive:
        archive.writestr("a.txt", "痛")
    long_text = "痛" * (limits.MAX_RECORD_CHARACTERS + 1)
    texts = {
        "deep.json": "[" * 100_000,
        "long.txt": long_text,
        "long.ann": "T1\t症状 0 1\t痛\n",
        "long.csv": f"text\n{long_text}",
        "long.bio": f"{long_text[:1000]} O\n" * 1001,
    }
    for name, text in texts.items():
        Path(name).write_text(text, "utf-8")
    expected = {
        "file.txt": "a file may have 4 GiB",
        "line.txt": "a line may have 256 MiB",
        "bomb.zip": "may expand to 1 GiB",
        "bomb.xlsx --column text": "may expand to 1 GiB",
        "bzip.zip": "method of compression",
        "deep.json": "nested too deeply",
    } | dict.fromkeys(("long.txt", "long.ann", "long.csv --column text", "long.bio"), "1,000,000")
    process = subprocess.run(
        [sys.executable, "-c", MEMORY_LIMITED_SCRIPT, *expected], capture_output=True
    )
    assert process.returncode == 0, process.stderr
    for line, cause in zip(process.stderr.decode().splitlines(), expected.values(), strict=True):
        assert cause in line


def test_sheet_beyond_row_limit_raises_data_error(monkeypatch):
    monkeypatch.setattr("ehrtool.io.tables.MAX_SHEET_ROWS", 100)
    workbook = openpyxl.Workbook()
    workbook.active["A1"], workbook.active["A101"] = "text", "痛"
    workbook.save("t.xlsx")
    with pytest.raises(DataError, match="may have 100 rows"):
        list(read_records("t.xlsx", columns=Columns("text")))


@pytest.mark.parametrize(
    ("make_prefix", "skip"),
    [
        (lambda: "<div>" * 2000, None),
        (lambda: "<div>" * 2100, Skip.TOO_COMPLEX),
        (lambda: "<br>" * limits.MAX_PAGE_TAGS, Skip.TOO_COMPLEX),
        (lambda: f"<p {' '.join(f'a{n}' for n in range(30_000))}>", Skip.TOO_COMPLEX),
    ],
)
def test_page_is_parsed_completely_or_skipped_as_too_complex(make_prefix, skip):
    page = read_page("http://a.test/", (make_prefix() + RECORD).encode(), Profile())
    assert (page.skip, len(page.fragments)) == (skip, 0 if skip else 1)


def test_crawl_skips_record_beyond_length_limit(monkeypatch):
    monkeypatch.setattr("ehrtool.crawl.frontier.MAX_RECORD_CHARACTERS", 30)
    Path("a.html").write_text(RECORD, "utf-8")
    assert crawl("a.html").reasons == {Skip.TOO_LONG: 1}


def test_the_manual_gives_every_limit():
    manual = (Path(__file__).parents[2] / "docs" / "faults.md").read_text("utf-8")
    rows = re.findall(r"(?m)^\| `(MAX_\w+)` \| ([\d,]+) ?(\w*) \|", manual)
    stated = {name: int(n.replace(",", "")) * UNIT_BYTES.get(unit, 1) for name, n, unit in rows}
    assert stated == {
        name: value for name, value in vars(limits).items() if name.startswith("MAX_")
    }
