"""When to retrain, to rank the open tasks, and to search for label errors."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from itertools import batched
from pathlib import Path
from typing import Any

from ehrtool.annotate.review.learning.jobs import TRAINING_TASKS, ModelJobs
from ehrtool.annotate.review.learning.worker_loop import WorkerLoop
from ehrtool.annotate.review.preparation import prepare_tasks, store_preparation
from ehrtool.annotate.review.queues.label_issues import queue_corrections
from ehrtool.annotate.review.state import StateTransaction
from ehrtool.annotate.review.synchronization import UNRANKED_PRIORITY
from ehrtool.progress import Progress

# Training repeats when the gold has grown by both of these.
_MIN_NEW_RECORDS = 10
_MIN_GROWTH_FACTOR = 1.3
# Ranking repeats when fewer ranked tasks than this are left.
_MIN_RANKED_TASKS = 200
# An annotator's request waits for at most one transaction of this many rows.
_ROWS_PER_TRANSACTION = 50
_OPEN_TASKS = "is_available AND is_blind = 0 AND status = 'open'"


class ModelLoop(WorkerLoop):
    """Runs `jobs` as they fall due. `activity` names the one in progress."""

    def __init__(self, jobs: ModelJobs, progress: Progress) -> None:
        super().__init__(progress)
        self._jobs, self._state, self.activity = jobs, jobs.state, ""
        self._is_search_requested = False
        with self._state.transaction() as transaction:
            curve = transaction.get_setting("curve", [])
            initial, current = transaction.get_setting("models", [None, None])
        self._attempted_count = curve[-1]["records"] if curve else 0
        self._model = jobs.initial_model
        # The cache of models may be deleted at any time.
        if current and initial == str(jobs.initial_model) and Path(current).exists():
            self._model = Path(current)
        else:
            self._attempted_count = 0
        self._is_ranking_stale = True

    def request_label_errors(self) -> None:
        """Search for label errors as soon as the job in progress ends."""
        self._is_search_requested = True

    def describe_status(self) -> dict[str, Any]:
        """Return what suggests spans, what is running, and the gold count of the next training."""
        source = "initial" if self._model == self._jobs.initial_model else "retrained"
        return {
            "source": source if self._model else "terms",
            "activity": self.activity,
            "is_searching": self._is_search_requested,
            "next_training": self._get_next_training_count(),
            "error": self.error,
        }

    def run_step(self) -> bool:
        with self._state.transaction() as transaction:
            gold_count = transaction.count_rows("tasks", TRAINING_TASKS)
            is_ranking_due = self._is_ranking_due(transaction)
        step: Callable[[], None]
        if is_ranking_due:
            step = self.rank_tasks
        elif self._is_search_requested:
            step = self._search_label_errors
        elif gold_count >= self._get_next_training_count():
            self._attempted_count, step = gold_count, self._train_model
        else:
            return False
        step()
        self.error = ""
        return True

    def rank_tasks(self) -> None:
        """Store the current model's suggestions for the open tasks, and its order of them."""
        if not (model := self._model):
            return
        if not model.exists():
            self._model, self._attempted_count = self._jobs.initial_model, 0
            return
        with self._report_activity("ranking"):
            ranking = self._run_job(partial(self._jobs.rank_tasks, model))
        for batch in batched(enumerate(ranking), _ROWS_PER_TRANSACTION):
            with self._state.transaction(write=True) as transaction:
                for rank, (task_id, text, spans) in batch:
                    clause = f"id = ? AND text = ? AND {_OPEN_TASKS}"
                    for task in transaction.list_tasks(clause, task_id, text):
                        transaction.update_row(task, priority=rank, predicted=spans)
        with self._state.transaction(write=True) as transaction:
            ranked_ids = ",".join(str(task_id) for task_id, _, _ in ranking)
            transaction.execute(
                f"UPDATE tasks SET priority = priority | ?1 WHERE {_OPEN_TASKS} "
                f"AND priority < ?1 AND id NOT IN ({ranked_ids})",
                UNRANKED_PRIORITY,
            )
        self._is_ranking_stale = False

    def _get_next_training_count(self) -> int:
        count = self._attempted_count
        return max(count + _MIN_NEW_RECORDS, round(count * _MIN_GROWTH_FACTOR))

    def _is_ranking_due(self, transaction: StateTransaction) -> bool:
        if not self._model or self._is_ranking_stale:
            return bool(self._model)
        ranked_count, unranked_count = (
            transaction.count_rows(
                "tasks", f"{_OPEN_TASKS} AND priority {operator} ?", UNRANKED_PRIORITY
            )
            for operator in ("<", ">=")
        )
        return ranked_count < _MIN_RANKED_TASKS and unranked_count > 0

    def _train_model(self) -> None:
        with self._report_activity("training"):
            self._model, point = self._run_job(partial(self._jobs.train_model, self._model))
        self._is_ranking_stale = True
        with self._state.transaction(write=True) as transaction:
            earlier = [
                p for p in transaction.get_setting("curve", []) if p["records"] < point["records"]
            ]
            transaction.set_setting("curve", [*earlier, point])
            transaction.set_setting("models", [str(self._jobs.initial_model), str(self._model)])

    def _search_label_errors(self) -> None:
        try:
            with self._report_activity("searching"):
                corrections = self._run_job(self._jobs.find_corrections)
                preparation = self._run_job(partial(prepare_tasks, self._state, list(corrections)))
            store_preparation(self._state, preparation)
            with self._state.transaction(write=True) as transaction:
                queue_corrections(transaction, corrections)
                transaction.set_setting("has_searched", True)
        finally:
            self._is_search_requested = False

    @contextmanager
    def _report_activity(self, activity: str) -> Iterator[None]:
        self.activity = activity
        try:
            yield
        finally:
            self.activity = ""
