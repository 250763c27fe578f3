"""What every request passes through: access checks, limits, decoding and error responses."""

import asyncio
from collections.abc import Callable

from fastapi import HTTPException, Request
from fastapi.responses import JSONResponse
from starlette.requests import ClientDisconnect
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from ehrtool.errors import DataError, describe_error
from ehrtool.io import decode_text, format_size
from ehrtool.progress import Progress

# A record of the maximum length fits, even with every character escaped as \uXXXX.
MAX_BODY_BYTES = 8 * 2**20
MAX_PENDING_BYTES = 4 * MAX_BODY_BYTES
MAX_PENDING_REQUESTS = 256
BODY_TIMEOUT_SECONDS = 30


class RequestGuard:
    """ASGI middleware around `app`. `check_access` raises for a request that it refuses.

    It hands `app` each body as UTF-8 without a Content-Type, so that all are parsed as JSON.
    """

    def __init__(
        self, app: ASGIApp, check_access: Callable[[Request], None], progress: Progress
    ) -> None:
        self._app, self._check_access, self._progress = app, check_access, progress
        self._pending_requests = self._pending_bytes = 0

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        try:
            request = Request(scope, receive)
            self._check_access(request)
            if request.method == "POST":
                await self._handle_post(request, send)
            else:
                await self._app(scope, receive, send)
        except ClientDisconnect:
            pass
        except Exception as error:
            await self._create_error_response(error)(scope, receive, send)

    async def _handle_post(self, request: Request, send: Send) -> None:
        body = bytearray()
        self._pending_requests += 1
        try:
            async with asyncio.timeout(BODY_TIMEOUT_SECONDS):
                self._check_limits(int(request.headers.get("content-length", 0)))
                async for chunk in request.stream():
                    body += chunk
                    self._pending_bytes += len(chunk)
                    self._check_limits(len(body))
            message = {"type": "http.request", "body": _convert_to_utf8(bytes(body))}

            async def receive_body() -> Message:
                return message

            headers = [pair for pair in request.scope["headers"] if pair[0] != b"content-type"]
            await self._app({**request.scope, "headers": headers}, receive_body, send)
        finally:
            self._pending_requests -= 1
            self._pending_bytes -= len(body)

    def _check_limits(self, body_bytes: int) -> None:
        if body_bytes > MAX_BODY_BYTES:
            message = f"a body may have {format_size(MAX_BODY_BYTES)} at most. Split the request."
            raise HTTPException(413, message)
        if self._pending_requests > MAX_PENDING_REQUESTS or self._pending_bytes > MAX_PENDING_BYTES:
            raise HTTPException(503, "the service is overloaded. Retry.", {"Retry-After": "1"})

    def _create_error_response(self, error: Exception) -> JSONResponse:
        if isinstance(error, TimeoutError):
            message = f"the body did not arrive within {BODY_TIMEOUT_SECONDS} seconds."
            error = HTTPException(408, message, {"Connection": "close"})
        if isinstance(error, HTTPException):
            return JSONResponse({"detail": error.detail}, error.status_code, error.headers)
        self._progress.note(f"error: {describe_error(error)}")
        return JSONResponse({"detail": "internal error. See the service's log."}, 500)


def _convert_to_utf8(body: bytes) -> bytes:
    try:
        return decode_text(body).encode()
    except DataError:
        raise HTTPException(400, "the body is not JSON text in UTF-8 or GB18030.") from None
