"""A running review: every operation of the page, and the background work."""

from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from ehrtool.annotate.review import labels, summary
from ehrtool.annotate.review.committing import commit_review
from ehrtool.annotate.review.learning.jobs import ModelJobs
from ehrtool.annotate.review.learning.model_loop import ModelLoop
from ehrtool.annotate.review.learning.pool_loop import PoolLoop
from ehrtool.annotate.review.learning.terms import TermSuggester
from ehrtool.annotate.review.options import ReviewOptions
from ehrtool.annotate.review.queues import disputes, identifiers
from ehrtool.annotate.review.queues.editor import Editor
from ehrtool.annotate.review.rows import LEAD, Queue, Spans
from ehrtool.annotate.review.state import ReviewState
from ehrtool.annotate.review.synchronization import synchronize_tasks
from ehrtool.annotate.review.users import register_users
from ehrtool.corpora import Store, check_corpus_name
from ehrtool.errors import UsageError
from ehrtool.models import Card, Device, TermList, find_tagger, load_settings
from ehrtool.progress import SILENT, Progress
from ehrtool.workspace import Workspace

_INITIAL_POOL_SIZE = 50


class ReviewSession:
    """The review in `state`, with `options`. Create it with `open_review`.

    Attributes:
        tokens: The token of the lead and of each annotator, by name.
        editor: Loads and saves annotations.
        pool_loop, model_loop: The background work.
    """

    def __init__(self, state: ReviewState, options: ReviewOptions, progress: Progress) -> None:
        self.state, workspace = state, state.workspace
        model, lexicon = _find_taggers(options, workspace, progress)
        stored_schema = Store(workspace).load(state.name).schema
        settings = str(options.settings or ("fast-span" if stored_schema.nested else "fast"))
        # Both are used only in the background, where a typo would be reported late.
        load_settings(settings)
        if options.device != "auto":
            Device.resolve(options.device)
        requested = [*options.labels, *(lexicon.labels if lexicon else ())]
        requested += Card.load(model).labels if model else ()
        with state.transaction(write=True) as transaction:
            self.tokens = register_users(transaction, options.annotators, progress)
            self.schema = labels.choose_schema(transaction, stored_schema, requested, progress)
        synchronize_tasks(state, progress)
        with state.transaction(write=True) as transaction:
            identifiers.apply_name_list(transaction, workspace)
        terms = TermSuggester(lexicon)
        self.pool_loop = PoolLoop(state, terms, progress)
        jobs = ModelJobs(state, self.schema, settings, options.device, model)
        self.model_loop = ModelLoop(jobs, progress)
        # With a single annotator, no one would make the second copies.
        overlap = options.overlap if len(self.tokens.keys() - {LEAD}) > 1 else 0
        self.editor = Editor(state, self.schema, overlap, terms, self.pool_loop)

    def start_background_work(self) -> None:
        """Start preparing tasks, retraining and ranking."""
        self.pool_loop.start()
        self.model_loop.start()

    def describe_user(self, user: str) -> dict[str, Any]:
        """Return what the page of `user` needs to start."""
        with self.state.transaction() as transaction:
            guidelines = labels.list_guidelines(transaction, self.schema, self.state.workspace)
            counts = summary.count_queues(transaction, user)
            query = "SELECT max(id) FROM annotations WHERE queue = ? AND user = ?"
            last_ids = {queue: transaction.execute(query, queue, user)[0][0] for queue in Queue}
        return {
            "corpus": self.state.name,
            "user": user,
            "is_lead": user == LEAD,
            "nested": self.schema.nested,
            "labels": [{"name": name, "guideline": text} for name, text in guidelines.items()],
            "identifier_labels": identifiers.IDENTIFIER_SCHEMA.labels,
            "counts": counts,
            "last_ids": last_ids,
        }

    def get_summary(self) -> dict[str, Any]:
        """Return the figures of the lead's page."""
        with self.state.transaction() as transaction:
            figures = summary.summarize_review(transaction)
            figures["counts"] = summary.count_queues(transaction, LEAD)
            figures["unscanned"] = transaction.count_rows("tasks", "text IS NULL")
        model = self.model_loop.describe_status()
        return figures | {"model": model | {"error": model["error"] or self.pool_loop.error}}

    def set_guideline(self, label: str, text: str) -> None:
        """Show `text` to every annotator as the guideline of `label`."""
        if label not in self.schema.labels:
            raise UsageError(f"label must be one of {', '.join(self.schema.labels)}.")
        with self.state.transaction(write=True) as transaction:
            labels.set_guideline(transaction, label, text)

    def settle_recurring_dispute(self, key: str, reading: Spans, excluded_id: int) -> int:
        """See `disputes.settle_recurring_dispute`."""
        with self.state.transaction(write=True) as transaction:
            return disputes.settle_recurring_dispute(transaction, key, reading, excluded_id)

    def commit(self, *, accept_single: bool = False, auto_split: bool = True) -> dict[str, Any]:
        """See `commit_review`."""
        with self.pool_loop.corpus_lock:
            return commit_review(
                self.state, self.schema, accept_single=accept_single, auto_split=auto_split
            )


@contextmanager
def open_review(
    corpus: str,
    options: ReviewOptions | None = None,
    workspace: Workspace | None = None,
    progress: Progress = SILENT,
) -> Iterator[ReviewSession]:
    """Yield the review of `corpus`, which resumes where it stopped, with its first tasks prepared.

    One process at a time may have a corpus's review open.
    """
    check_corpus_name(corpus)
    store = Store(workspace)
    store.list_history(corpus)
    state = ReviewState(store.workspace, corpus)
    with ExitStack() as stack:
        stack.enter_context(state.keep_open())
        try:
            stack.enter_context(FileLock(f"{state.path}.lock", timeout=0))
        except Timeout:
            hint = "Use its links, or stop it first."
            raise UsageError(
                f"another process is serving the review of {corpus}.", hint=hint
            ) from None
        session = ReviewSession(state, options or ReviewOptions(), progress)
        stack.enter_context(closing(session.pool_loop))
        stack.enter_context(closing(session.model_loop))
        with state.transaction() as transaction:
            available_count = transaction.count_rows("tasks", "is_available")
        if available_count < _INITIAL_POOL_SIZE:
            session.pool_loop.prepare_now(_INITIAL_POOL_SIZE)
        session.pool_loop.learn_terms()
        if options and options.model:
            session.model_loop.rank_tasks()
        yield session


def _find_taggers(
    options: ReviewOptions, workspace: Workspace, progress: Progress
) -> tuple[Path | None, TermList | None]:
    """Return the directory of the trained model, and the term list. `model` may name either."""
    model = find_tagger(options.model, workspace).absolute() if options.model else None
    if model and model.is_file():
        if options.lexicon:
            raise UsageError("`model=` and `lexicon=` both name a term list. Give one.")
        return None, TermList.load(model, progress)
    return model, TermList.load(options.lexicon, progress) if options.lexicon else None
