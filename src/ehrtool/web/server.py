"""Loads a model, and serves it with uvicorn."""

__lazy_modules__ = ["ehrtool.web.application"]

from contextlib import ExitStack, closing
from functools import partial
from pathlib import Path

from ehrtool.cluster import PersistentWorker
from ehrtool.deid import Deidentifier
from ehrtool.extract import MentionCoder, PathsByLabel
from ehrtool.models import load_model
from ehrtool.progress import SILENT, Progress
from ehrtool.record import Record, Span
from ehrtool.web.access import LOOPBACK_ADDRESS, validate_address
from ehrtool.web.application import create_application
from ehrtool.web.listening import announce_url, create_listener, run_server
from ehrtool.web.results import serialize_mentions

_WARM_UP_TEXT = "患者因肺炎入院"


def serve_model(
    model: str | Path,
    *,
    host: str = LOOPBACK_ADDRESS,
    port: int = 8000,
    token: str | None = None,
    terminologies: PathsByLabel | None = None,
    examples: PathsByLabel | None = None,
    mask: bool = False,
    int8: bool = False,
    device: str = "auto",
    progress: Progress = SILENT,
) -> None:
    """Serve `model` over HTTP until SIGINT or SIGTERM.

    Args:
        model: A trained model's name or directory, or a term list.
        host: The address to bind. Any but 127.0.0.1 needs `token`.
        port: The TCP port, or 0 for any free one.
        token: The secret that clients must send.
        terminologies: The code table of each label whose mentions are linked.
        examples: Example pairs for those labels. See `load_linker`.
        mask: /deid writes typed placeholders instead of surrogates.
        int8: As in `load_model`.
        device: As in `load_model`.
        progress: Receives the service's URL once it is ready, and its log.
    """
    address = validate_address(host, token)
    with ExitStack() as stack:
        listener = stack.enter_context(create_listener(address, port))
        tagger = load_model(model, int8=int8, device=device, progress=progress)
        coder = MentionCoder(terminologies, examples, tagger.labels, progress)
        # Assertion detection and linking take about as long as tagging, and hold the GIL.
        worker = stack.enter_context(closing(PersistentWorker(partial(serialize_mentions, coder))))
        # The first calls load kernels and compile patterns.
        list(tagger.tag([_WARM_UP_TEXT]))
        spans = tuple(Span(0, len(_WARM_UP_TEXT), label) for label in tagger.labels)
        worker.process_item([Record("1", _WARM_UP_TEXT, spans)])
        deidentifier = Deidentifier(mask=mask, bounded_memory=True)
        app = create_application(tagger, deidentifier, worker.process_item, token, progress)
        progress.note(f"Serving on {announce_url(address, listener, progress)}")
        run_server(app, listener)
