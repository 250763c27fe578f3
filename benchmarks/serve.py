"""`ehrtool serve` under load on loopback: throughput, agreement with `predict`, and memory.

    python benchmarks/serve.py MODEL [--source PATH] [--requests 5000] [--memory-requests 50000]

Each request has one record: those of --source or else the bundled sample, cycled and numbered.
The baselines are `predict` without its start-up, and a plain FastAPI endpoint that tags one
request at a time and detects no assertions. CPU times and memory are read from Linux's /proc.
"""

import argparse
import json
import os
import re
import selectors
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack, contextmanager, suppress
from itertools import cycle, islice
from pathlib import Path
from statistics import median

from ehrtool import Workspace, read_records
from ehrtool.demo.records import load_sample
from ehrtool.models import find_model

CLIENT_COUNT = 32
WARM_UP_REQUESTS = 200
MEMORY_SAMPLE_COUNT = 10
EHRTOOL = [sys.executable, "-m", "ehrtool"]


def serve_plain_endpoint(model_name):
    import uvicorn
    from fastapi import FastAPI, Response

    from ehrtool import Record, load_model
    from ehrtool.corpora import to_native
    from ehrtool.web.listening import create_listener

    model, app, listener = load_model(model_name), FastAPI(), create_listener("127.0.0.1", 0)

    @app.post("/extract")
    async def tag_text(body: dict[str, str]):
        [spans] = model.tag([body["text"]])
        return Response(json.dumps(to_native(Record("1", body["text"], spans))))

    print(f"Serving on http://127.0.0.1:{listener.getsockname()[1]}", file=sys.stderr, flush=True)
    uvicorn.Server(uvicorn.Config(app, log_level="error")).run([listener])


@contextmanager
def start_server(command, environment=None):
    """Yield the process id and the port of the server that `command` starts."""
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True, env=environment) as process:
        try:
            line = next(line for line in process.stderr if re.match("Serving|error", line))
            yield process.pid, int(line.rpartition(":")[2])
        finally:
            process.terminate()


def encode_request(path, item):
    body = json.dumps(item, ensure_ascii=False).encode()
    head = f"POST {path} HTTP/1.1\r\nHost: 127.0.0.1\r\nContent-Type: application/json\r\n"
    return f"{head}Content-Length: {len(body)}\r\n\r\n".encode() + body


def send_requests(port, requests):
    """Return the response bodies, in order. Each client has one request in flight at a time."""
    bodies, queue = [None] * len(requests), enumerate(requests)
    with ExitStack() as stack, selectors.DefaultSelector() as selector:

        def send_next(client):
            index, request = next(queue, (None, None))
            if request is None:
                selector.unregister(client)
            else:
                client.sendall(request)
                selector.modify(client, selectors.EVENT_READ, (index, bytearray()))

        for _ in range(CLIENT_COUNT):
            client = stack.enter_context(socket.create_connection(("127.0.0.1", port)))
            selector.register(client, selectors.EVENT_READ)
            send_next(client)
        while selector.get_map():
            for key, _ in selector.select():
                index, buffer = key.data
                chunk = key.fileobj.recv(2**16)
                assert chunk, "the server closed the connection"
                buffer += chunk
                head, separator, body = buffer.partition(b"\r\n\r\n")
                if separator and len(body) == int(re.search(rb"content-length: (\d+)", head)[1]):
                    assert head.startswith(b"HTTP/1.1 200"), bytes(buffer)
                    bodies[index] = body
                    send_next(key.fileobj)
    return bodies


def read_process_stats(pid):
    """Yield the fields of /proc/PID/stat, from the state on, for `pid` and its child processes."""
    for path in Path("/proc").glob("[0-9]*/stat"):
        with suppress(OSError):
            fields = path.read_text().rpartition(")")[2].split()
            if str(pid) in (path.parent.name, fields[1]):
                yield fields


def read_cpu_seconds(pid):
    ticks = sum(int(fields[11]) + int(fields[12]) for fields in read_process_stats(pid))
    return ticks / os.sysconf("SC_CLK_TCK")


def read_resident_mebibytes(pid):
    page_count = sum(int(fields[21]) for fields in read_process_stats(pid))
    return page_count * os.sysconf("SC_PAGE_SIZE") / 2**20


def list_spans(output, key):
    return [(span["start"], span["end"], span["label"]) for span in json.loads(output)[key]]


def measure_predict(model, texts, path, use_pipe):
    """Return the seconds and CPU seconds for `texts`, and each text's spans.

    `texts` are tagged twice, and the second pass is timed.
    """
    path.write_text("".join(json.dumps({"text": text}) + "\n" for text in texts * 2))
    with ExitStack() as stack:
        stdin = None
        if use_pipe:
            stdin = stack.enter_context(
                subprocess.Popen(["cat", path], stdout=subprocess.PIPE)
            ).stdout
        command = [*EHRTOOL, "predict", model, "-" if use_pipe else path]
        process = stack.enter_context(
            subprocess.Popen(command, stdin=stdin, stdout=subprocess.PIPE)
        )
        list(islice(process.stdout, len(texts)))
        start_time, start_cpu = time.perf_counter(), read_cpu_seconds(process.pid)
        lines = list(islice(process.stdout, len(texts)))
        times = time.perf_counter() - start_time, read_cpu_seconds(process.pid) - start_cpu
    return *times, [list_spans(line, "spans") for line in lines]


def measure_server(command, texts, key):
    """Return the seconds and the server's CPU seconds for `texts`, and each text's spans."""
    requests = [encode_request("/extract", {"text": text}) for text in texts]
    with start_server(command) as (pid, port):
        send_requests(port, requests[:WARM_UP_REQUESTS])
        start_time, start_cpu = time.perf_counter(), read_cpu_seconds(pid)
        bodies = send_requests(port, requests)
        times = time.perf_counter() - start_time, read_cpu_seconds(pid) - start_cpu
    return *times, [list_spans(body, key) for body in bodies]


def compare_throughput(model, texts, repeat_count, directory):
    path = directory / "records.jsonl"
    plain_command = [sys.executable, __file__, model, "--plain-endpoint"]
    systems = {
        "predict": lambda: measure_predict(model, texts, path, use_pipe=False),
        "predict -": lambda: measure_predict(model, texts, path, use_pipe=True),
        "plain": lambda: measure_server(plain_command, texts, "spans"),
        "serve": lambda: measure_server([*EHRTOOL, "serve", model, "--port=0"], texts, "mentions"),
    }
    runs = [{name: run() for name, run in systems.items()} for _ in range(repeat_count)]
    expected = runs[0]["predict"][2]
    character_count, span_count = sum(map(len, texts)), sum(map(len, expected))
    print(f"{len(texts):,} records, {character_count:,} characters, {span_count:,} spans")
    rates = {}
    for name in systems:
        seconds, cpu_seconds, spans = zip(*(run[name] for run in runs), strict=True)
        rates[name] = len(texts) / median(seconds)
        mismatch_count = sum(a != b for run in spans for a, b in zip(run, expected, strict=True))
        print(
            f"{name:<10}{rates[name]:8,.0f} records/s, "
            f"{1000 * median(cpu_seconds) / len(texts):.2f} CPU ms/record, "
            f"{mismatch_count} records with other spans than predict"
        )
    for name in ("predict", "plain"):
        print(f"serve / {name}: {rates['serve'] / rates[name]:.2f}")


def measure_memory(model, texts, directory):
    """Print the server's memory. Every fifth request is to /deid, for a new patient."""
    requests = [
        encode_request("/extract", {"text": text})
        if index % 5
        else encode_request("/deid", {"text": f"电话138{index:08}。{text}", "patient": index})
        for index, text in enumerate(texts)
    ]
    environment = os.environ | {"EHRTOOL_HOME": str(directory)}
    step = -(-len(requests) // MEMORY_SAMPLE_COUNT)
    with start_server([*EHRTOOL, "serve", model, "--port=0"], environment) as (pid, port):
        for start in range(0, len(requests), step):
            sent_count = start + len(send_requests(port, requests[start : start + step]))
            print(f"{sent_count:>7,} requests: {read_resident_mebibytes(pid):.0f} MiB")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model")
    parser.add_argument("--source")
    parser.add_argument("--requests", type=int, default=5000)
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--memory-requests", type=int, default=50_000)
    parser.add_argument("--plain-endpoint", action="store_true", help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    if arguments.plain_endpoint:
        return serve_plain_endpoint(arguments.model)
    model = str(find_model(arguments.model, Workspace()).resolve())
    source = arguments.source
    records = list(read_records(source, ignore_spans=True) if source else load_sample("base"))

    def generate_texts(count):
        return [f"{n}。{record.text}" for n, record in enumerate(islice(cycle(records), count))]

    with tempfile.TemporaryDirectory() as directory:
        if arguments.requests:
            texts = generate_texts(arguments.requests)
            compare_throughput(model, texts, arguments.repeats, Path(directory))
        if arguments.memory_requests:
            measure_memory(model, generate_texts(arguments.memory_requests), Path(directory))


if __name__ == "__main__":
    main()
