import json
from pathlib import Path

import pytest
from bs4 import BeautifulSoup
from hypothesis import given
from hypothesis import strategies as st

from ehrtool.deid import deidentifier
from ehrtool.models import TermList

NOTE = "𠮷\r\n否认高血压。因肺炎予阿司匹林。"
SECRET = "林小禾"


def list_mentions(result):
    return [(m["start"], m["end"], m["mention"], m["assertion"]) for m in result["mentions"]]


def test_extract_returns_code_point_offsets_assertions_and_keys(client):
    result = client.post("/extract", json={"text": NOTE, "id": "007", "patient": 12}).json()
    assert result["id"] == "007"
    assert list_mentions(result) == [
        (5, 8, "高血压", "absent"),
        (10, 12, "肺炎", "present"),
        (13, 17, "阿司匹林", "present"),
    ]
    assert {(m["record"], m["patient"]) for m in result["mentions"]} == {("007", "12")}


def test_array_gets_one_result_per_record_in_order(client):
    results = client.post("/extract", json=[{"text": ""}, {"text": "肺炎", "id": 0}]).json()
    assert [(r["id"], len(r["mentions"])) for r in results] == [("1", 0), ("0", 1)]
    assert client.post("/extract", json=[]).json() == []


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "gb18030", "utf-16"])
@pytest.mark.parametrize("headers", [{}, {"Content-Type": "application/x-www-form-urlencoded"}])
def test_encoding_and_content_type_do_not_change_result(client, encoding, headers):
    content = json.dumps({"text": NOTE}, ensure_ascii=False).encode(encoding)
    result = client.post("/extract", content=content, headers=headers).json()
    assert list_mentions(result)[1] == (10, 12, "肺炎", "present")


@pytest.mark.parametrize("path", ["/extract", "/deid"])
@pytest.mark.parametrize(
    ("content", "status", "cause"),
    [
        (f'{{"text": "{SECRET}', 400, "invalid JSON at character 9"),
        (b"\xff\xff\xff", 400, "UTF-8"),
        ("[" * 500_000, 400, "nested too deeply"),
        ('{"id": ' + "1" * 5000 + "}", 400, "digits"),
        ("", 422, "body: Field required"),
        (f'"{SECRET}"', 422, "body: expected a JSON object"),
        (f'{{"text": ["{SECRET}"]}}', 422, "body.text: Input should be a valid string"),
        (f'[{{"text": ""}}, {{"id": "{SECRET}"}}]', 422, "body[1].text: Field required"),
        (f'{{"text": "", "{SECRET}": 1}}', 422, "unknown key; use text, id, patient"),
        (f'{{"text": "{SECRET}\\ud800"}}', 422, "lone surrogate"),
        ('{"text": "", "patient": true}', 422, "body.patient"),
        (json.dumps({"text": "a" * 1_000_001}), 422, "at most 1000000 characters"),
        (json.dumps([{"text": ""}] * 10_001), 422, "at most 10000 items"),
    ],
    ids=lambda value: ascii(value)[:30],
)
def test_invalid_body_gets_cause_without_input(client, log, path, content, status, cause):
    response = client.post(path, content=content)
    assert response.status_code == status
    assert cause in response.json()["detail"]
    assert SECRET not in response.text
    assert not log


JSON_VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.just(SECRET) | st.just("\ud800"),
    lambda values: (
        st.lists(values, max_size=3)
        | st.dictionaries(
            st.sampled_from(["text", "id", "patient", "tasks", "data", "schema", SECRET, "\ud800"]),
            values,
        )
    ),
    max_leaves=6,
)


@given(st.sampled_from(["/extract", "/predict", "/setup", "/webhook"]), JSON_VALUES)
def test_arbitrary_json_succeeds_or_gets_422_without_input(client, path, value):
    response = client.post(path, content=json.dumps(value))
    if response.status_code != 200:
        assert response.status_code == 422
        assert response.json()["detail"] and SECRET not in response.text


def test_internal_error_is_logged_without_text(client, log):
    response = client.post("/extract", json={"text": f"FAIL {SECRET}"})
    assert response.status_code == 500
    assert "ValueError" in log[0]
    assert SECRET not in response.text + log[0]
    assert client.post("/extract", json={"text": "肺炎"}).json()["mentions"]


def test_deid_equals_deid_command(client, cli):
    records = [
        {"id": "ZY0012345", "patient": "P1", "text": f"{SECRET}于2019年3月4日复查。"},
        {"id": "note-2", "patient": "P1", "text": f"患者{SECRET}，电话13800138000"},
    ]
    Path("in.jsonl").write_text("".join(json.dumps(record) + "\n" for record in records))
    response = client.post("/deid", json=records)
    expected = map(json.loads, cli("deid", "in.jsonl").out.splitlines())
    for result, line in zip(response.json(), expected, strict=True):
        assert all(result[key] == line[key] for key in ("id", "patient", "text"))
    assert {"kind": "phone", "start": 8, "end": 19} in response.json()[1]["identifiers"]
    assert not [s for s in (SECRET, "ZY0012345", "13800138000", "P1") if s in response.text]


def test_deid_remembers_names_of_recent_patients_only(create_client, monkeypatch):
    monkeypatch.setattr(deidentifier, "_MAX_REMEMBERED_PATIENTS", 2)
    client = create_client(mask=True)

    def deidentify_text(patient, text):
        return client.post("/deid", json={"text": text, "patient": patient}).json()["text"]

    # The name is also a word, so only the memory of it detects it in prose.
    for patient in "abac":
        assert deidentify_text(patient, "姓名：容易") == "姓名：〔姓名〕"
    assert deidentify_text("a", "活动后容易疲劳") == "活动后〔姓名〕疲劳"
    assert deidentify_text("b", "活动后容易疲劳") == "活动后容易疲劳"


def test_deid_remembers_first_identifiers_of_patient_and_still_replaces_later_ones(
    create_client, monkeypatch
):
    monkeypatch.setattr(deidentifier, "_MAX_TERMS_PER_PATIENT", 1)
    texts = ["姓名：容易", "姓名：严格", "活动后容易疲劳", "需严格卧床"]
    body = [{"text": text, "patient": "a"} for text in texts]
    results = create_client(mask=True).post("/deid", json=body).json()
    assert [len(result["identifiers"]) for result in results] == [1, 1, 1, 0]


def test_reference_page_lists_schema_and_loads_no_resource(client):
    page = BeautifulSoup(client.get("/docs").text, "lxml")
    paths = client.get("/openapi.json").json()["paths"]
    assert set(paths) == {"/extract", "/deid", "/health", "/setup", "/predict", "/webhook"}
    assert {*paths, "assertion", "identifiers"} <= {code.text for code in page("code")}
    assert "InputRecord or array of InputRecord" in page.text
    assert not page.select("script, link, [src]")


def test_term_list_is_served_as_a_model(create_client):
    client = create_client(model=TermList({"肺炎": "疾病"}))
    result = client.post("/extract", json={"text": NOTE}).json()
    assert list_mentions(result) == [(10, 12, "肺炎", "present")]
