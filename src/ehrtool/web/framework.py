"""FastAPI as every application of this package uses it: guarded, offline, and quoting no input."""

from collections.abc import Callable
from typing import Any

from fastapi import FastAPI, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse, Response

from ehrtool.progress import Progress
from ehrtool.web.middleware import RequestGuard
from ehrtool.web.schemas import describe_problems


def create_guarded_application(
    check_access: Callable[[Request], None], progress: Progress, **options: Any
) -> FastAPI:
    """Return an application behind `RequestGuard`, without routes. `options` are FastAPI's."""
    app = FastAPI(
        **options,
        # These two pages load their scripts from a CDN.
        docs_url=None,
        redoc_url=None,
        strict_content_type=False,
        # OpenTelemetry would receive URLs, bodies and the messages of exceptions.
        telemetry={"tracing": False, "metrics": False, "logs": False, "auto_configure": False},
    )
    app.add_middleware(RequestGuard, check_access, progress)

    @app.exception_handler(RequestValidationError)
    async def report_problems(_: Request, error: RequestValidationError) -> Response:
        is_json = all(problem["type"] != "json_invalid" for problem in error.errors())
        return JSONResponse({"detail": describe_problems(error)}, 422 if is_json else 400)

    @app.exception_handler(400)
    async def report_parser_limit(*_: object) -> Response:
        message = "the JSON is nested too deeply, or has a number with thousands of digits."
        return JSONResponse({"detail": message}, 400)

    return app
