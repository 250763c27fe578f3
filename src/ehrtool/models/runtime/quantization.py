"""8-bit matrix products for inference on an x86 CPU, through oneDNN."""

import platform
from functools import cache

import numpy as np
import torch
from torch import Tensor, nn

from ehrtool.models.runtime.jit import Array, compile_kernel


def supports_int8() -> bool:
    """Return whether this machine has fast 8-bit kernels. Without them, models stay unquantized."""
    has_onednn: bool = torch.backends.mkldnn.is_available()  # type: ignore[no-untyped-call]
    return has_onednn and platform.machine().lower() in ("x86_64", "amd64")


def quantize_weight(weight: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """Return `weight` [N, ...] as int8, its scales [N], and its outputs [N] for inputs of 1."""
    rows = weight.detach().float().flatten(1)
    scales = rows.abs().amax(1).clamp(min=1e-20) / _get_weight_limit()
    quantized = (rows / scales[:, None]).round_()
    return quantized.to(torch.int8).view(weight.shape), scales, quantized.sum(1) * scales


@cache
def _get_weight_limit() -> int:
    """Without VNNI, pairs of products are summed in 16 bits, so weights must keep to 7."""
    weight = torch.ops.onednn.qlinear_prepack(torch.full((64, 64), 127, dtype=torch.int8), None)
    inputs = torch.full((64, 64), 255, dtype=torch.uint8)
    product = _multiply_quantized(inputs, weight, torch.ones(64))
    return 127 if bool((product == 64 * 127 * 255).all()) else 63


def _multiply_quantized(inputs: Tensor, weight: Tensor, scales: Tensor) -> Tensor:
    zero_points = torch.zeros(len(scales), dtype=torch.long)
    product: Tensor = torch.ops.onednn.qlinear_pointwise(
        inputs, 1.0, 0, weight, scales, zero_points, None, 1.0, 0, torch.float32, "none", [], ""
    )
    return product


@compile_kernel
def _quantize_rows(rows: Array) -> tuple[Array, Array, Array]:
    """Return `rows` [N, D] as uint8, with each row's scale [N] and offset [N].

    The range is asymmetric, as a GELU's outputs and BERT's outliers lie on one side of 0.
    """
    quantized = np.empty(rows.shape, np.uint8)
    scales, offsets = np.empty(len(rows), np.float32), np.empty(len(rows), np.float32)
    # Magnitudes compare as their bits do, and a maximum of integers vectorizes. Flipping the
    # sign bit negates a float. Each maximum starts at a tiny magnitude, so no scale is 0.
    bits = rows.view(np.int32)
    for n in range(len(rows)):
        positive_bits = negative_bits = np.int32(1 << 27)
        for d in range(rows.shape[1]):
            positive_bits = max(positive_bits, bits[n, d])
            negative_bits = max(negative_bits, np.int32(bits[n, d] ^ np.int32(-(1 << 31))))
        offsets[n] = offset = -np.int32(negative_bits).view(np.float32)
        scales[n] = (np.int32(positive_bits).view(np.float32) - offset) / np.float32(255)
        factor = np.float32(1) / scales[n]
        for d in range(rows.shape[1]):
            quantized[n, d] = np.int32((rows[n, d] - offset) * factor + np.float32(0.5))
    return quantized, scales, offsets


@compile_kernel
def _rescale_rows(
    products: Array, scales: Array, offsets: Array, weight_sums: Array, bias: Array
) -> None:
    for n in range(len(products)):
        scale, offset = scales[n], offsets[n]
        for d in range(len(bias)):
            products[n, d] = products[n, d] * scale + offset * weight_sums[d] + bias[d]


class Int8Linear(nn.Module):
    """`linear` in 8 bits. Each position has its own scale, so no result depends on its batch."""

    def __init__(self, linear: nn.Linear) -> None:
        super().__init__()
        weight, self._scales, weight_sums = quantize_weight(linear.weight)
        self._weight = torch.ops.onednn.qlinear_prepack(weight, None)
        bias = torch.zeros(len(weight)) if linear.bias is None else linear.bias
        self._weight_sums, self._bias = weight_sums.numpy(), bias.detach().float().numpy()

    def forward(self, inputs: Tensor) -> Tensor:
        rows, scales, offsets = _quantize_rows(inputs.flatten(0, -2).float().contiguous().numpy())
        outputs = _multiply_quantized(torch.from_numpy(rows), self._weight, self._scales)
        _rescale_rows(outputs.numpy(), scales, offsets, self._weight_sums, self._bias)
        return outputs.to(inputs.dtype).view(*inputs.shape[:-1], -1)


def quantize_linear_layers(module: nn.Module) -> None:
    """Replace every `nn.Linear` inside `module` by its `Int8Linear`."""
    for name, child in module.named_children():
        if isinstance(child, nn.Linear):
            setattr(module, name, Int8Linear(child))
        else:
            quantize_linear_layers(child)
