"""The latency of `ehrtool review`, with a large corpus and several annotators, while it trains.

    python benchmarks/review_latency.py [--records N] [--annotators N] [--seconds S] [--pause S]

Each annotator saves four edits of a record, submits it and fetches the next, and pauses before each
edit. The lead's page is open. The clients are threads of this process, on the same machine.
"""

import argparse
import os
import random
import tempfile
import time
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
from review_client import Client, create_corpus, start_server
from scale_records import split_sample

from ehrtool.workspace import Workspace

EDITS_PER_RECORD = 5
POLL_SECONDS = 2


def time_annotator(link: str, end_time: float, pause: float) -> list[tuple[str, float, float]]:
    """Return the kind, start time and duration of each request of the annotator with `link`."""
    client, rng, timings, sequence = Client(link), random.Random(link), [], 0

    def time_request(kind: str, path: str, body: object) -> dict:
        start_time = time.monotonic()
        result = client.request_json(path, body)
        timings.append((kind, start_time, time.monotonic() - start_time))
        return result

    client.request_json("session")
    while time.monotonic() < end_time:
        item = time_request("next", "queues/annotate/next", {})
        spans = item["suggestions"]
        for number in range(1, EDITS_PER_RECORD + 1):
            time.sleep(rng.uniform(0, 2 * pause))
            count, sequence = len(spans) * number // EDITS_PER_RECORD, sequence + 1
            edit = {"revision": item["revision"], "writer": "page", "sequence": sequence}
            edit |= {"spans": spans[:count], "suggestions": spans[count:]}
            edit["status"] = "done" if number == EDITS_PER_RECORD else "draft"
            time_request("save", f"annotations/{item['id']}", edit)
    return timings


def run_benchmark() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--records", type=int, default=100_000)
    parser.add_argument("--annotators", type=int, default=10)
    parser.add_argument("--seconds", type=float, default=90)
    parser.add_argument("--pause", type=float, default=0.5, help="mean seconds before an edit")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as directory, ThreadPoolExecutor(options.annotators) as pool:
        workspace, lexicon = Workspace(Path(directory)), Path(directory, "terms.tsv")
        create_corpus(workspace, options.records)
        rows = (
            f"{term}\t{label}\n" for label, terms in split_sample()[1].items() for term in terms
        )
        lexicon.write_text("".join(rows), "utf-8")
        names = [f"--annotator=a{number}" for number in range(options.annotators)]
        start_time = time.monotonic()
        with start_server(workspace, f"--lexicon={lexicon}", *names) as (_, links):
            print(
                f"{options.records:,} records: first start in {time.monotonic() - start_time:.0f} s"
            )
            end_time, lead, samples = time.monotonic() + options.seconds, Client(links["lead"]), []
            futures = [
                pool.submit(time_annotator, link, end_time, options.pause)
                for link in links["annotators"].values()
            ]
            while not all(future.done() for future in futures):
                activity = lead.request_json("lead/summary")["model"]["activity"]
                samples.append((time.monotonic(), activity == "training"))
                time.sleep(POLL_SECONDS)
            print(f"load average {os.getloadavg()[0]:.1f}, on {os.cpu_count()} cores")
            start_time = time.monotonic()
            count = lead.request_json("lead/commit", {})["updated"]
            print(f"committed {count} records in {time.monotonic() - start_time:.0f} s")
    milliseconds = defaultdict(list)
    for kind, start_time, seconds in (timing for future in futures for timing in future.result()):
        milliseconds[kind].append(1000 * seconds)
        if np.interp(start_time, *zip(*samples, strict=True)) == 1:
            milliseconds[f"{kind}, while training"].append(1000 * seconds)
    print(f"{'ms':22}{'requests':>9}{'median':>8}{'95%':>8}{'99%':>8}{'max':>8}")
    for name, values in sorted(milliseconds.items()):
        figures = "".join(f"{value:8.1f}" for value in np.percentile(values, (50, 95, 99, 100)))
        print(f"{name:22}{len(values):9}{figures}")


if __name__ == "__main__":
    run_benchmark()
