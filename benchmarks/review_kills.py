"""Kills `ehrtool review` while annotators save edits, and counts the confirmed edits that are lost.

    python benchmarks/review_kills.py [--kills N] [--annotators N]

Annotators save without a pause. After each SIGKILL and restart, an annotation must hold its last
confirmed edit, or the one that was in flight, which is then sent again as the page would.
"""

import argparse
import random
import tempfile
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from http.client import HTTPException
from pathlib import Path

from review_client import TIMEOUT_SECONDS, Client, create_corpus, start_server

from ehrtool.workspace import Workspace

RECORDS_PER_KILL = 40
SUBMIT_PROBABILITY = 0.1
KILL_DELAY_SECONDS = 0.05, 0.5


class Annotator:
    def __init__(self, name: str) -> None:
        self.name, self.rng, self.sequence = name, random.Random(name), 0
        self.confirmed: dict[int, dict] = {}
        self.unverified_ids: set[int] = set()
        self.in_flight: tuple[int, dict] | None = None
        self.confirmed_count = self.interrupted_count = 0

    def save_edit(self, client: Client, annotation_id: int, edit: dict) -> None:
        self.in_flight = annotation_id, edit
        client.request_json(f"annotations/{annotation_id}", edit)
        self.confirmed[annotation_id], self.in_flight = edit, None
        self.unverified_ids.add(annotation_id)
        self.confirmed_count += 1

    def edit_until_killed(self, link: str, has_saved: threading.Event) -> None:
        client = Client(link)
        with suppress(OSError, HTTPException):
            while item := client.request_json("queues/annotate/next", {}):
                status = "draft"
                while status == "draft":
                    self.sequence += 1
                    status = "done" if self.rng.random() < SUBMIT_PROBABILITY else "draft"
                    starts = sorted(self.rng.sample(range(0, len(item["text"]) - 2, 2), 5))
                    edit = {
                        "revision": item["revision"],
                        "writer": "page",
                        "sequence": self.sequence,
                    }
                    edit |= {"status": status, "spans": [[i, i + 2, "药物"] for i in starts]}
                    self.save_edit(client, item["id"], edit)
                    has_saved.set()

    def count_lost_edits(self, link: str, is_final: bool) -> int:
        """Check what was confirmed since the last check or, if `is_final`, ever."""
        client, lost_count = Client(link), 0
        for annotation_id in self.confirmed if is_final else self.unverified_ids:
            item = client.request_json(f"annotations/{annotation_id}")
            allowed = [self.confirmed[annotation_id]]
            if self.in_flight and self.in_flight[0] == annotation_id:
                allowed.append(self.in_flight[1])
            lost_count += not any(
                all(item[k] == e[k] for k in ("spans", "status")) for e in allowed
            )
        self.unverified_ids = set()
        if self.in_flight:
            self.interrupted_count += 1
            self.save_edit(client, *self.in_flight)
        return lost_count


def run_benchmark() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kills", type=int, default=50)
    parser.add_argument("--annotators", type=int, default=4)
    options = parser.parse_args()
    annotators, rng = [Annotator(f"a{i}") for i in range(options.annotators)], random.Random(0)
    lost_count = 0
    with tempfile.TemporaryDirectory() as directory, ThreadPoolExecutor(len(annotators)) as pool:
        workspace, names = Workspace(Path(directory)), [f"--annotator={a.name}" for a in annotators]
        create_corpus(workspace, RECORDS_PER_KILL * options.kills)
        for number in range(options.kills + 1):
            with start_server(workspace, *names) as (process, links):
                pairs = [(a, links["annotators"][a.name]) for a in annotators]
                is_final = number == options.kills
                lost_count += sum(a.count_lost_edits(link, is_final) for a, link in pairs)
                if not is_final:
                    has_saved = threading.Event()
                    futures = [
                        pool.submit(a.edit_until_killed, link, has_saved) for a, link in pairs
                    ]
                    if not has_saved.wait(TIMEOUT_SECONDS):
                        raise TimeoutError("no edit was saved")
                    time.sleep(rng.uniform(*KILL_DELAY_SECONDS))
                    process.kill()
                    for future in futures:
                        future.result()
    print(
        f"{options.kills} kills: {sum(a.confirmed_count for a in annotators):,} edits confirmed, "
        f"{sum(a.interrupted_count for a in annotators)} interrupted, {lost_count} lost"
    )
    raise SystemExit(lost_count > 0)


if __name__ == "__main__":
    run_benchmark()
