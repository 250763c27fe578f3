"""The embeddings and dilated convolutions of `fast`, fused and quantized for CPU inference."""

import math

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from ehrtool.models.data.batches import Batch
from ehrtool.models.layers.convolution import DilatedStack
from ehrtool.models.layers.embedding import FeatureEmbedding
from ehrtool.models.runtime.jit import Array, compile_kernel
from ehrtool.models.runtime.precision import disable_autocast
from ehrtool.models.runtime.quantization import quantize_weight

# A layer norm's output is quantized with a fixed scale, and clipped this far from its mean.
_CLIP_STANDARD_DEVIATIONS = 6.0
_ZERO_POINT = 128  # Activations are unsigned, and this stands for 0.
_NORM_EPSILON = 1e-5
_GELU_RANGE = 4.0


def _fit_normal_cdf() -> tuple[np.float32, ...]:
    """Return P, highest power first, such that 0.5 + x P(x²) is the normal CDF within 3e-4."""
    x = _GELU_RANGE * np.sin(np.linspace(0.01, math.pi / 2, 200))
    targets = [math.erf(value / math.sqrt(2)) / 2 for value in x]
    return tuple(np.linalg.lstsq(x[:, None] * np.vander(x * x, 7), targets)[0].astype(np.float32))


_CDF_COEFFICIENTS = _fit_normal_cdf()


class ProjectedEmbedding(nn.Module):
    """`embedding` followed by `projection`, as a sum of rows of one precomputed table."""

    @torch.no_grad()
    def __init__(self, embedding: FeatureEmbedding, projection: nn.Linear) -> None:
        super().__init__()
        tables = list(embedding.tables.parameters())
        blocks = projection.weight.split([table.shape[1] for table in tables], 1)  # type: ignore[no-untyped-call]
        projected = [table @ block.T for table, block in zip(tables, blocks, strict=True)]
        projected[0] += projection.bias
        self._names, self._table = list(embedding.tables), torch.cat(projected)
        self._offsets = torch.tensor([0, *map(len, tables[:-1])]).cumsum(0)

    def forward(self, batch: Batch) -> Tensor:
        rows = torch.stack([batch.columns[name] for name in self._names], -1) + self._offsets
        sums = functional.embedding_bag(rows.flatten(0, 1), self._table, mode="sum")
        return sums.view(*batch.mask.shape, -1)


class Int8DilatedStack(nn.Module):
    """What `stack` computes after its input projection, with convolutions in 8 bits."""

    @torch.no_grad()
    def __init__(self, stack: DilatedStack) -> None:
        super().__init__()
        self.output_norm, self._blocks = stack.output_norm, []
        for norm, convolution in zip(
            stack.norms.children(), stack.convolutions.children(), strict=True
        ):
            gain, shift = norm.get_parameter("weight"), norm.get_parameter("bias")
            kernel = convolution.get_submodule("kernel")
            assert isinstance(kernel, nn.Conv2d) and kernel.bias is not None
            steps = (_CLIP_STANDARD_DEVIATIONS * gain.abs() + shift.abs()).clamp(min=1e-20) / 127
            weight, scales, weight_sums = quantize_weight(kernel.weight * steps[:, None, None])
            geometry = (
                [1, 1],
                [0, 0],
                list(kernel.dilation),
                1,
            )  # Stride, padding, dilation, groups.
            packed = torch.ops.onednn.qconv_prepack(weight, scales, 1.0, 0, *geometry, None)
            zero_points = torch.zeros(len(scales), dtype=torch.long)
            bias = kernel.bias - _ZERO_POINT * weight_sums
            arguments = (1.0, 0, packed, scales, zero_points, bias, *geometry)
            affine = (gain / steps).numpy(), (shift / steps + _ZERO_POINT + 0.5).numpy()
            self._blocks.append((affine, kernel.dilation[1], arguments))

    def forward(self, states: Tensor, batch: Batch) -> Tensor:
        """Overwrites `states`."""
        residual, lengths = states.numpy(), batch.lengths.numpy()
        with disable_autocast(states):
            for affine, dilation, arguments in self._blocks:
                inputs = torch.from_numpy(_normalize_to_uint8(residual, lengths, *affine, dilation))
                outputs = torch.ops.onednn.qconv_pointwise(
                    inputs[None].permute(0, 3, 1, 2),
                    *arguments,
                    1.0,
                    0,
                    torch.float32,
                    "none",
                    [],
                    "",
                )
                _add_gelu(residual.reshape(-1), outputs.permute(0, 2, 3, 1).reshape(-1).numpy())
            normalized: Tensor = self.output_norm(states)
        return normalized


@compile_kernel
def _normalize_to_uint8(
    states: Array, lengths: Array, gain: Array, shift: Array, padding: int
) -> Array:
    """Return the quantized layer norm of `states` [B, T, D], with `padding` zeros at each end."""
    row_count, length, width = states.shape
    quantized = np.full((row_count, length + 2 * padding, width), _ZERO_POINT, np.uint8)
    for row in range(row_count):
        for t in range(lengths[row]):
            source, target = states[row, t], quantized[row, t + padding]
            total = squares = np.float32(0)
            for d in range(width):
                total += source[d]
                squares += source[d] * source[d]
            mean = total / np.float32(width)
            variance = max(squares / np.float32(width) - mean * mean, np.float32(0))
            factor = np.float32(1) / np.sqrt(variance + np.float32(_NORM_EPSILON))
            for d in range(width):
                level = np.int32((source[d] - mean) * factor * gain[d] + shift[d])
                target[d] = min(max(level, np.int32(0)), np.int32(255))
    return quantized


@compile_kernel
def _add_gelu(totals: Array, inputs: Array) -> None:
    limit = np.float32(_GELU_RANGE)
    for index in range(len(totals)):
        value = inputs[index]
        value = value if value > -limit else -limit
        clipped = value if value < limit else limit
        square, polynomial = clipped * clipped, np.float32(0)
        for coefficient in _CDF_COEFFICIENTS:
            polynomial = polynomial * square + coefficient
        totals[index] += value * (np.float32(0.5) + clipped * polynomial)
