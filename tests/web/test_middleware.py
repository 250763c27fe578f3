import asyncio

import httpx2
import pytest
from fastapi import Response

from ehrtool.progress import SILENT
from ehrtool.web import middleware


def create_guarded_client(app):
    transport = httpx2.ASGITransport(middleware.RequestGuard(app, lambda _: None, SILENT))
    return httpx2.AsyncClient(transport=transport, base_url="http://127.0.0.1")


@pytest.mark.parametrize("is_chunked", [False, True])
def test_oversized_body_gets_413_and_frees_its_capacity(client, is_chunked):
    body = b" " * (8 * 2**20 + 1)
    for _ in range(5):
        response = client.post("/extract", content=iter([body]) if is_chunked else body)
        assert response.status_code == 413
        assert "8 MiB" in response.json()["detail"]
    assert client.post("/extract", json={"text": "肺炎"}).json()["mentions"]


@pytest.mark.parametrize(
    ("limit", "value"), [("MAX_PENDING_REQUESTS", 2), ("MAX_PENDING_BYTES", 5)]
)
def test_overload_gets_503_until_pending_requests_finish(monkeypatch, limit, value):
    monkeypatch.setattr(middleware, limit, value)

    async def run_requests():
        arrivals, release = asyncio.Queue(), asyncio.Event()

        async def respond_after_release(scope, receive, send):
            if scope["method"] == "POST":
                arrivals.put_nowait(None)
                await release.wait()
            await Response()(scope, receive, send)

        async with create_guarded_client(respond_after_release) as client, asyncio.timeout(60):
            pending = asyncio.gather(client.post("/", content="{}"), client.post("/", content="{}"))
            await asyncio.gather(arrivals.get(), arrivals.get())
            responses = [await client.post("/", content="{}"), await client.get("/health")]
            release.set()
            return [*responses, *await pending, await client.post("/", content="{}")]

    responses = asyncio.run(run_requests())
    assert [response.status_code for response in responses] == [503, 200, 200, 200, 200]
    assert responses[0].headers["Retry-After"] == "1"


def test_stalled_body_gets_408(monkeypatch):
    monkeypatch.setattr(middleware, "BODY_TIMEOUT_SECONDS", 0)

    async def generate_stalled_body():
        yield b"{"
        await asyncio.Event().wait()

    client = create_guarded_client(Response())
    assert asyncio.run(client.post("/", content=generate_stalled_body())).status_code == 408
