"""The review page's routes, and who may call them."""

import hmac
from collections.abc import Mapping
from functools import partial
from importlib.resources import files
from pathlib import PurePath
from typing import Any

from fastapi import FastAPI, HTTPException, Request
from fastapi.responses import JSONResponse, Response

from ehrtool.annotate import LEAD, ConflictError, MissingAnnotationError, Queue, ReviewSession
from ehrtool.errors import EhrtoolError, UsageError
from ehrtool.progress import SILENT, Progress
from ehrtool.web.access import check_site, read_token
from ehrtool.web.framework import create_guarded_application
from ehrtool.web.review import schemas

_HEADERS = {
    "Content-Security-Policy": "default-src 'none'; script-src 'self'; style-src 'self'; "
    "img-src 'self'; connect-src 'self'; base-uri 'none'; form-action 'none'; "
    "frame-ancestors 'none'; require-trusted-types-for 'script'",
    "Cache-Control": "no-store",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}
# The system's own table of types, on Windows, may give a script a type that browsers refuse.
_MEDIA_TYPES = {
    ".html": "text/html",
    ".js": "text/javascript",
    ".css": "text/css",
    ".svg": "image/svg+xml",
}
_STATUS_CODES = {MissingAnnotationError: 404, ConflictError: 409, UsageError: 422}
_create_response = partial(JSONResponse, headers=_HEADERS)


def create_review_application(
    session: ReviewSession, is_shared: bool = False, progress: Progress = SILENT
) -> FastAPI:
    """Return the ASGI application of `session`. Unless it `is_shared`, Host must be local."""
    check_access = partial(_check_access, session.tokens, is_shared)
    app = create_guarded_application(check_access, progress, openapi_url=None)
    editor = session.editor
    static_files = {
        path.name: path.read_bytes() for path in files(__package__).joinpath("static").iterdir()
    }

    @app.exception_handler(EhrtoolError)
    async def report_error(request: Request, error: EhrtoolError) -> Response:
        status_code = _STATUS_CODES.get(type(error), 500)
        if status_code == 500:
            progress.note(f"error: {error}")
        is_hidden = status_code == 500 and request.state.user != LEAD
        return _create_response(
            {"detail": "see the server's log." if is_hidden else str(error)}, status_code
        )

    @app.get("/api/session")
    def describe_user(request: Request) -> Response:
        return _create_response(session.describe_user(request.state.user))

    @app.post("/api/queues/{queue}/next")
    def open_next(request: Request, queue: Queue, body: schemas.NextBody) -> Response:
        if queue is not Queue.ANNOTATE:
            _require_lead(request.state.user)
        return _create_response(editor.open_next(request.state.user, queue, body.after_id))

    @app.get("/api/annotations/{annotation_id}")
    def open_annotation(request: Request, annotation_id: schemas.Count) -> Response:
        return _create_response(editor.open_annotation(request.state.user, annotation_id))

    @app.post("/api/annotations/{annotation_id}")
    def save_edit(
        request: Request, annotation_id: schemas.Count, body: schemas.EditBody
    ) -> Response:
        return _create_response(editor.save_edit(request.state.user, annotation_id, body.to_edit()))

    @app.get("/api/lead/summary")
    def summarize_review() -> Response:
        return _create_response(session.get_summary())

    @app.post("/api/lead/rulings")
    def settle_recurring_dispute(body: schemas.RulingBody) -> Response:
        count = session.settle_recurring_dispute(body.key, body.to_spans(), body.excluded_id)
        return _create_response({"count": count})

    @app.post("/api/lead/guidelines")
    def set_guideline(body: schemas.GuidelineBody) -> Response:
        session.set_guideline(body.label, body.text)
        return _create_response({})

    @app.post("/api/lead/label-errors")
    def request_label_errors() -> Response:
        session.model_loop.request_label_errors()
        return _create_response({})

    @app.post("/api/lead/commit")
    def commit_review(body: schemas.CommitBody) -> Response:
        report: dict[str, Any] = session.commit(**dict(body))
        progress.note(
            f"{report['corpus']}: {report['updated']} committed, {len(report['held'])} held."
        )
        return _create_response(report)

    @app.get("/")
    @app.get("/static/{name}")
    async def get_static_file(name: str = "index.html") -> Response:
        if name not in static_files:
            raise HTTPException(404, "there is no such file.")
        return Response(static_files[name], 200, _HEADERS, _MEDIA_TYPES[PurePath(name).suffix])

    return app


def _check_access(tokens: Mapping[str, str], is_shared: bool, request: Request) -> None:
    """Set `request.state.user`. Static files hold no data, so they need no token."""
    check_site(request.headers, is_shared)
    if not (path := request.scope["path"]).startswith("/api/"):
        return
    candidate = read_token(request.headers)
    users = [
        user for user, token in tokens.items() if hmac.compare_digest(candidate, token.encode())
    ]
    if not users:
        raise HTTPException(401, "the token is missing or wrong.", {"WWW-Authenticate": "Bearer"})
    request.state.user = users[0]
    if path.startswith("/api/lead/"):
        _require_lead(users[0])


def _require_lead(user: str) -> None:
    if user != LEAD:
        raise HTTPException(403, "this needs the lead's link.")
