"""What the benchmarks of `ehrtool review` share: its corpus, its process, and a page's requests."""

import json
import os
import random
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from http.client import HTTPConnection
from itertools import islice
from typing import Any
from urllib.parse import urlsplit

from scale_records import generate_records

from ehrtool.corpora import CCKS2019, Store
from ehrtool.record import Kind, Provenance, Split
from ehrtool.workspace import Workspace

CORPUS = "notes"
TIMEOUT_SECONDS = 600


def create_corpus(workspace: Workspace, record_count: int) -> None:
    """Store `record_count` invented, unannotated records."""
    blank = {"spans": (), "split": Split.TRAIN, "provenance": Provenance(Kind.UNANNOTATED)}
    generated = islice(generate_records(random.Random(0)), record_count)
    with Store(workspace).transaction(write=True) as transaction:
        transaction.write(CORPUS, None, CCKS2019, [replace(r, **blank) for r in generated], "")


@contextmanager
def start_server(workspace: Workspace, *options: str) -> Iterator[tuple[subprocess.Popen, Any]]:
    """Yield the process of `ehrtool review` with `options`, and its links."""
    command = [sys.executable, "-m", "ehrtool", "review", CORPUS, "--port=0", "--json", *options]
    environment = os.environ | {"EHRTOOL_HOME": str(workspace.root)}
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
    with subprocess.Popen(command, env=environment, encoding="utf-8", **pipes) as process:
        try:
            lines = []
            for line in process.stdout:
                lines.append(line)
                if line == "}\n":
                    break
            yield process, json.loads("".join(lines))
        finally:
            process.kill()


class Client:
    """One page's connection, for the private `link`."""

    def __init__(self, link: str) -> None:
        url = urlsplit(link)
        self._connection = HTTPConnection(url.netloc, timeout=TIMEOUT_SECONDS)
        self._headers = {"Authorization": f"Bearer {url.fragment}"}

    def request_json(self, path: str, body: object = None) -> Any:
        """Return the response of `path`. With a `body`, the method is POST."""
        method, content = ("GET", None) if body is None else ("POST", json.dumps(body))
        self._connection.request(method, f"/api/{path}", content, self._headers)
        response = self._connection.getresponse()
        result = json.loads(response.read())
        if response.status != 200:
            raise RuntimeError(f"{path}: status {response.status}: {result}")
        return result
