"""Keeping a pool of prepared tasks, and the learned terms, up to date."""

import threading
from functools import partial

from ehrtool.annotate.review import preparation
from ehrtool.annotate.review.learning.jobs import TRAINING_TASKS
from ehrtool.annotate.review.learning.terms import TermSuggester
from ehrtool.annotate.review.learning.worker_loop import WorkerLoop
from ehrtool.annotate.review.queues.identifiers import apply_name_list
from ehrtool.annotate.review.state import ReviewState, StateTransaction
from ehrtool.annotate.review.stored_records import apply_gold, read_stored_records
from ehrtool.annotate.review.synchronization import is_synchronized, synchronize_tasks
from ehrtool.progress import Progress

# How many available tasks to keep, by `Task.is_blind`.
_POOL_SIZES = {False: 1000, True: 200}
_TASKS_PER_JOB = 40
# Beyond the pool, records are scanned until the lead has this many identifiers to check.
_MIN_IDENTIFIER_ENTRIES = 20
_MAX_LEARNED_RECORDS = 5000
_RECORDS_PER_LEARNING_STEP = 100


class PoolLoop(WorkerLoop):
    """Follows the corpus of `state`, prepares its tasks, and teaches `terms` the new gold.

    Attributes:
        corpus_lock: Held while the tasks are out of step with the corpus.
        is_scan_requested: Whether the lead has opened the identifier queue.
    """

    # Its jobs are short, and an annotator who finds the pool empty has to wait.
    niceness = 0

    def __init__(self, state: ReviewState, terms: TermSuggester, progress: Progress) -> None:
        super().__init__(progress)
        self._state, self._terms, self._learned_ids = state, terms, set[int]()
        self.corpus_lock, self.is_scan_requested = threading.Lock(), False

    def run_step(self) -> bool:
        with self.corpus_lock:
            if not is_synchronized(self._state):
                synchronize_tasks(self._state, self._progress)
        with self._state.transaction(write=True) as transaction:
            apply_name_list(transaction, self._state.workspace)
            task_ids = self._list_due_ids(transaction)
        has_learned = self.learn_terms()
        if task_ids:
            job = partial(preparation.prepare_tasks, self._state, task_ids)
            preparation.store_preparation(self._state, self._run_job(job))
        self.error = ""
        return has_learned or bool(task_ids)

    def prepare_now(self, count: int) -> bool:
        """Prepare `count` more tasks of each kind in this thread. Return whether any was left."""
        with self._state.transaction() as transaction:
            task_ids = [
                task_id
                for is_blind in _POOL_SIZES
                for task_id in preparation.list_unprepared_ids(transaction, is_blind, count)
            ]
        if task_ids:
            preparation.store_preparation(
                self._state, preparation.prepare_tasks(self._state, task_ids)
            )
        return bool(task_ids)

    def learn_terms(self) -> bool:
        """Teach the suggester some gold that it has not seen. Return whether there was any."""
        if len(self._learned_ids) >= _MAX_LEARNED_RECORDS:
            return False
        with self._state.transaction() as transaction:
            query = f"SELECT id FROM tasks WHERE {TRAINING_TASKS} LIMIT {_MAX_LEARNED_RECORDS}"
            new_ids = sorted({row[0] for row in transaction.execute(query)} - self._learned_ids)
            tasks = list(map(transaction.get_task, new_ids[:_RECORDS_PER_LEARNING_STEP]))
        if tasks:
            records = read_stored_records(self._state.workspace, tasks)
            self._terms.learn_records(list(map(apply_gold, tasks, records)))
            self._learned_ids.update(task.id for task in tasks)
        return bool(tasks)

    def _list_due_ids(self, transaction: StateTransaction) -> list[int]:
        list_ids = partial(preparation.list_unprepared_ids, transaction)
        task_ids = []
        for is_blind, size in _POOL_SIZES.items():
            if transaction.count_rows("tasks", "is_available AND is_blind = ?", is_blind) < size:
                task_ids += list_ids(is_blind, _TASKS_PER_JOB)
        entry_count = transaction.count_rows(
            "annotations", "queue = 'identifiers' AND status = 'draft'"
        )
        if self.is_scan_requested and entry_count < _MIN_IDENTIFIER_ENTRIES and not task_ids:
            query = f"SELECT id FROM tasks WHERE text IS NULL LIMIT {_TASKS_PER_JOB}"
            task_ids = [row[0] for row in transaction.execute(query)]
        return task_ids
