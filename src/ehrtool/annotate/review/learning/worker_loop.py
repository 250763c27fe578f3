"""A background thread that hands its heavy work to a process."""

import operator
import os
import threading
from collections.abc import Callable
from functools import partial
from typing import Any

from ehrtool.cluster import PersistentWorker
from ehrtool.errors import describe_error
from ehrtool.progress import Progress

_POLL_SECONDS = 1.0
_RETRY_SECONDS = 30.0


class WorkerLoop:
    """Repeats `run_step` until `close`. A failure goes to `progress`, and stays in `error`."""

    niceness = 10

    def __init__(self, progress: Progress) -> None:
        self.error = ""
        self._progress, self._stop = progress, threading.Event()
        self._thread = threading.Thread(target=self._repeat_steps, daemon=True)
        self._worker: PersistentWorker[Callable[[], Any], Any] | None = None
        self._worker_lock = threading.Lock()

    def run_step(self) -> bool:
        """Do the most urgent piece of work, and return whether there was any."""
        raise NotImplementedError

    def start(self) -> None:
        """Start the thread."""
        self._thread.start()

    def close(self) -> None:
        """Stop the thread and the process. A job in progress is abandoned."""
        with self._worker_lock:
            self._stop.set()
            if self._worker:
                self._worker.close()
        if self._thread.is_alive():
            self._thread.join()

    def _run_job[Result](self, job: Callable[[], Result]) -> Result:
        """Return the result of the picklable `job`, from the process."""
        with self._worker_lock:
            if self._stop.is_set():
                raise InterruptedError
            worker = self._worker = self._worker or PersistentWorker(operator.call)
        # A job that the caller waits for, such as the first ranking, keeps the normal priority.
        if threading.current_thread() is self._thread:
            job = partial(_run_with_niceness, self.niceness, job)
        result: Result = worker.process_item(job)
        return result

    def _repeat_steps(self) -> None:
        delay = 0.0
        while not self._stop.wait(delay):
            try:
                delay = 0.0 if self.run_step() else _POLL_SECONDS
            except Exception as error:
                if not self._stop.is_set() and (cause := describe_error(error)) != self.error:
                    self.error = cause
                    self._progress.note(f"error: {cause}")
                delay = _RETRY_SECONDS


def _run_with_niceness[Result](niceness: int, job: Callable[[], Result]) -> Result:
    if hasattr(os, "nice"):
        os.nice(max(0, niceness - os.nice(0)))
    return job()
