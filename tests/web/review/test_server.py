"""The command in a real process."""

import json
import signal
import subprocess
import sys
from contextlib import contextmanager
from urllib.parse import urldefrag

import httpx2
import pytest
from review_helpers import store_notes

TIMEOUT_SECONDS = 120


@contextmanager
def start_command(*options):
    """Yield the process of `ehrtool review`, its links, and a client for the annotator li."""
    command = [sys.executable, "-m", "ehrtool", "review", "notes", "--port=0", "--json", *options]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen(command, encoding="utf-8", **pipes) as process:
        try:
            links = json.loads("".join(process.stdout.readline() for _ in range(7)))
            url, token = urldefrag(links["annotators"]["li"])
            options = {"headers": {"Authorization": f"Bearer {token}"}, "timeout": TIMEOUT_SECONDS}
            with httpx2.Client(base_url=f"{url}api", trust_env=False, **options) as client:
                yield process, links, client
        finally:
            process.kill()


def test_saved_edit_and_links_survive_sigkill():
    store_notes(["确诊胃癌。"])
    edit = {
        "revision": 0,
        "writer": "page",
        "sequence": 1,
        "status": "draft",
        "spans": [[2, 4, "疾病"]],
    }
    with start_command("--annotator=li") as (_, first, client):
        path = f"annotations/{client.post('queues/annotate/next', json={}).json()['id']}"
        assert client.post(path, json=edit).status_code == 200
    with start_command() as (process, second, client):
        assert client.get(path).json()["spans"] == edit["spans"]
        process.send_signal(signal.SIGINT)
        out, err = process.communicate(timeout=TIMEOUT_SECONDS)
    assert (process.returncode, out) == (130, "") and "胃癌" not in err and "Traceback" not in err
    assert second["lead"].startswith("http://127.0.0.1:")
    assert urldefrag(first["lead"]).fragment == urldefrag(second["lead"]).fragment


@pytest.mark.parametrize(
    ("arguments", "code", "message"),
    [
        ("missing", 1, "there is no corpus missing"),
        ("notes@1", 2, "no @version"),
        ("notes --annotator Lead", 2, "cannot be called"),
        ("notes --overlap 10", 2, "--overlap must be from 0 to 1"),
        ("notes --model ward", 1, "no trained model"),
        ("notes --settings fats", 2, "no model preset"),
        ("notes --lexicon terms.tsv", 1, "terms.tsv"),
    ],
)
def test_bad_arguments_give_clear_errors(cli, arguments, code, message):
    store_notes(["确诊胃癌。"])
    assert message in cli("review", *arguments.split(), "--port=0", code=code).err


def test_adding_unannotated_records_names_the_review_command(cli, tmp_path):
    (path := tmp_path / "export.txt").write_text("确诊胃癌。\n", "utf-8")
    assert "ehrtool review notes" in cli("corpus", "add", "notes", str(path)).err
