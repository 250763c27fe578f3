"""A function that runs in a long-lived child process, where it does not contend for the GIL."""

import pickle
from collections.abc import Callable
from functools import partial

from ehrtool.cluster.process import (
    ProcessKilledError,
    ReportCallback,
    WorkerProcess,
    unwrap_outcome,
)


class PersistentWorker[Item, Result]:
    """Runs the picklable `function` in a child process, for one calling thread at a time."""

    def __init__(self, function: Callable[[Item], Result]) -> None:
        self._work = pickle.dumps(partial(_call_without_reports, function))
        self._process = WorkerProcess(self._work, None)
        self._is_closed = False

    def process_item(self, item: Item) -> Result:
        """Return `function(item)`. If the process was killed, a new one makes a second attempt."""
        request = pickle.dumps(item)
        try:
            return self._send_request(request)
        except ProcessKilledError:
            if self._is_closed:
                raise
            self._process.close()
            self._process = WorkerProcess(self._work, None)
            return self._send_request(request)

    def close(self) -> None:
        """Terminate the process. A `process_item` in another thread raises."""
        self._is_closed = True
        self._process.close()

    def _send_request(self, request: bytes) -> Result:
        self._process.send_item(request)
        outcome = self._process.receive_message(lambda *_: None)
        assert outcome is not None
        result: Result = unwrap_outcome(outcome)
        return result


def _call_without_reports[Item, Result](
    function: Callable[[Item], Result], item: Item, _report: ReportCallback
) -> Result:
    return function(item)
