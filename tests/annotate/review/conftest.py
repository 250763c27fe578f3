from contextlib import ExitStack

import pytest

from ehrtool.annotate import ReviewOptions, open_review
from ehrtool.annotate.review.learning.worker_loop import WorkerLoop


@pytest.fixture
def start_review(monkeypatch):
    """Return a function that opens the review of `notes`, after closing any earlier one.

    Its jobs run in this process, and only when a test calls `run_step`.
    """
    monkeypatch.setattr(WorkerLoop, "_run_job", lambda _, job: job())
    with ExitStack() as stack:

        def open_session(*annotators, **options):
            stack.close()
            options = ReviewOptions(annotators=annotators, **options)
            return stack.enter_context(open_review("notes", options))

        yield open_session
