"""The service's routes."""

from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, Any

from fastapi import FastAPI
from fastapi.responses import HTMLResponse, Response

from ehrtool.deid import Deidentifier
from ehrtool.progress import SILENT, Progress
from ehrtool.record import Record, tag_records
from ehrtool.web import label_studio
from ehrtool.web.access import check_service_access
from ehrtool.web.batching import Batcher
from ehrtool.web.framework import create_guarded_application
from ehrtool.web.reference import render_reference
from ehrtool.web.results import DeidResult, ExtractResult, serialize_deidentified
from ehrtool.web.schemas import Error, RecordsBody, create_records

if TYPE_CHECKING:
    from ehrtool.models import Model, TermList

_API_VERSION = "1"
_ERROR_RESPONSES: dict[int | str, dict[str, Any]] = {
    "4XX": {"model": Error, "description": "The request is invalid, too large or not authorized."},
    503: {"model": Error, "description": "The service is overloaded."},
}


def create_application(
    model: "Model | TermList",
    deidentifier: Deidentifier,
    serialize_mentions: Callable[[list[Record]], list[bytes]],
    token: str | None = None,
    progress: Progress = SILENT,
) -> FastAPI:
    """Return the ASGI application.

    Args:
        model: Tags the records.
        deidentifier: Serves /deid.
        serialize_mentions: Returns the `ExtractResult` of each tagged record.
        token: The secret that clients must send, if any.
        progress: Receives the log.
    """
    model_version = model.version
    app = create_guarded_application(
        partial(check_service_access, token),
        progress,
        title="ehrtool",
        version=_API_VERSION,
        description=f"Model {model_version}, with the labels {', '.join(model.labels)}.",
        responses=_ERROR_RESPONSES,
    )
    tagging = Batcher(partial(tag_records, model))
    extraction = Batcher(serialize_mentions)
    # One request at a time, so that the lookahead over a patient's records is the command's.
    deidentification = Batcher(partial(serialize_deidentified, deidentifier), max_characters=1)

    @app.post("/extract", response_model=ExtractResult | list[ExtractResult])
    async def extract_entities(body: RecordsBody) -> Response:
        """Find the mentions of a record, or of each record of an array."""
        records = await tagging.submit_records(create_records(body))
        return _create_response(body, await extraction.submit_records(records))

    @app.post("/deid", response_model=DeidResult | list[DeidResult])
    async def deidentify_text(body: RecordsBody) -> Response:
        """Replace the identifiers of a record, or of each record of an array."""
        return _create_response(body, await deidentification.submit_records(create_records(body)))

    @app.get("/health")
    async def get_health() -> dict[str, str]:
        """Return {"status": "UP"}. It needs no token."""
        return {"status": "UP"}

    @app.get("/", include_in_schema=False)
    @app.get("/docs", include_in_schema=False)
    async def show_reference() -> Response:
        return HTMLResponse(render_reference(app.openapi()))

    app.include_router(label_studio.create_router(tagging, model.labels, model_version, progress))
    return app


def _create_response(body: RecordsBody, results: list[bytes]) -> Response:
    content = b"[%b]" % b",".join(results) if isinstance(body, list) else results[0]
    return Response(content, media_type="application/json")
