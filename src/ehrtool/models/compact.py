"""A compact tagger whose weights are plain arrays, so that it can run without torch.

It sums embeddings, applies residual dilated convolutions, and scores each character's tags.
The arrays are `embeddings` [rows, D], `dilations` [L], `kernels` [L, 3, D, D], `biases` [L, D],
`output_kernel` [D, K] and `output_bias` [K].
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn
from torch.nn import functional

from ehrtool.models.data.batches import Batch
from ehrtool.models.layers.convolution import Convolution
from ehrtool.models.layers.dropout import Dropout
from ehrtool.models.runtime.allocator import retain_freed_memory
from ehrtool.progress import SILENT, Progress

type Arrays = Mapping[str, NDArray[Any]]
type ArrayBatch = tuple[NDArray[np.int64], NDArray[np.int64], NDArray[np.int64]]
"""Embedding rows [slots, B, T], tags [B, T] that are negative where unknown, and lengths [B]."""

_WARMUP_SHARE = 0.03
_MAX_GRADIENT_NORM = 1.0
_MOMENTUM = 0.95
_NEWTON_SCHULZ_COEFFICIENTS, _NEWTON_SCHULZ_STEPS = (3.4445, -4.7750, 2.0315), 4


@dataclass(frozen=True)
class CompactSettings:
    """The settings of one run of `CompactNetwork.fit_batches`."""

    step_count: int
    learning_rate: float
    dropout: float = 0.1
    weight_decay: float = 0.0
    seed: int = 0


class CompactNetwork(nn.Module):
    """The trainable form of the arrays `weights`.

    With `priors` [rows, P], such as pretrained vectors, a learned projection of each row's prior
    is added to its embedding. So what is learned for one row transfers to similar rows.
    """

    def __init__(self, weights: Arrays, priors: NDArray[np.float32] | None = None) -> None:
        super().__init__()
        tensors = {name: torch.tensor(array).float() for name, array in weights.items()}
        row_count, width = weights["embeddings"].shape
        self.dilations = weights["dilations"]
        self.embeddings = nn.Parameter(tensors["embeddings"])
        self.priors = torch.zeros(row_count, 0) if priors is None else torch.from_numpy(priors)
        self.prior_kernel = nn.Parameter(torch.zeros(self.priors.shape[1], width))
        self.layers = [Convolution(width, width, 3, int(dilation)) for dilation in self.dilations]
        self.convolutions = nn.ModuleList(self.layers)
        for layer, kernel, bias in zip(
            self.layers, tensors["kernels"], tensors["biases"], strict=True
        ):
            layer.kernel.weight = nn.Parameter(kernel.permute(2, 1, 0)[:, :, None].contiguous())
            layer.kernel.bias = nn.Parameter(bias.clone())
        self.output_kernel = nn.Parameter(tensors["output_kernel"])
        self.output_bias = nn.Parameter(tensors["output_bias"])
        self.dropout = Dropout(0.0)

    def forward(self, rows: NDArray[np.int64], lengths: NDArray[np.int64]) -> Tensor:
        """Return the tag logits [B, T, K] for `rows` and `lengths` as in `ArrayBatch`."""
        used_rows, indices = map(torch.from_numpy, np.unique(rows, return_inverse=True))
        table = self.embeddings.index_select(0, used_rows)
        table = table + self.priors[used_rows] @ self.prior_kernel
        bags = indices.view(len(rows), -1).T
        states = functional.embedding_bag(bags, table, mode="sum").view(*rows.shape[1:], -1)
        row_lengths = torch.from_numpy(lengths)
        mask = torch.arange(rows.shape[2]) < row_lengths[:, None]
        batch = Batch({}, row_lengths, mask, torch.ones(len(lengths)))
        states = self.dropout(states)
        for layer in self.layers:
            states = states + self.dropout(layer(states, batch).relu())
        logits: Tensor = states @ self.output_kernel + self.output_bias
        return logits

    def fit_batches(
        self,
        get_batch: Callable[[], ArrayBatch],
        settings: CompactSettings,
        progress: Progress = SILENT,
    ) -> None:
        """Train on a batch from `get_batch` at each step, with a linearly decaying rate."""
        retain_freed_memory()
        torch.manual_seed(settings.seed)
        self.dropout.rate = settings.dropout
        kernels = [layer.kernel.weight for layer in self.layers]
        momenta = [torch.zeros_like(kernel) for kernel in kernels]
        others = [p for p in self.parameters() if all(p is not kernel for kernel in kernels)]
        optimizer = torch.optim.AdamW(
            others, betas=(0.9, 0.99), weight_decay=settings.weight_decay, fused=True
        )
        for step in range(settings.step_count):
            share = (step + 0.5) / settings.step_count
            rate = settings.learning_rate * min(share / _WARMUP_SHARE, 1 - share)
            optimizer.param_groups[0]["lr"] = rate
            rows, tags, lengths = get_batch()
            logits = self(rows, lengths).flatten(0, 1)
            targets = torch.from_numpy(tags).flatten().clamp(min=-1)
            loss = functional.cross_entropy(logits, targets, ignore_index=-1, reduction="sum")
            self.zero_grad()
            torch.autograd.backward(loss / len(targets))
            nn.utils.clip_grad_norm_(self.parameters(), _MAX_GRADIENT_NORM)
            optimizer.step()
            for kernel, momentum in zip(kernels, momenta, strict=True):
                _apply_muon_step(kernel, momentum, rate, settings.weight_decay)
            progress.update("Training", step + 1, settings.step_count)
        self.dropout.rate = 0.0

    def export_weights(self) -> Arrays:
        """Return the arrays, in half precision, with the priors folded into the embeddings."""
        parameters = [list(layer.parameters()) for layer in self.layers]
        tensors = {
            "embeddings": self.embeddings + self.priors @ self.prior_kernel,
            "kernels": torch.stack([kernel[:, :, 0].permute(2, 1, 0) for kernel, _ in parameters]),
            "biases": torch.stack([bias for _, bias in parameters]),
            "output_kernel": self.output_kernel,
            "output_bias": self.output_bias,
        }
        arrays = {name: tensor.detach().half().numpy() for name, tensor in tensors.items()}
        return arrays | {"dilations": self.dilations}


@torch.no_grad()
def _apply_muon_step(kernel: Tensor, momentum: Tensor, rate: float, weight_decay: float) -> None:
    """Update `kernel` by its orthogonalized `momentum`, scaled to the size of an AdamW update.

    `torch.optim.Muon` computes in bfloat16, which most CPUs emulate slowly.
    """
    assert kernel.grad is not None
    momentum.lerp_(kernel.grad, 1 - _MOMENTUM)
    update = kernel.grad.lerp(momentum, _MOMENTUM).flatten(1)
    update = update / (update.norm() + 1e-12)
    a, b, c = _NEWTON_SCHULZ_COEFFICIENTS
    for _ in range(_NEWTON_SCHULZ_STEPS):
        gram = update @ update.T
        update = a * update + (b * gram + c * gram @ gram) @ update
    kernel.mul_(1 - rate * weight_decay)
    kernel.sub_(update.view_as(kernel), alpha=0.2 * rate * max(update.shape) ** 0.5)
