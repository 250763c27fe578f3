import os
import time
from functools import partial
from queue import SimpleQueue

from ehrtool.annotate.review.learning.worker_loop import WorkerLoop
from ehrtool.progress import SILENT

TIMEOUT_SECONDS = 120


def test_jobs_run_in_a_low_priority_process_that_close_interrupts():
    results = SimpleQueue()

    class SleepingLoop(WorkerLoop):
        def run_step(self):
            results.put((self._run_job(os.getpid), self._run_job(partial(os.nice, 0))))
            self._run_job(partial(time.sleep, 3600))

    loop = SleepingLoop(SILENT)
    loop.start()
    process_id, niceness = results.get(timeout=TIMEOUT_SECONDS)
    loop.close()
    assert process_id != os.getpid() and niceness >= 10 and not loop.error
