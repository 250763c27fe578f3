"""Opens a review, and serves its page with uvicorn."""

import socket
from collections.abc import Callable
from dataclasses import dataclass

from ehrtool.annotate import LEAD, ReviewOptions, open_review
from ehrtool.progress import SILENT, Progress
from ehrtool.web.access import LOOPBACK_ADDRESS, resolve_address
from ehrtool.web.listening import announce_url, create_listener, run_server
from ehrtool.web.review.application import create_review_application

_WILDCARD_ADDRESSES = ("", "0.0.0.0", "::")


@dataclass(frozen=True)
class ReviewLinks:
    """The private links of a review. The field names are keys of the command's JSON."""

    corpus: str
    lead: str
    annotators: dict[str, str]


def serve_review(
    corpus: str,
    options: ReviewOptions,
    report_links: Callable[[ReviewLinks], None],
    *,
    host: str = LOOPBACK_ADDRESS,
    port: int = 8001,
    progress: Progress = SILENT,
) -> None:
    """Serve the review of `corpus` with `options` until SIGINT or SIGTERM.

    Args:
        report_links: Receives the links once they work.
        host: The address to bind.
        port: The TCP port, or 0 for any free one.
    """
    address = resolve_address(host)
    with (
        create_listener(address, port) as listener,
        open_review(corpus, options, progress=progress) as session,
    ):
        app = create_review_application(session, address != LOOPBACK_ADDRESS, progress)
        name = socket.gethostname() if address in _WILDCARD_ADDRESSES else address
        url = announce_url(name, listener, progress)
        # A browser sends no fragment, so a token reaches no proxy's log.
        links = {user: f"{url}/#{token}" for user, token in session.tokens.items()}
        session.start_background_work()
        report_links(ReviewLinks(corpus, links.pop(LEAD), links))
        run_server(app, listener)
