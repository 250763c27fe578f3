"""Capture a training step in CUDA graphs, one per batch shape, and replay them."""

import warnings
from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager

import torch

from ehrtool.models.data.batches import Batch
from ehrtool.progress import Progress


class GraphRunner:
    """Calls `step(batch, variant)` on the current CUDA device, through a graph where possible.

    The first call with a shape runs eagerly, which initializes cuBLAS and cuDNN; the second is
    captured. `step` must leave its results in tensors that existed before it, as all graphs share
    one memory pool. If a capture fails, `progress` is told and every later call runs eagerly.
    """

    def __init__(self, step: Callable[[Batch, bool], None], progress: Progress) -> None:
        self._step, self._progress = step, progress
        # Blocks cached for an earlier run's stream and pool cannot serve this one, nor another
        # process on the same GPU.
        torch.cuda.empty_cache()
        self._stream = torch.cuda.Stream()  # type: ignore[no-untyped-call]
        self._pool = torch.cuda.graph_pool_handle()
        self._warmed_up: set[Hashable] = set()
        self._graphs: dict[Hashable, tuple[torch.cuda.CUDAGraph, Batch]] = {}
        self._capture_failed = False

    def __call__(self, batch: Batch, variant: bool) -> None:
        key = (variant, *(tensor.shape for tensor in batch.tensors))
        if key in self._warmed_up and key not in self._graphs and not self._capture_failed:
            self._capture_graph(key, batch, variant)
        if key in self._graphs:
            graph, static_batch = self._graphs[key]
            for target, source in zip(static_batch.tensors, batch.tensors, strict=True):
                target.copy_(source)
            graph.replay()
        else:
            with self._use_side_stream():
                self._step(batch, variant)
            self._warmed_up.add(key)

    def _capture_graph(self, key: Hashable, batch: Batch, variant: bool) -> None:
        graph = torch.cuda.CUDAGraph()
        try:
            # torch.cuda.graph would also synchronize and empty the allocator's cache.
            with self._use_side_stream(), _forbid_synchronization():
                graph.capture_begin(self._pool, capture_error_mode="thread_local")
                try:
                    self._step(batch, variant)
                finally:
                    graph.capture_end()
        except RuntimeError as error:
            self._capture_failed = True
            self._progress.note(
                f"CUDA graph capture failed ({str(error).splitlines()[0]}). "
                "Training continues eagerly, which is slower."
            )
        else:
            self._graphs[key] = graph, batch

    @contextmanager
    def _use_side_stream(self) -> Iterator[None]:
        """The default stream cannot be captured."""
        self._stream.wait_stream(torch.cuda.current_stream())
        try:
            with torch.cuda.stream(self._stream):
                yield
        finally:
            torch.cuda.current_stream().wait_stream(self._stream)


@contextmanager
def _forbid_synchronization() -> Iterator[None]:
    """Raise before a host read reaches the driver, where it would corrupt the capture's state."""
    previous_mode = torch.cuda.get_sync_debug_mode()
    with warnings.catch_warnings(action="ignore"):  # torch announces that the mode is a prototype.
        torch.cuda.set_sync_debug_mode("error")
    try:
        yield
    finally:
        torch.cuda.set_sync_debug_mode(previous_mode)
