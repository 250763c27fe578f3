import json
import re
from importlib.resources import files

import pytest
from fastapi.testclient import TestClient
from review_helpers import store_notes

from ehrtool.annotate import ReviewOptions, open_review
from ehrtool.web.review.application import create_review_application

STATIC = files("ehrtool.web.review") / "static"
EDIT = {"revision": 0, "writer": "page", "sequence": 1, "status": "draft", "spans": []}


@pytest.fixture
def session():
    store_notes(["确诊胃癌。", "考虑肺炎。"])
    with open_review("notes", ReviewOptions(annotators=["li", "wang"])) as session:
        yield session


def create_client(session, user=None, url="http://127.0.0.1:8001", is_shared=False):
    headers = {"Authorization": f"Bearer {session.tokens.get(user, user)}"} if user else {}
    return TestClient(create_review_application(session, is_shared), url, headers=headers)


def test_every_route_needs_a_token_and_leads_routes_the_leads(session):
    anonymous, wrong, li = (create_client(session, user) for user in (None, "0" * 32, "li"))
    routes = [route for route in li.app.routes if route.path.startswith("/api/")]
    assert len(routes) == 9
    for route in routes:
        [method], path = route.methods, route.path.format(queue="disputes", annotation_id=1)
        codes = [c.request(method, path, json={}).status_code for c in (anonymous, wrong, li)]
        assert codes[:2] == [401, 401]
        assert (codes[2] == 403) == ("lead" in path or "disputes" in path)


def test_other_sites_are_refused_and_page_has_strict_policy(session):
    li = create_client(session, "li")
    assert li.get("/api/session", headers={"Origin": "http://example.org"}).status_code == 403
    for is_shared, code in (False, 403), (True, 200):
        client = create_client(session, "li", "http://ward.test", is_shared)
        assert client.get("/api/session").status_code == code
    policy = create_client(session).get("/").headers["content-security-policy"]
    assert "default-src 'none'" in policy and "unsafe" not in policy
    assert li.get("/static/missing.js").status_code == li.get("/openapi.json").status_code == 404


def test_bad_edits_get_status_codes_and_change_nothing(session):
    li, wang = create_client(session, "li"), create_client(session, "wang")
    path = f"/api/annotations/{li.post('/api/queues/annotate/next', json={}).json()['id']}"
    for changes, code in [
        ({"spans": [[3, 1, "疾病"]]}, 422),
        ({"spans": [[0, 10**30, "疾病"]]}, 422),
        ({"spans": [[0, 9, "疾病"]]}, 422),
        ({"note": "\ud800"}, 422),
        ({"status": "gold"}, 422),
        ({"revision": 5}, 409),
    ]:
        assert li.post(path, content=json.dumps(EDIT | changes)).status_code == code
    assert wang.get(path).status_code == wang.post(path, json=EDIT).status_code == 404
    assert li.get(path).json()["revision"] == 0


def test_both_languages_have_every_message_that_scripts_name():
    english, chinese = (
        set(
            re.findall(
                r'(?m)^  "?([\w.()]+)"?: ', (STATIC / f"messages-{name}.js").read_text("utf-8")
            )
        )
        for name in ("en", "zh")
    )
    scripts = "".join(path.read_text("utf-8") for path in STATIC.iterdir())
    used = set(re.findall(r'\b(?:t|translate)\("([^"]+)"', scripts))
    assert len(used) > 50 and used <= english == chinese
